// Finds, for the counters and pointers of a loop, a window of values within which the tests on them
// all go one way: checks, branches to an error, and the choice of a region of a guest's memory. A
// trip that starts inside the windows needs none of those tests, so a faster form of the loop can
// make such trips and leave the rest, with any error, to the loop as it was.
#pragma once

#include <vector>

#include "optimizer/loop_view.h"
#include "optimizer/regions.h"

namespace stagecraft::optimizer {

class Windows {
 public:
  /// Which other branches out of the loop the windows settle. All is for counting trips, so there
  /// are then windows only on values with a constant step.
  enum class Exits : std::uint8_t { None, OnCheckedValues, All };

  Windows(const LoopView& view, Exits exits);

  /// The blocks that can still run, in the loop's order.
  const std::vector<BlockId>& blocks() const { return blocks_; }
  bool settles(ValueId check) const;
  /// The edge that the block's Branch always takes.
  std::optional<std::uint32_t> edge_from(BlockId block) const;

  std::size_t size() const { return windows_.size(); }
  /// How many are on values that change from trip to trip.
  std::size_t moving() const;
  /// The settled tests, less those of a normal exit.
  std::size_t saved_tests() const { return saved_tests_; }
  /// Whether an inner loop has a test that only windows of its own can settle.
  bool leaves_inner_test() const { return leaves_inner_test_; }

  /// Takes the tests out of the loop's blocks, or out of a copy of them.
  void remove_tests(Copier& copy) const;

  /// Makes what `are_inside` needs to tell whether `trips` in a row will be. It is invariant.
  std::vector<ValueId> make_sizes(Algebra& builder, std::uint32_t trips = 1) const;
  /// For the trips from the one that starts with these parameters.
  ValueId are_inside(Algebra& builder, std::span<const ValueId> parameters,
                     const std::vector<ValueId>& sizes, std::uint32_t trips = 1) const;
  /// How many are inside from the loop's entry on, as a U32.
  ValueId count_trips(Algebra& builder) const;

 private:
  /// Its numbers stand for the root's values modulo the root's width.
  struct Window {
    ValueId root;
    Number likely;  ///< A value that the root is expected to have.
    Bounds bounds;
    /// The root is also below each of these invariants plus its number.
    std::vector<std::pair<ValueId, Number>> limits{};
  };

  struct Test {
    Op op;
    ValueId tested;
    ValueId bound;
    ValueId root;
  };

  enum class Role : std::uint8_t { Error, Exit, Choice };

  void visit(BlockId block);
  void visit_branch(BlockId block);
  std::optional<Test> as_test(ValueId condition, bool truth) const;
  bool tests_root(BlockId block, ValueId root) const;
  bool settle(BlockId block, ValueId condition, bool truth, Role role);
  Window window_of(ValueId root) const;
  bool narrow(Window& window, Test test, Role role) const;
  Number offset_of(ValueId value, Window& window) const;
  ValueId distance_in(Algebra& builder, const Window& window, std::span<const ValueId> parameters,
                      std::uint32_t trips) const;

  const LoopView& view_;
  Function& function_;
  Exits exits_;
  std::vector<Window> windows_;
  std::vector<BlockId> blocks_;
  std::vector<ValueId> checks_;
  std::vector<EdgeRef> edges_;
  std::size_t saved_tests_ = 0;
  bool leaves_inner_test_ = false;
};

}  // namespace stagecraft::optimizer
