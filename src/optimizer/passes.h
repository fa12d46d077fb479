// Every pass. Each keeps the flow graph valid whichever others run, takes near-linear time, and
// tells whether it changed anything.
#pragma once

#include <cstdint>
#include <optional>

#include "optimizer/cfg.h"
#include "optimizer/optimize.h"
#include "optimizer/range_analysis.h"

namespace stagecraft::optimizer {

/// What a pass over one function knows of the rest of the module, and from the passes before it.
struct Context {
  const Module& module;
  /// Whether a handler in the module may see an error that leaves the function.
  bool errors_are_caught = true;
  std::size_t piece_weight = kPieceWeight;
  mutable std::optional<Cfg> kept_cfg{};
  mutable std::optional<RangeAnalysis> kept_ranges{};

  /// Made anew only if an edge has changed, which ends the life of the one before.
  const Cfg& cfg(const Function& function) const;
  /// First gives each loop a preheader: a block that ends in a jump, and is the only way in.
  const Cfg& cfg_with_preheaders(Function& function) const;
  /// Solved anew only after a changed edge, a new value or `forget_ranges`.
  RangeAnalysis& ranges(const Function& function) const;
  void forget_ranges() const { kept_ranges.reset(); }

  /// Whether nothing can read the class after an error leaves the function.
  bool dies_with_error(std::uint32_t alias_class) const;
  /// Whether nobody can tell if an error comes just before the instruction or just after it.
  bool error_may_pass(const Function& function, const Instruction& instruction) const;
};

bool simplify(Function& function, const Context& context);
bool remove_trivial_parameters(Function& function, const Context& context);
bool remove_dead_code(Function& function, const Context& context);
bool merge_blocks(Function& function, const Context& context);
bool thread_jumps(Function& function, const Context& context);
bool forward_memory(Function& function, const Context& context);
bool remove_dead_stores(Function& function, const Context& context);
bool fold_by_ranges(Function& function, const Context& context);
bool narrow_indices(Function& function, const Context& context);
bool rotate_loops(Function& function, const Context& context);
bool merge_checks(Function& function, const Context& context);
bool hoist_invariants(Function& function, const Context& context);
bool promote_words(Function& function, const Context& context);
bool close_counted_loops(Function& function, const Context& context);
bool unroll_loops(Function& function, const Context& context);
bool version_loops(Function& function, const Context& context);
bool hoist_common_code(Function& function, const Context& context);
bool form_selects(Function& function, const Context& context);
bool form_switches(Function& function, const Context& context);
bool simplify_bit_tests(Function& function, const Context& context);
bool fold_offsets(Function& function, const Context& context);
bool shorten_comparisons(Function& function, const Context& context);
bool recompute_far_values(Function& function, const Context& context);

/// Inlines the calls in `caller` of the functions that `is_wanted` marks.
bool inline_calls(Module& module, FunctionId caller, const IdVector<FunctionId, bool>& is_wanted);
/// Copies a small function that calls itself at several places into those places.
bool inline_own_calls(Module& module, FunctionId function);

/// These look at all functions together.
bool propagate_through_calls(Module& module);
bool remove_idle_restores(Module& module);
bool lift_registers(Module& module);
bool trim_signatures(Module& module);
bool merge_twins(Module& module);

/// These two add functions to the module.
bool outline_loops(Module& module, FunctionId function);
bool split_function(Module& module, FunctionId function, const Context& context, bool is_recursive);

}  // namespace stagecraft::optimizer
