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
  /// Whether `forward` may add parameters. Before words are promoted, one would be a second name
  /// for a word, and later passes would not see that the two are equal.
  bool may_carry_words = true;
  /// Whether `promote` takes loops that hold others.
  bool promotes_nests = true;
  mutable std::optional<Cfg> kept_cfg{};
  mutable bool has_solved_ranges = false;

  /// Made anew only if an edge has changed, which ends the life of the one before.
  const Cfg& cfg(const Function& function) const;
  /// First gives each loop a preheader: a block that ends in a jump, and is the only way in.
  const Cfg& cfg_with_preheaders(Function& function) const;
  /// For one walk. Solves the loops first, unless that has been done and not been asked for again.
  RangeAnalysis ranges(Function& function) const;

  /// Whether nothing can read the class after an error leaves the function.
  bool dies_with_error(std::uint32_t alias_class) const;
  /// Whether nobody can tell if an error comes just before the instruction or just after it.
  bool error_may_pass(const Function& function, const Instruction& instruction) const;
};

/// For a pass that asks at few places, in Cfg::order. It walks only as far as it is asked.
class LazyRanges {
 public:
  LazyRanges(Function& function, const Context& context) : function_(function), context_(context) {}

  RangeAnalysis& after(BlockId block);

 private:
  Function& function_;
  const Context& context_;
  std::optional<RangeAnalysis> ranges_;
  std::size_t walked_ = 0;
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
bool drop_upper_halves(Function& function, const Context& context);
bool rotate_loops(Function& function, const Context& context);
bool merge_checks(Function& function, const Context& context);
bool hoist_invariants(Function& function, const Context& context);
bool promote_words(Function& function, const Context& context);
bool close_counted_loops(Function& function, const Context& context);
bool assume_steady_values(Function& function, const Context& context);
bool open_single_trips(Function& function, const Context& context);
bool use_bulk_memory(Function& function, const Context& context);
bool unroll_periods(Function& function, const Context& context);
bool unroll_loops(Function& function, const Context& context);
bool version_loops(Function& function, const Context& context);
bool hoist_common_code(Function& function, const Context& context);
bool form_selects(Function& function, const Context& context);
bool form_switches(Function& function, const Context& context);
bool simplify_bit_tests(Function& function, const Context& context);
bool join_loads(Function& function, const Context& context);
bool fold_offsets(Function& function, const Context& context);
bool shorten_comparisons(Function& function, const Context& context);
bool recompute_far_values(Function& function, const Context& context);
/// Has `work` improve each loop nest without memory, as a function of its own.
bool isolate_nests(Function& function, const Context& context,
                   const std::function<void(Function&)>& work);
/// No other pass may follow it.
bool use_vectors(Function& function, const Context& context);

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

enum class Nests : std::uint8_t {
  All,
  Lasting,  ///< Those that no closed form can take away.
  Inner,    ///< Of a function that is an outlined nest itself.
};

/// These two add functions to the module.
bool outline_loops(Module& module, FunctionId function, const Context& context, Nests nests);
bool split_function(Module& module, FunctionId function, const Context& context, bool is_recursive);

}  // namespace stagecraft::optimizer
