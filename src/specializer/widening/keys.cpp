#include "specializer/widening/keys.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "specializer/widening/deep_stack.h"

namespace stagecraft::widening {
namespace {

enum class Tag : char { Unknown, Closed, Open, Constructor };

void write_word(std::string& text, Tag tag, std::uint64_t word) {
  text += static_cast<char>(tag);
  for (; word >= 0x80; word >>= 7) text += static_cast<char>(word | 0x80);
  text += static_cast<char>(word);
}

}  // namespace

Trail Trail::then(const Trail& step) const {
  const std::array<std::uint64_t, 4> words{low, high, step.low, step.high};
  const XXH128_hash_t hash = XXH3_128bits(words.data(), sizeof words);
  return {hash.low64, hash.high64};
}

Key Keys::of_join(const Relevance& relevance, const Edge& edge, std::size_t first,
                  std::span<const LocalId> holes) {
  const std::vector<LocalId>& live = relevance.plan->blocks[edge.target].live;
  const Memory& memory = edge.path.heap->memory;
  scratch_.clear();
  write_memory(memory);
  for (std::size_t at = first; at < edge.values.size() && !memory.is_lost; ++at) {
    const Partial& value = edge.values[at];
    // Keeping errors apart by their tag is what turns a known raise into a jump.
    write(scratch_, value, relevance.masks[live[at]] | (value.type == error_type_ ? 1U : 0U));
  }
  write_word(scratch_, Tag::Unknown, index_of(edge.target));
  write_variants(*relevance.plan, edge, first, SIZE_MAX);
  for (const LocalId hole : holes) write_word(scratch_, Tag::Open, index_of(hole));
  return intern(scratch_);
}

Key Keys::of_version(const Plan& plan, const Edge& edge, std::size_t arrays) {
  const std::vector<LocalId>& live = plan.blocks[edge.target].live;
  scratch_.clear();
  const Memory& memory = edge.path.heap->memory;
  write_memory(memory);
  write_word(scratch_, Tag::Constructor, index_of(edge.target));
  for (std::size_t at = 0; at < edge.values.size() && !memory.is_lost; ++at) {
    const Partial& value = edge.values[at];
    write(scratch_, value, plan.key_leaves(facts_, live[at], value.type));
  }
  write_variants(plan, edge, 0, arrays);
  return intern(scratch_);
}

Key Keys::of_memory(const Memory& memory) {
  scratch_.clear();
  write_memory(memory);
  return intern(scratch_);
}

void Keys::write_memory(const Memory& memory) {
  if (memory.is_lost) return write_word(scratch_, Tag::Open, 0);
  if (memory.context != 0) write_word(scratch_, Tag::Open, memory.context);
  for (const Word& word : pinned_words_) {
    const Partial value = memory.fact(word);
    write(scratch_, is_unset(value) ? Partial::hole(kU32, {}) : value, 1);
  }
}

Key Keys::of_pinned_call(const Plan& callee, std::span<const Partial> arguments) {
  scratch_.clear();
  write_word(scratch_, Tag::Open, index_of(callee.source));
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const Partial& value = arguments[at];
    write(scratch_, value, callee.key_leaves(facts_, callee.function.parameters()[at], value.type));
    scratch_ += value.is_hole() ? 'd' : 's';
  }
  return intern(scratch_);
}

std::string Keys::of_call(std::uint32_t callee, std::span<const Partial> arguments) {
  std::string text;
  write_word(text, Tag::Constructor, callee);
  for (const Partial& argument : arguments) write(text, argument, ~LeafMask{0});
  return text;
}

void Keys::write(std::string& text, const Partial& value, LeafMask mask) {
  if (mask == 0) return;
  const bool is_parameter = value.kind == Partial::Kind::Address &&
                            kind_of_region(Word::of(value).region) == RegionKind::Pointee;
  if (value.is_hole() || is_parameter) return write_word(text, Tag::Unknown, 0);
  if (value.kind != Partial::Kind::Aggregate || (~mask & facts_.all_leaves(value.type)) == 0) {
    if (value.has_holes) return write_word(text, Tag::Open, index_of(of_open_aggregate(value)));
    write_word(text, Tag::Closed, value.bits);
    text += static_cast<char>(value.kind);
    return;
  }
  const std::uint32_t constructor = store_.constructor(value);
  const std::size_t start = text.size();
  for (std::uint32_t at = 0; at < store_.count(value); ++at) {
    const LeafMask part = facts_.to_field(value.type, constructor, at, mask);
    if (part != 0 && text.size() == start) write_word(text, Tag::Constructor, constructor);
    write(text, store_.field(value, at), part);
  }
  // A bare first constructor looks like a dynamic value. Released residuals depend on that.
  if (text.size() == start) write_word(text, Tag::Unknown, constructor);
}

void Keys::write_variants(const Plan& plan, const Edge& edge, std::size_t first,
                          std::size_t arrays) {
  const auto write_variant = [&](const Partial& value) {
    const bool is_known = value.kind == Partial::Kind::Aggregate;
    write_word(scratch_, Tag::Constructor, is_known ? 1 + store_.constructor(value) : 0);
  };
  const std::vector<LocalId>& live = plan.blocks[edge.target].live;
  for (std::size_t at = first; at < edge.values.size(); ++at) {
    if (plan.pins_variant[live[at]]) write_variant(edge.values[at]);
  }
  const std::span<const HeapArray> held = edge.path.heap->arrays;
  for (const HeapArray& array : held.first(std::min(arrays, held.size()))) {
    for (std::uint32_t at = 0; array.pins_variants && at < array.elements.length(); ++at) {
      write_variant(array.elements.get(at));
    }
  }
}

Key Keys::of_open_aggregate(const Partial& value) {
  if (open_aggregates_.size() <= value.bits) open_aggregates_.resize(value.bits + 1, kNo<Key>);
  if (open_aggregates_[value.bits] == kNo<Key>) {
    check_stack();
    std::string text;
    write_word(text, Tag::Open, store_.constructor(value));
    for (std::uint32_t at = 0; at < store_.count(value); ++at) {
      write(text, store_.field(value, at), ~LeafMask{0});
    }
    open_aggregates_[value.bits] = intern(text);
  }
  return open_aggregates_[value.bits];
}

Key Keys::intern(std::string_view text) {
  const auto fresh = static_cast<std::uint32_t>(starts_.size() - 1);
  const std::uint32_t id =
      index_.find_or_add(table_hash(as_bytes(text)), fresh, [&](std::uint32_t other) {
        return std::string_view(texts_).substr(starts_[other],
                                               starts_[other + 1] - starts_[other]) == text;
      });
  if (id == fresh) starts_.push_back((texts_ += text).size());
  return id_at<Key>(id);
}

}  // namespace stagecraft::widening
