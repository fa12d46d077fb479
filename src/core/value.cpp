#include "core/value.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "core/ops.h"
#include "core/type_shape.h"
#include "hashing/writer.h"

namespace stagecraft {

struct Value::Contents {
  std::vector<Value> items;  ///< Fields, or the elements of an array that is not packed.
  Bytes bytes;
  TypeId packed_element = kUnit;  ///< kUnit unless the elements are in `bytes`.
  /// A slice has nothing of its own, but `count` of the items or bytes of `whole` from `first`.
  std::shared_ptr<Contents> whole;
  std::size_t first = 0;
  std::size_t count = 0;

  std::span<Value> own_items() {
    if (!whole) return items;
    return packed_element == kUnit ? std::span(whole->items).subspan(first, count)
                                   : std::span<Value>();
  }
  std::span<std::uint8_t> own_bytes() {
    if (!whole || packed_element == kUnit) return bytes;
    return std::span(whole->bytes).subspan(first, count);
  }

  /// Takes a long list apart in a loop, where the default would recurse.
  ~Contents() {
    std::vector<std::shared_ptr<Contents>> orphans;
    release_items(orphans);
    while (!orphans.empty()) {
      const std::shared_ptr<Contents> orphan = std::move(orphans.back());
      orphans.pop_back();
      orphan->release_items(orphans);
    }
  }

