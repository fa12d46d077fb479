#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "specializer/widening/partial.h"

namespace stagecraft::widening {

/// The contents of an array, as a persistent radix tree. Every path and version keeps its own
/// state, so a copy must cost nothing and a comparison only as much as the differences.
class Elements {
 public:
  /// `fill` has no holes.
  Elements(std::uint32_t length, Partial fill);

  std::uint32_t length() const { return length_; }
  bool has_holes() const { return root_ && root_->holes != 0; }
  bool is_untouched() const { return !root_; }
  bool same_extent(const Elements& other) const {
    return length_ == other.length_ && same(fill_, other.fill_);
  }

  Partial get(std::uint32_t index) const;
  void set(std::uint32_t index, const Partial& value);

  using Visit =
      std::function<void(std::uint32_t index, const Partial& ours, const Partial& theirs)>;

  /// Visits, in order, each index at which the two differ or, `with_holes`, `this` has a hole.
  void compare(const Elements& other, bool with_holes, const Visit& visit) const;

 private:
  static constexpr unsigned kBits = 4;
  static constexpr std::uint32_t kFanOut = 1U << kBits;

  /// A missing node stands for `fill_` throughout.
  struct Node {
    std::vector<std::shared_ptr<Node>> children{};
    std::vector<Partial> items{};
    std::uint32_t holes = 0;
  };

  void compare(const Node* ours, const Node* theirs, unsigned shift, std::uint32_t first,
               bool with_holes, const Visit& visit) const;

  std::shared_ptr<Node> root_;
  Partial fill_;
  std::uint32_t length_;
  unsigned root_shift_ = 0;
};

/// Makes `shared` safe to change.
template <class T>
T& unshare(std::shared_ptr<T>& shared) {
  if (shared.use_count() > 1) shared = std::make_shared<T>(*shared);
  return *shared;
}

}  // namespace stagecraft::widening
