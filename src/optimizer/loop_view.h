// What the values of one loop are made from.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "optimizer/algebra.h"

namespace stagecraft::optimizer {

/// Of a loop with a preheader.
struct LoopView {
  Function& function;
  const Cfg& cfg;
  const Loop& loop;
  const IdVector<ValueId, BlockId>& homes;

  BlockId preheader() const { return cfg.dominator(loop.header); }
  Edge& entry() const { return edge_at(function, {preheader(), 0}); }
  const std::vector<ValueId>& carried() const { return function.blocks[loop.header].parameters; }
  bool is_cold() const { return function.blocks[loop.header].is_cold; }
  bool has_call() const;
  /// If there is just one.
  std::optional<EdgeRef> back_edge() const;

  bool is_outside(ValueId value) const {
    return !homes.contains(value) || !cfg.holds(loop, homes[value]);
  }
  /// Its position among the header's parameters.
  std::optional<std::size_t> position_of(ValueId value) const;
  /// Whether a few instructions that may run anywhere make it from values outside the loop.
  bool is_invariant(ValueId value) const { return follows_from(value, {}); }
  /// The same, if they may also start from `known`.
  bool follows_from(ValueId value, std::span<const ValueId> known, int depth = kDepth) const;
  /// Makes such a value where the builder is, with `parameters` in place of the header's.
  ValueId remake(Algebra& builder, ValueId value, std::span<const ValueId> parameters = {}) const;

  /// Works out such a value, if `given` knows the parameters and outside values that it needs.
  std::optional<Bits> evaluate(ValueId value,
                               const std::function<std::optional<Bits>(ValueId)>& given) const;

  /// What each trip adds to an integer, if that is a constant.
  std::optional<Number> step_of(ValueId value, int depth = kDepth) const;

  static constexpr int kDepth = 7;
};

/// Whether it is small, not cold, and has no Call, Load or Store.
bool works_in_variables(const LoopView& view);

/// The height of each loop, counting only those that no closed form can take away, because they
/// call or move through memory.
IdVector<LoopId, std::uint32_t> lasting_heights(Function& function, const Cfg& cfg);

/// What one pass may add to a function by copying loops.
inline constexpr std::size_t kMaxGrowth = 20'000;

/// Closes the outermost that `is_wanted` picks, up to a total weight,
/// and has `rewrite` work on each. Tells whether there were any.
bool rewrite_outermost(Function& function, const Cfg& cfg, std::size_t most_weight,
                       const std::function<bool(const LoopView&)>& is_wanted,
                       const std::function<void(const LoopView&)>& rewrite);

/// Gives the copy of the first.
BlockId copy_as_cold(Function& function, std::span<const BlockId> blocks);

}  // namespace stagecraft::optimizer
