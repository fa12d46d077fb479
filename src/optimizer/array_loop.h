// A loop that walks arrays one element at a time, which something can then do for many at once.
#pragma once

#include "optimizer/passes.h"
#include "optimizer/windows.h"

namespace stagecraft::optimizer {

/// Inside its windows it takes one path, on which each parameter moves by a constant and each
/// access by one element. All elements are equally wide, and all accesses move the same way.
class ArrayLoop {
 public:
  explicit ArrayLoop(const LoopView& view) : view_(view), windows_(view, Windows::Exits::All) {}

  /// Whether it is such a loop.
  bool analyze();

  const Windows& windows() const { return windows_; }
  const std::vector<ValueId>& accesses() const { return accesses_; }
  /// What the windows leave open: each condition, and the value of it with which the loop goes on.
  const std::vector<std::pair<ValueId, bool>>& tests() const { return tests_; }
  unsigned width() const { return width_; }
  bool goes_down() const { return goes_down_; }

  /// The header's parameters, a U32 number of trips after these.
  std::vector<ValueId> advance(Algebra& builder, std::vector<ValueId> parameters,
                               ValueId trips) const;
  /// The access, moved to the lowest element that it touches in so many trips from there.
  Instruction lowest(Algebra& builder, ValueId access, std::span<const ValueId> parameters,
                     ValueId trips) const;

 private:
  bool add_access(ValueId value);
  bool add_exit(BlockId block);

  const LoopView& view_;
  Windows windows_;
  std::vector<ValueId> accesses_;
  std::vector<std::pair<ValueId, bool>> tests_;
  unsigned width_ = 0;
  bool goes_down_ = false;
};

ValueId address_of(Algebra& builder, const Instruction& access);

/// Calls `rewrite` on each ArrayLoop. That may add code before the loop, and tells whether it did.
bool rewrite_array_loops(Function& function, const Context& context,
                         bool (*rewrite)(const LoopView&, const ArrayLoop&));

}  // namespace stagecraft::optimizer