  void release_items(std::vector<std::shared_ptr<Contents>>& orphans) {
    for (Value& item : items) {
      if (item.contents_.use_count() == 1) orphans.push_back(std::move(item.contents_));
      item.contents_.reset();
    }
  }
};

namespace {

/// Rebuilds `root` from the leaves up, keeping shared parts shared. `type_of_part(value, type, i)`
/// is the new type of a part, and `rebuild_flat(value, type)` handles the values without parts.
template <class PartType, class RebuildFlat>
Value rebuild_value(const Value& root, TypeId root_type, PartType type_of_part,
                    RebuildFlat rebuild_flat) {
  struct Open {
    const Value* source;
    TypeId type;
    std::vector<Value> parts{};
  };
  std::map<std::tuple<const Value*, std::size_t, TypeId>, Value> rebuilt;
  std::vector<Open> open;
  Value result;
  const auto deliver = [&](Value value) {
    (open.empty() ? result : open.back().parts.emplace_back()) = std::move(value);
  };
  const auto enter = [&](const Value& value, TypeId type) {
    if (value.fields().empty()) return deliver(rebuild_flat(value, type));
    const auto known = rebuilt.find({value.fields().data(), value.fields().size(), type});
    if (known != rebuilt.end()) return deliver(known->second);
    open.push_back({&value, type});
  };

  enter(root, root_type);
  while (!open.empty()) {
    Open& top = open.back();
    const std::span<const Value> parts = top.source->fields();
    if (const std::size_t next = top.parts.size(); next < parts.size()) {
      enter(parts[next], type_of_part(*top.source, top.type, next));
      continue;
    }
    Value whole = Value::aggregate(top.type, top.source->constructor(), std::move(top.parts));
    rebuilt.emplace(std::tuple{parts.data(), parts.size(), top.type}, whole);
    open.pop_back();
    deliver(std::move(whole));
  }
  return result;
}

bool same_leaf(const Value& left, const Value& right) {
  if (left.type() != right.type()) return false;
  return left.bits() == right.bits() ||
         (is_nan(left.type(), left.bits()) && is_nan(left.type(), right.bits()));
}

bool same_packed_elements(const Value& left, const Value& right) {
  if (std::ranges::equal(left.packed(), right.packed())) return true;
  for (std::size_t index = 0; index < left.length(); ++index) {
    if (!same_leaf(left.element(index), right.element(index))) return false;
  }
  return true;
}

/// Compares all but the parts in `fields()`.
bool same_surface(const Value& left, const Value& right) {
  if (is_leaf(left.type()) || is_leaf(right.type())) return same_leaf(left, right);
  return left.constructor() == right.constructor() && left.length() == right.length() &&
         left.fields().size() == right.fields().size() && same_packed_elements(left, right);
}

}  // namespace

Bits float_bits(TypeId type, double number) {
  if (type == kF64) return canonical_bits(number);
  return std::isnan(number) ? 0x7fc00000 : std::bit_cast<std::uint32_t>(static_cast<float>(number));
}

Value Value::aggregate(TypeId type, std::uint32_t constructor, std::vector<Value> fields) {
  Value value(type, constructor);
  if (!fields.empty()) {
    value.contents_ = std::make_shared<Contents>();
    value.contents_->items = std::move(fields);
  }
  return value;
}

Value Value::array(const TypeTable& types, TypeId type, std::vector<Value> elements) {
  const TypeId element = types[type].element;
  if (!is_packable(element)) return aggregate(type, 0, std::move(elements));
  Value value = packed_array(types, type, Bytes(elements.size() * byte_width(element)));
  for (std::size_t index = 0; index < elements.size(); ++index) {
    value.set_element(index, elements[index]);
  }
  return value;
}

Value Value::packed_array(const TypeTable& types, TypeId type, Bytes bytes) {
  Value value(type, 0);
  value.contents_ = std::make_shared<Contents>();
  value.contents_->bytes = std::move(bytes);
  value.contents_->packed_element = types[type].element;
  return value;
}

std::span<const Value> Value::fields() const {
  return contents_ ? contents_->own_items() : std::span<Value>();
}

std::size_t Value::length() const {
  if (!contents_) return 0;
  if (contents_->packed_element == kUnit) return fields().size();
  return packed().size() >> std::countr_zero(byte_width(contents_->packed_element));
}

Value Value::element(std::size_t index) const {
  const TypeId type = contents_->packed_element;
  if (type == kUnit) return fields()[index];
  return {type, load_scalar(type, &packed()[index * byte_width(type)], false)};
}

void Value::set_element(std::size_t index, const Value& element) const {
  const TypeId type = contents_->packed_element;
  if (type == kUnit) {
    contents_->own_items()[index] = element;
  } else {
    store_scalar(unsigned_type(type), element.bits(), &packed()[index * byte_width(type)], false);
  }
}

std::span<std::uint8_t> Value::packed() const {
  return contents_ ? contents_->own_bytes() : std::span<std::uint8_t>();
}

Value Value::viewed_as(TypeId type) const {
  Value view = *this;
  view.type_ = type;
  return view;
}

Value Value::slice(std::size_t first, std::size_t count) const {
  if (count == length()) return *this;
  const TypeId element = contents_->packed_element;
  const std::size_t width = element == kUnit ? 1 : byte_width(element);
  Value part(type_, 0);
  part.contents_ = std::make_shared<Contents>();
  part.contents_->packed_element = element;
  part.contents_->whole = contents_->whole ? contents_->whole : contents_;
  part.contents_->first = contents_->first + first * width;
  part.contents_->count = count * width;
  return part;
}

Value Value::deep_copy() const {
  return rebuild_value(
      *this, type_,
      [](const Value& whole, TypeId, std::size_t part) { return whole.fields()[part].type(); },
      [](const Value& flat, TypeId) {
        Value copy = flat;
        if (!flat.contents_) return copy;
        copy.contents_ = std::make_shared<Contents>();
        copy.contents_->bytes.assign(flat.packed().begin(), flat.packed().end());
        copy.contents_->packed_element = flat.contents_->packed_element;
        return copy;
      });
}

bool same_value(const Value& left, const Value& right) {
  if (left.fields().empty()) return same_surface(left, right);
  using Pair = std::pair<const Value*, const Value*>;
  std::vector<Pair> pending{{&left, &right}};
  std::set<std::pair<Pair, std::size_t>>
      compared;  // Shared parts would otherwise take exponential time.
  while (!pending.empty()) {
    const auto [one, other] = pending.back();
    pending.pop_back();
    if (!same_surface(*one, *other)) return false;
    const Pair parts{one->fields().data(), other->fields().data()};
    if (parts.first == parts.second || !compared.emplace(parts, one->length()).second) continue;
    for (std::size_t index = 0; index < one->fields().size(); ++index) {
      pending.emplace_back(parts.first + index, parts.second + index);
    }
  }
  return true;
}

Value retype(const Value& value, const TypeTable& types, TypeId type) {
  return rebuild_value(
      value, type,
      [&](const Value& whole, TypeId whole_type, std::size_t part) {
        return part_type(types, whole_type, whole.constructor(), part);
      },
      [](const Value& flat, TypeId flat_type) { return flat.viewed_as(flat_type); });
}

}  // namespace stagecraft
