// What is left of the budget is one more parameter, so a handler resumes with its own and nothing
// has to be restored. The caller checks, so a frame that does not fit is never pushed, and a call
// that ends a recursion checks nothing.
#include "wasm/stack_budget.h"

#include <algorithm>

#include "flow/analysis.h"
#include "flow/builder.h"
#include "wasm/frame_weight.h"

namespace stagecraft::wasm {
namespace {

using flow::ValueId;

/// Without recursion, a chain of calls this short needs no budget.
constexpr std::uint32_t kShortChain = 32;
/// Calls that take no more than this in all go uncounted, in the room above the budget.
constexpr std::uint32_t kUncountedBytes = 32 * 1024;
/// No engine keeps every value of a huge function, and to suppose so would forbid calling it.
/// A frame that can repeat is given far less benefit of the doubt.
constexpr std::uint32_t kMaxComputedIfRecursive = 32 * 1024, kMaxComputedOtherwise = 2 * 1024;
/// Engines inline small callees, whose slots then join the caller's frame even if they never run.
constexpr std::uint32_t kMaxInlinedBytes = 1024;
/// What Wasmtime takes for a frame that keeps nothing. JavaScriptCore takes seven times as much, of
/// a stack that is ten times as large.
constexpr std::uint32_t kLeastWeight = 80;

struct Frame {
  std::uint32_t weight = 0;
  bool is_counted = false;
};

std::vector<std::uint32_t> callees_first(const flow::Module& module, const Digraph& calls,
                                         const Components& cycles) {
  std::vector<std::uint32_t> order = reverse_postorder(calls, flow::entry_nodes(module));
  std::ranges::stable_sort(order, {}, [&](std::uint32_t id) { return cycles.of_node[id]; });
  return order;
}

bool can_go_deep(const std::vector<std::uint32_t>& order, const Digraph& calls,
                 const Components& cycles) {
  std::vector<std::uint32_t> chain(calls.size());
  for (const std::uint32_t id : order) {
    for (const std::uint32_t callee : calls.successors(id)) {
      chain[id] = std::max(chain[id], chain[callee] + 1);
    }
    if (cycles.is_cyclic[cycles.of_node[id]] || chain[id] > kShortChain) return true;
  }
  return false;
}

std::vector<Frame> weigh_frames(const flow::Module& module, const std::vector<std::uint32_t>& order,
                                const Digraph& calls, const Components& cycles) {
  std::vector<Frame> frames(calls.size());
  std::vector<std::uint32_t> own(calls.size());
  for (const std::uint32_t id : order) {
    frames[id].is_counted = cycles.is_cyclic[cycles.of_node[id]];
    own[id] = frame_weight(module, id_at<FunctionId>(id),
                           frames[id].is_counted ? kMaxComputedIfRecursive : kMaxComputedOtherwise);
  }
  std::vector<std::uint64_t> depth(calls.size());
  for (const std::uint32_t id : order) {
    Frame& frame = frames[id];
    std::uint32_t inlined = 0;
    for (const std::uint32_t callee : calls.successors(id)) {
      frame.is_counted = frame.is_counted || frames[callee].is_counted;
      depth[id] = std::max(depth[id], depth[callee]);
      if (callee != id) inlined = std::max(inlined, std::min(own[callee], kMaxInlinedBytes));
    }
    depth[id] += std::max(own[id], kLeastWeight);
    frame.is_counted = frame.is_counted || depth[id] > kUncountedBytes;
    frame.weight = std::max({own[id], own[id] / 2 + inlined, kLeastWeight});
  }
  return frames;
}

/// The last block on the way to all of a function's calls of itself, where one check can serve
/// them all. Not if it has a handler, which must see the exhaustion of the call that it protects.
BlockId find_shared_check(const flow::Function& function, std::uint32_t itself) {
  const DominatorTree dominators(flow::block_graph(function));
  std::uint32_t shared = kNoNode;
  std::size_t blocks_with_calls = 0;
  for (const std::uint32_t node : dominators.preorder()) {
    const flow::Block& block = function.blocks[id_at<BlockId>(node)];
    if (block.terminator.kind == flow::Exit::Try) return kNo<BlockId>;
    const auto is_own_call = [&](ValueId id) {
      return function.values[id].kind == flow::Kind::Call && function.values[id].index == itself;
    };
    if (std::ranges::none_of(block.instructions, is_own_call)) continue;
    if (blocks_with_calls++ == 0) shared = node;
    while (!dominators.dominates(shared, node)) shared = dominators.parent(shared);
  }
  return blocks_with_calls > 1 ? id_at<BlockId>(shared) : kNo<BlockId>;
}

class BudgetThreader {
 public:
  BudgetThreader(flow::Function& function, std::uint32_t id, const std::vector<Frame>& frames)
      : function_(function),
        frames_(frames),
        b_(function),
        own_weight_(frames[id].weight),
        shared_check_(find_shared_check(function, id)),
        covered_(function.blocks.size(), UINT32_MAX),
        edges_to_come_(function.blocks.size()) {}

