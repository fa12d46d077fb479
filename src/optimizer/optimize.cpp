// The order of work over a module's functions.
#include "optimizer/optimize.h"

#include <algorithm>
#include <functional>

#include "core/parallel.h"
#include "optimizer/editing.h"
#include "optimizer/pipeline.h"

namespace stagecraft::optimizer {
namespace {

/// The first makes addresses constant, the second finds the registers, and the third tidies up.
constexpr int kMaxCallRounds = 3;

/// Up to this weight of a function, compile time does not matter.
constexpr std::size_t kSmallFunction = 2000;

/// In cases, for each instruction of a piece.
constexpr std::size_t kHugeSwitchInPieces = 8;

/// A callee this small is cheaper than its call.
constexpr std::size_t kSmallCallee = 40;
/// A callee with one call is moved there, unless a chain of them would be copied again and again.
constexpr std::size_t kLargestCallee = 2000;

/// With fewer values in all, starting a thread takes longer than the work.
constexpr std::size_t kLeastSharedWork = 1000;

using Functions = std::vector<FunctionId>;

class Optimizer {
 public:
  Optimizer(Module& module, const Options& options)
      : module_(module),
        piece_weight_(options.piece_weight),
        jobs_(options.observer ? 1 : options.jobs),
        passes_(module, options),
        components_(strong_components(flow::call_graph(module))),
        is_inlined_(module.functions.size()),
        is_large_(module.functions.size()),
        calls_(survey()) {}

  void run() {
    inline_and_clean();
    for (int round = 0; round < kMaxCallRounds && look_across_calls(); ++round) inline_and_clean();
    if (run_on_all("twins")) components_ = strong_components(flow::call_graph(module_));
    Functions recursive = flow::reachable_functions(module_);
    std::erase_if(recursive, [&](FunctionId id) { return !run_on("recursion", id); });
    run_on_each(recursive, &Pipeline::clean);

    survey();
    Functions whole = flow::reachable_functions(module_);
    std::erase_if(whole, [&](FunctionId id) { return speed_up_in_pieces(id); });
    weigh(whole);
    settle_ranges(whole);
    speed_up_and_divide(whole);
    if (module_.may_use_vectors) run_on_each(flow::reachable_functions(module_), &Pipeline::finish);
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
    for (const Functions& level : levels()) {
      for (const FunctionId id : level) run_on("inline", id);
      weigh(level);
      run_on_each(level, &Pipeline::clean);
      for (const FunctionId id : level) offer_for_inlining(id);
    }
  }

  void weigh(const Functions& functions) {
    for (const FunctionId id : functions)
      is_large_[id] = weight_of(module_.functions[id]) > kSmallFunction;
  }

  /// A pass over a function reads no other, so the threads' order changes nothing.
  void run_on_each(Functions functions, void (Pipeline::*stage)()) {
    const auto size_of = [&](FunctionId id) { return module_.functions[id].values.size(); };
    std::ranges::stable_sort(functions, std::greater{}, size_of);
    std::size_t shared = 0;
    for (std::size_t i = 1; i < functions.size(); ++i) shared += size_of(functions[i]);
    for_each_in_parallel(functions.size(), shared < kLeastSharedWork ? 1 : jobs_,
                         [&](std::size_t i) {
                           const FunctionId id = functions[i];
                           Pipeline pipeline(module_.functions[id], context_of(id), passes_,
                                             !is_part(id) && !is_large_[id]);
                           (pipeline.*stage)();
                         });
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
    return passes_.run(pass_named(name), [&] { return pass_named(name).run_on_all(module_); });
  }

  bool run_on(std::string_view name, FunctionId id, Nests nests = Nests::All) {
    return passes_.run(pass_named(name), [&] {
      if (name == "inline") return inline_calls(module_, id, is_inlined_);
      if (name == "recursion") return is_recursive(id) && inline_own_calls(module_, id);
      // A recursive function is called again soon enough, and more frames would cost it depth.
      if (name == "outline")
        return !is_recursive(id) && outline_loops(module_, id, context_of(id), nests);
      if (name == "split") return split_function(module_, id, context_of(id), may_reenter(id));
      return pass_named(name).run(module_.functions[id], context_of(id));
    });
  }

