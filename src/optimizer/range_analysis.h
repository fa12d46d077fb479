// The range of each integer at each point of a function.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "optimizer/cfg.h"
#include "optimizer/forms.h"
#include "optimizer/range.h"

namespace stagecraft::optimizer {

/// A cursor. Call `enter` on the blocks in Cfg::order, and `step` on the instructions of each.
/// Queries tell what holds at the cursor, given the branches and checks that dominate it.
/// Instructions may be added or changed on the way, but not edges or parameters.
class RangeAnalysis {
 public:
  /// Where a cycle starts, it knows only what `solve` has left in the parameters.
  RangeAnalysis(const Function& function, const Cfg& cfg);

  /// Takes several walks. What it finds stays true through all later passes.
  static void solve(Function& function, const Cfg& cfg);

  void enter(BlockId block);
  void step(ValueId value);
  /// Enters the block and steps to its end.
  void walk(BlockId block);

  Range range(ValueId value) const { return range_at_depth(value, kQueryDepth); }
  Bounds bounds(ValueId value) const { return range(value).bounds(type_of(value)); }
  std::optional<Bits> constant(ValueId value) const;

  /// Whether a Load or Store lies within one of the module's static arrays.
  bool is_always_valid(const Instruction& access, const Module& module) const;

 private:
  /// How far a query looks through operands for facts that are newer than the value.
  static constexpr int kQueryDepth = 3;

  /// The sizes of the two lists of facts, so that those learnt since can be undone.
  struct Mark {
    BlockId block = kNoBlock;
    std::size_t refinements = 0;
    std::size_t orderings = 0;
  };

  void walk_all();
  bool widen_assumptions(const std::vector<ValueId>& carried);
  void pass_arguments(BlockId block);

  Mark mark(BlockId block = kNoBlock) const;
  void undo(const Mark& mark);
  void assume_edge(BlockId block, std::size_t index);
  void assume(ValueId condition, bool truth, int depth = kQueryDepth);
  void assume_order(ValueId low, ValueId high, bool is_strict);
  void refine(ValueId value, Range range, int depth = kQueryDepth);
  void limit_operands(const Instruction& operation, Number limit, int depth);

  Range range_at_depth(ValueId value, int depth) const;
  Range range_of_select(const Instruction& select);
  Range compute(const Instruction& instruction, int depth) const;
  Range compare(const Instruction& comparison, int depth) const;
  bool is_known_below(ValueId low, ValueId high) const;
  bool is_at_most(ValueId first, ValueId second) const;
  ValueId without_casts(ValueId value) const;

  TypeId type_of(ValueId value) const { return function_.values[value].type; }
  Range& stored(ValueId value) {
    if (!ranges_.contains(value)) make_room();
    return ranges_[value];
  }
  void make_room();

  const Function& function_;
  const Cfg& cfg_;
  IdVector<ValueId, Range> ranges_;
  /// For a parameter: what its edges have passed in the current walk, and, where a cycle starts,
  /// what it is taken to hold.
  struct Passed {
    std::optional<Range> incoming{};
    std::optional<Range> assumed{};
  };
  IdVector<ValueId, std::uint32_t> parameter_numbers_;
  std::vector<Passed> passed_;
  Passed& passed_to(ValueId parameter) { return passed_[parameter_numbers_[parameter]]; }
  bool is_solving_ = false;
  bool is_guessing_ = false;

  std::vector<Mark> scopes_;
  std::vector<std::pair<ValueId, Range>> refinements_;  ///< Each with the range before it.
  std::vector<std::pair<ValueId, ValueId>> orderings_;  ///< The first is below the second.
};

/// The range of an operation on integers, other than a cast or a comparison.
Range range_of_operation(Op op, TypeId type, const Range& left, const Range& right);

}  // namespace stagecraft::optimizer