  /// `start` is the budget of an entry; every other function gets its own from its caller.
  void run(std::optional<std::int64_t> start) {
    budget_ = start ? b_.constant(kI32, *start) : b_.add_parameter(flow::kEntry, kI32);
    const std::vector<BlockId> order = flow::reachable_blocks(function_);
    for (const BlockId block : order) {
      for (const flow::Edge& edge : function_.blocks[block].terminator.edges) {
        ++edges_to_come_[edge.target];
      }
    }
    covered_[flow::kEntry] = 0;
    for (const BlockId block : order) rewrite(block);
  }

 private:
  void rewrite(BlockId block) {
    const flow::Values original = std::exchange(function_.blocks[block].instructions, {});
    flow::Terminator exit = std::move(function_.blocks[block].terminator);
    std::uint32_t covered = edges_to_come_[block] == 0 ? covered_[block] : 0;
    b_.move_to(block);
    if (block == shared_check_) {
      check(b_.binary(Op::Sub, budget_, own_weight_), nullptr, covered);
      covered = std::max(covered, own_weight_);
    }
    for (const ValueId value : original) {
      const flow::Instruction call = function_.values[value];
      if (call.kind == flow::Kind::Call && frames_[call.index].is_counted) {
        const std::uint32_t weight = frames_[call.index].weight;
        flow::Values arguments = function_.argument_lists[call.bits];
        arguments.push_back(b_.binary(Op::Sub, budget_, weight));
        if (weight > covered) check(arguments.back(), exhaustion_edge(exit, value), covered);
        covered = std::max(covered, weight);
        function_.values[value].bits = function_.argument_lists.size();
        function_.argument_lists.push_back(std::move(arguments));
      }
      function_.blocks[b_.block()].instructions.push_back(value);
    }
    for (const flow::Edge& edge : exit.edges) {
      --edges_to_come_[edge.target];
      arrive(edge.target, covered);
    }
    b_.finish(std::move(exit));
  }

  void arrive(BlockId block, std::uint32_t covered) {
    covered_[block] = std::min(covered_[block], covered);
  }

  static const flow::Edge* exhaustion_edge(const flow::Terminator& exit, ValueId call) {
    if (exit.kind != flow::Exit::Try || exit.operands[0] != call) return nullptr;
    const auto found = std::ranges::find(exit.cases, index_of(ErrorTag::StackExhausted));
    return found == exit.cases.end() ? nullptr : &exit.edges[found - exit.cases.begin()];
  }

  void check(ValueId left, const flow::Edge* handler, std::uint32_t covered) {
    if (handler != nullptr) {
      arrive(handler->target, covered);
      b_.set_handler([handler](ErrorTag) { return *handler; });
    }
    b_.require(b_.binary(Op::Ge, left, 0), ErrorTag::StackExhausted);
    b_.set_handler({});
  }

  flow::Function& function_;
  const std::vector<Frame>& frames_;
  flow::Builder b_;
  std::uint32_t own_weight_;
  BlockId shared_check_;
  ValueId budget_{};
  /// The heaviest frame that is known to fit on every edge into the block so far.
  IdVector<BlockId, std::uint32_t> covered_;
  IdVector<BlockId, std::uint32_t> edges_to_come_;
};

}  // namespace

void add_stack_budget(flow::Module& module, std::uint32_t budget) {
  const Digraph calls = flow::call_graph(module);
  const Components cycles = strong_components(calls);
  const std::vector<std::uint32_t> order = callees_first(module, calls, cycles);
  if (!can_go_deep(order, calls, cycles)) return;
  const std::vector<Frame> frames = weigh_frames(module, order, calls, cycles);
  std::vector<std::optional<std::int64_t>> starts(frames.size());
  for (const std::uint32_t entry : flow::entry_nodes(module))
    starts[entry] = std::min<std::int64_t>(budget, INT32_MAX) - frames[entry].weight;
  for (const std::uint32_t id : order) {
    if (!frames[id].is_counted) continue;
    BudgetThreader(module.functions[id_at<FunctionId>(id)], id, frames).run(starts[id]);
  }
}

}  // namespace stagecraft::wasm
