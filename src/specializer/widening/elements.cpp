#include "specializer/widening/elements.h"

namespace stagecraft::widening {
namespace {

/// Memory holds values of any type.
bool is_identical(const Partial& left, const Partial& right) {
  return same(left, right) && (left.type == right.type || !left.is_known());
}

}  // namespace

Elements::Elements(std::uint32_t length, Partial fill) : fill_(fill), length_(length) {
  while ((std::uint64_t{kFanOut} << root_shift_) < length) root_shift_ += kBits;
}

Partial Elements::get(std::uint32_t index) const {
  const Node* node = root_.get();
  for (unsigned shift = root_shift_; node != nullptr && shift != 0; shift -= kBits) {
    node = node->children[(index >> shift) % kFanOut].get();
  }
  return node != nullptr ? node->items[index % kFanOut] : fill_;
}

void Elements::set(std::uint32_t index, const Partial& value) {
  const Partial old = get(index);
  if (is_identical(old, value)) return;
  const std::uint32_t more_holes = (value.has_holes ? 1U : 0U) - (old.has_holes ? 1U : 0U);
  std::shared_ptr<Node>* link = &root_;
  for (unsigned shift = root_shift_;; shift -= kBits) {
    if (!*link) *link = std::make_shared<Node>();
    Node& node = unshare(*link);
    node.holes += more_holes;
    if (shift == 0) {
      node.items.resize(kFanOut, fill_);
      node.items[index % kFanOut] = value;
      return;
    }
    node.children.resize(kFanOut);
    link = &node.children[(index >> shift) % kFanOut];
  }
}

void Elements::compare(const Elements& other, bool with_holes, const Visit& visit) const {
  compare(root_.get(), other.root_.get(), root_shift_, 0, with_holes, visit);
}

void Elements::compare(const Node* ours, const Node* theirs, unsigned shift, std::uint32_t first,
                       bool with_holes, const Visit& visit) const {
  if (ours == theirs && (!with_holes || ours == nullptr || ours->holes == 0)) return;
  for (std::uint32_t at = 0; at < kFanOut; ++at) {
    if (shift != 0) {
      compare(ours != nullptr ? ours->children[at].get() : nullptr,
              theirs != nullptr ? theirs->children[at].get() : nullptr, shift - kBits,
              first + (at << shift), with_holes, visit);
      continue;
    }
    const Partial& left = ours != nullptr ? ours->items[at] : fill_;
    const Partial& right = theirs != nullptr ? theirs->items[at] : fill_;
    if ((with_holes && left.has_holes) || !is_identical(left, right))
      visit(first + at, left, right);
  }
}

}  // namespace stagecraft::widening
