#include "optimizer/optimize.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <numeric>

#include "core/diagnostic.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

using FunctionPass = bool (*)(Function&, const Context&);

struct NamedPass {
  std::string_view name;
  FunctionPass run = nullptr;  ///< Absent for a pass that works on the module.
  bool (*run_on_all)(Module&) = nullptr;
};

constexpr NamedPass kPasses[] = {
    {"inline"},
    {"recursion"},
    {"propagate", nullptr, propagate_through_calls},
    {"restores", nullptr, remove_idle_restores},
    {"registers", nullptr, lift_registers},
    {"signatures", nullptr, trim_signatures},
    {"twins", nullptr, merge_twins},
    {"simplify", simplify},
    {"parameters", remove_trivial_parameters},
    {"forward", forward_memory},
    {"dead-stores", remove_dead_stores},
    {"dead-code", remove_dead_code},
    {"merge-blocks", merge_blocks},
    {"thread", thread_jumps},
    {"narrow", narrow_indices},
    {"ranges", fold_by_ranges},
    {"common-code", hoist_common_code},
    {"rotate", rotate_loops},
    {"merge-checks", merge_checks},
    {"select", form_selects},
    {"hoist", hoist_invariants},
    {"promote", promote_words},
    {"closed-form", close_counted_loops},
    {"unroll", unroll_loops},
    {"version", version_loops},
    {"switch", form_switches},
    {"bit-tests", simplify_bit_tests},
    {"offsets", fold_offsets},
    {"comparisons", shorten_comparisons},
    {"recompute", recompute_far_values},
    {"outline"},
    {"split"},
};

constexpr int kMaxTidyRounds = 4;
/// The first makes addresses constant, the second finds the registers, and the third tidies up.
constexpr int kMaxCallRounds = 3;
/// Up to this many values, compile time does not matter.
constexpr std::size_t kSmallFunction = 2000;
constexpr int kMaxThreadingRounds = 3;
/// A round closes one level of a loop nest, or peels it.
constexpr int kMaxLoopRounds = 8;
/// Rounds after the first stop when they would visit more instructions than this in all.
constexpr std::size_t kLoopRoundWork = 250'000;

/// In cases, for each instruction of a piece.
constexpr std::size_t kHugeSwitchInPieces = 8;

/// A callee this small is cheaper than its call.
constexpr std::size_t kSmallCallee = 40;
/// A callee with one call is moved there, unless a chain of them would be copied again and again.
constexpr std::size_t kLargestCallee = 2000;

const NamedPass& pass_named(std::string_view name) {
  const NamedPass* found = std::ranges::find(kPasses, name, &NamedPass::name);
  if (found != std::end(kPasses)) return *found;
  std::string names = "all";
  for (const NamedPass& pass : kPasses) names.append(", ").append(pass.name);
  refuse("UnknownPass", "there is no pass named '" + std::string(name) + "'", {},
         "use one of: " + names);
}

/// Runs the passes that are switched on, and tells the observer of each change.
class PassRunner {
 public:
  PassRunner(const Module& module, const std::vector<std::string>& disabled, Observer observer)
      : module_(module), observer_(std::move(observer)) {
    for (const std::string& name : disabled) {
      if (name == "all") {
        is_off_.set();
      } else {
        is_off_.set(&pass_named(name) - kPasses);
      }
    }
  }

  template <class Pass>
  bool run(std::string_view name, Pass pass) const {
    if (is_off_[&pass_named(name) - kPasses] || !pass()) return false;
    if (observer_) observer_(name, module_);
    return true;
  }
  bool run(FunctionPass pass, Function& function, const Context& context) const {
    return run(std::ranges::find(kPasses, pass, &NamedPass::run)->name,
               [&] { return pass(function, context); });
  }

 private:
  const Module& module_;
  Observer observer_;
  std::bitset<std::size(kPasses)> is_off_;
};

/// The order of the passes over one function.
class Pipeline {
 public:
  Pipeline(Function& function, const Context& context, const PassRunner& passes)
      : function_(function), context_(context), passes_(passes) {}

  void clean() {
    run({simplify, remove_dead_code});
    collect_garbage();
    tidy();
    for (int round = 0; round < kMaxThreadingRounds && run_and_tidy({thread_jumps});) ++round;
  }

  void speed_up() {
    run({narrow_indices});
    run_and_tidy({fold_by_ranges, simplify, hoist_common_code});
    run_and_tidy({rotate_loops});
    run({merge_checks});
    close_loops();
    run_and_tidy({merge_checks, fold_by_ranges});
    if (run({unroll_loops})) run({merge_blocks, simplify, remove_dead_code});
    run({version_loops});
    reduce_loops();
    run({fold_by_ranges, simplify, form_switches, simplify_bit_tests, fold_offsets,
         remove_dead_code});
    run({shorten_comparisons, recompute_far_values});
    repair();
  }