  std::uint32_t component_of(FunctionId id) const { return components_.of_node[index_of(id)]; }
  /// Whether it was taken out of another function.
  bool is_part(FunctionId id) const { return index_of(id) >= components_.of_node.size(); }
  bool is_recursive(FunctionId id) const {
    return !is_part(id) && components_.is_cyclic[component_of(id)];
  }

  /// The module's own code may call any function of ours.
  bool may_reenter(FunctionId id) const { return module_.is_linked || is_recursive(id); }

  std::vector<FunctionId> callees_first() const {
    std::vector<FunctionId> order = flow::reachable_functions(module_);
    std::ranges::stable_sort(order, {}, [&](FunctionId id) { return component_of(id); });
    return order;
  }

  /// Each calls only those of earlier levels, or of its own recursion.
  std::vector<Functions> levels() const {
    const Digraph calls = flow::call_graph(module_);
    const Functions order = callees_first();
    std::vector<std::size_t> of_component(components_.is_cyclic.size());
    for (const FunctionId id : order) {
      std::size_t& level = of_component[component_of(id)];
      for (const std::uint32_t callee : calls.successors(index_of(id))) {
        const std::uint32_t component = components_.of_node[callee];
        if (component != component_of(id)) level = std::max(level, of_component[component] + 1);
      }
    }
    std::vector<Functions> levels(std::ranges::max(of_component) + 1);
    for (const FunctionId id : order) levels[of_component[component_of(id)]].push_back(id);
    return levels;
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
      if (!flow::may_call(function)) continue;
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
    Functions pieces = made_since(first_new);
    run_on_each({id}, &Pipeline::repair);
    run_on_each(pieces, &Pipeline::repair);
    std::erase_if(pieces,
                  [&](FunctionId piece) { return Cfg(module_.functions[piece]).loops().empty(); });
    run_on_each(pieces, &Pipeline::settle_ranges);
    run_on_each(pieces, &Pipeline::speed_up);
    return true;
  }

  /// Ranges may show that every address in an array is constant.
  void settle_ranges(const Functions& functions) {
    run_on_each(functions, &Pipeline::settle_ranges);
    if (module_.functions.size() > components_.of_node.size() || !run_on_all("registers")) return;
    run_on_each(functions, &Pipeline::clean);
    run_on_each(functions, &Pipeline::settle_ranges);
  }

  /// A large function gives up its nests first. Each then takes only the rounds that it needs, and
  /// they take them side by side.
  void speed_up_and_divide(Functions functions) {
    const std::size_t first_early = module_.functions.size();
    for (const FunctionId id : functions) {
      if (is_large_[id]) run_on("outline", id, Nests::Lasting);
    }
    std::ranges::copy(made_since(first_early), std::back_inserter(functions));
    run_on_each(functions, &Pipeline::speed_up);

    const std::size_t first_late = module_.functions.size();
    Functions changed = functions;
    std::erase_if(changed, [&](FunctionId id) {
      return !run_on("outline", id, index_of(id) >= first_early ? Nests::Inner : Nests::All);
    });
    run_on_each(changed, &Pipeline::repair);
    std::ranges::copy(made_since(first_late), std::back_inserter(functions));
    std::erase_if(functions, [&](FunctionId id) { return !run_on("split", id); });
    run_on_each(functions, &Pipeline::repair);
    run_on_each(made_since(first_late), &Pipeline::repair);
  }

  Functions made_since(std::size_t count) const {
    Functions made;
    while (count < module_.functions.size()) made.push_back(id_at<FunctionId>(count++));
    return made;
  }

  Module& module_;
  std::size_t piece_weight_;
  unsigned jobs_;
  PassRunner passes_;
  Components components_;
  IdVector<FunctionId, bool> is_inlined_;
  IdVector<FunctionId, bool> is_large_;
  bool has_handlers_ = false;
  IdVector<FunctionId, std::size_t> calls_;
};

}  // namespace

void optimize(Module& module, const Options& options) { Optimizer(module, options).run(); }

bool run_pass(Module& module, std::string_view name, std::size_t piece_weight) {
  return Optimizer(module, {.piece_weight = piece_weight}).run_alone(pass_named(name).name);
}

}  // namespace stagecraft::optimizer