  /// Drops the empty blocks and needless parameters that other passes leave.
  void repair() {
    run({remove_trivial_parameters, merge_blocks, remove_dead_code});
    collect_garbage();
  }

 private:
  bool run(std::initializer_list<FunctionPass> passes) {
    bool changed = false;
    for (const FunctionPass pass : passes) {
      if (!passes_.run(pass, function_, context_)) continue;
      context_.forget_ranges();
      changed = has_garbage_ = true;
    }
    return changed;
  }

  void collect_garbage() {
    if (!std::exchange(has_garbage_, false)) return;
    compact(function_);
    context_.forget_ranges();
  }

  bool run_and_tidy(std::initializer_list<FunctionPass> passes) {
    const bool changed = run(passes);
    if (changed) tidy();
    return changed;
  }

  // In a large function, another round follows only while rounds pay for themselves.
  void tidy() {
    for (int round = 0; round < kMaxTidyRounds; ++round) {
      const std::size_t before = function_.values.size();
      bool changed = run({remove_trivial_parameters, merge_blocks, forward_memory, simplify});
      changed |= run({remove_dead_stores, remove_dead_code, merge_blocks});
      collect_garbage();
      const std::size_t after = function_.values.size();
      if (!changed || (after > kSmallFunction && after > before / 2)) break;
    }
  }

  bool close_loops() {
    const bool changed = run({hoist_invariants, promote_words});
    if (changed) run({remove_dead_code});
    const bool closed = run({close_counted_loops});
    if (changed || closed) tidy();
    return closed;
  }

  // A closed loop leaves a branch, and once that is a select the next loop out may close.
  void reduce_loops() {
    std::size_t work = 0;
    for (int round = 0; round < kMaxLoopRounds && work < kLoopRoundWork; ++round) {
      const bool flattened = run_and_tidy({form_selects});
      if (!close_loops() && !flattened) break;
      work += function_.values.size();
    }
  }

  Function& function_;
  const Context& context_;
  const PassRunner& passes_;
  bool has_garbage_ = true;
};

class Optimizer {
 public:
  Optimizer(Module& module, const std::vector<std::string>& disabled, const Observer& observer,
            std::size_t piece_weight)
      : module_(module),
        piece_weight_(piece_weight),
        passes_(module, disabled, observer),
        components_(strong_components(flow::call_graph(module))),
        is_inlined_(module.functions.size()),
        calls_(survey()) {}

  void run() {
    inline_and_clean();
    for (int round = 0; round < kMaxCallRounds && look_across_calls(); ++round) inline_and_clean();
    if (run_on_all("twins")) components_ = strong_components(flow::call_graph(module_));
    for (const FunctionId id : flow::reachable_functions(module_)) {
      if (run_on("recursion", id)) clean(id);
    }

    survey();
    for (const FunctionId id : flow::reachable_functions(module_)) {
      if (!speed_up_in_pieces(id)) speed_up_and_divide(id);
    }
  }

  bool run_alone(std::string_view name) {
    if (pass_named(name).run_on_all != nullptr) return run_on_all(name);
    bool changed = false;
    for (const FunctionId id : callees_first()) {
      changed |= run_on(name, id);
      offer_for_inlining(id);
    }
    return changed;
  }

 private:
  void inline_and_clean() {
    components_ = strong_components(flow::call_graph(module_));
    calls_ = survey();
    for (const FunctionId id : callees_first()) {
      run_on("inline", id);
      clean(id);
      offer_for_inlining(id);
    }
  }

  void clean(FunctionId id) {
    const Context context = context_of(id);
    Pipeline(module_.functions[id], context, passes_).clean();
  }

  bool look_across_calls() {
    if (flow::reachable_functions(module_).size() == module_.exports.size()) return false;
    bool changed = false;
    for (const char* name : {"restores", "registers", "propagate", "signatures"}) {
      changed |= run_on_all(name);
    }
    return changed;
  }

  bool run_on_all(std::string_view name) {
    return passes_.run(name, [&] { return pass_named(name).run_on_all(module_); });
  }

  bool run_on(std::string_view name, FunctionId id) {
    return passes_.run(name, [&] {
      if (name == "inline") return inline_calls(module_, id, is_inlined_);
      if (name == "recursion") return is_recursive(id) && inline_own_calls(module_, id);
      // A recursive function is called again soon enough, and more frames would cost it depth.
      if (name == "outline") return !is_recursive(id) && outline_loops(module_, id);
      if (name == "split") return split_function(module_, id, context_of(id), may_reenter(id));
      return pass_named(name).run(module_.functions[id], context_of(id));
    });
  }

  std::uint32_t component_of(FunctionId id) const { return components_.of_node[index_of(id)]; }
  /// An outlined function is newer than the components, and is not.
  bool is_recursive(FunctionId id) const {
    return index_of(id) < components_.of_node.size() && components_.is_cyclic[component_of(id)];
  }

  /// The module's own code may call any function of ours.
  bool may_reenter(FunctionId id) const { return module_.is_linked || is_recursive(id); }

  std::vector<FunctionId> callees_first() const {
    std::vector<FunctionId> order = flow::reachable_functions(module_);
    std::ranges::stable_sort(order, {}, [&](FunctionId id) { return component_of(id); });
    return order;
  }

  void offer_for_inlining(FunctionId id) {
    const std::size_t limit = calls_[id] == 1 ? kLargestCallee : kSmallCallee;
    is_inlined_[id] = !is_recursive(id) && weight_of(module_.functions[id]) <= limit;
  }

  /// Counts the calls of each function, and finds whether any is protected.
  IdVector<FunctionId, std::size_t> survey() {
    IdVector<FunctionId, std::size_t> calls(module_.functions.size());
    has_handlers_ = false;
    for (const FunctionId id : flow::reachable_functions(module_)) {
      const Function& function = module_.functions[id];
      for (const BlockId reached : flow::reachable_blocks(function)) {
        const Block& block = function.blocks[reached];
        has_handlers_ |= block.terminator.kind == Exit::Try;
        for (const ValueId value : block.instructions) {
          const Instruction& instruction = function.values[value];
          if (instruction.kind == Kind::Call) ++calls[id_at<FunctionId>(instruction.index)];
        }
      }
    }
    return calls;
  }

  Context context_of(FunctionId id) const {
    const auto is_it = [&](const flow::Export& exported) { return exported.function == id; };
    const bool is_caught = module_.is_linked
                               ? module_.has_tags
                               : has_handlers_ && std::ranges::none_of(module_.exports, is_it);
    return {module_, is_caught, piece_weight_};
  }

  /// Around a huge Switch, most code runs seldom, and every edge passes every register. So the
  /// function is cut first, and only the pieces with loops are worked on.
  bool speed_up_in_pieces(FunctionId id) {
    const auto is_huge = [&](const Block& block) {
      return block.terminator.cases.size() > kHugeSwitchInPieces * piece_weight_;
    };
    const std::size_t first_new = module_.functions.size();
    if (std::ranges::none_of(module_.functions[id].blocks, is_huge) || !run_on("split", id)) {
      return false;
    }
    repair(id);
    for (std::size_t i = first_new; i < module_.functions.size(); ++i) {
      Function& piece = module_.functions[id_at<FunctionId>(i)];
      const Context context = context_of(id);
      Pipeline pipeline(piece, context, passes_);
      pipeline.repair();
      if (!context.cfg(piece).loops().empty()) pipeline.speed_up();
    }
    return true;
  }

  void speed_up_and_divide(FunctionId id) {
    const Context context = context_of(id);
    Pipeline(module_.functions[id], context, passes_).speed_up();
    const std::size_t first_new = module_.functions.size();
    if (run_on("outline", id)) repair(id);
    for (std::size_t i = module_.functions.size(); i-- > first_new;)
      run_on("split", id_at<FunctionId>(i));
    if (run_on("split", id)) repair(id);
    for (std::size_t i = first_new; i < module_.functions.size(); ++i) repair(id_at<FunctionId>(i));
  }

  void repair(FunctionId id) {
    const Context context = context_of(id);
    Pipeline(module_.functions[id], context, passes_).repair();
  }

  Module& module_;
  std::size_t piece_weight_;
  PassRunner passes_;
  Components components_;
  IdVector<FunctionId, bool> is_inlined_;
  bool has_handlers_ = false;
  IdVector<FunctionId, std::size_t> calls_;
};

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const NamedPass& pass : kPasses) names.push_back(pass.name);
  return names;
}

void optimize(Module& module, const std::vector<std::string>& disabled, const Observer& observer,
              std::size_t piece_weight) {
  Optimizer(module, disabled, observer, piece_weight).run();
}

bool run_pass(Module& module, std::string_view name, std::size_t piece_weight) {
  return Optimizer(module, {}, {}, piece_weight).run_alone(pass_named(name).name);
}

}  // namespace stagecraft::optimizer
