// Moves loop nests into functions of their own, which return now and then to be called again.
//
// V8 and others switch a function to optimized code only when it is next called. A guest that runs
// once, inside one call of `main`, would otherwise stay in the baseline tier to its end.
#include <algorithm>
#include <string>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/loop_view.h"
#include "optimizer/passes.h"
#include "optimizer/regions.h"
#include "optimizer/slots.h"

namespace stagecraft::optimizer {
namespace {

/// A nest of this height does enough work to hide the cost of a call.
constexpr std::uint32_t kOutlinedHeight = 4;
/// Each round adds a native frame.
constexpr int kMaxOutliningRounds = 3;
constexpr std::size_t kMaxOutlinedWeight = 8000;
constexpr std::size_t kMaxOutlinedInputs = 24;
constexpr Bits kIterationsPerCall = 256;

template <class T>
void add_once(std::vector<T>& list, T item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

/// The header's parameters, then what the loop reads from outside. Stops a little past the limit.
std::vector<ValueId> inputs_of(const Function& function, const Cfg& cfg, const Loop& loop,
                               const IdVector<ValueId, BlockId>& homes) {
  std::vector<ValueId> inputs = function.blocks[loop.header].parameters;
  for (const BlockId block : cfg.blocks_of(loop)) {
    for_each_use(function, block, [&](ValueId value) {
      const bool is_outside = homes[value] != kNoBlock && !cfg.holds(loop, homes[value]);
      if (is_outside && inputs.size() <= kMaxOutlinedInputs) add_once(inputs, value);
    });
  }
  return inputs;
}

/// Leads every edge back to `header` through a countdown, which ends at `pause`.
void pause_now_and_then(Function& callee, BlockId header, BlockId pause) {
  const BlockId latch = add_forwarder(callee, header);
  for (const BlockId block : callee.blocks.ids()) {
    for (Edge& edge : callee.blocks[block].terminator.edges) {
      if (edge.target == header && block != kEntry) edge.target = latch;
    }
  }
  flow::Builder builder(callee);
  const ValueId left =
      builder.move_to(latch).binary(Op::Add, add_parameter(callee, header, kU32), ~Bits{0});
  const ValueId goes_on = builder.binary(Op::Ne, left, Bits{0});
  Edge again{header, callee.blocks[latch].parameters};
  again.arguments.push_back(left);
  callee.blocks[latch].terminator =
      branch_on(goes_on, again, {pause, callee.blocks[latch].parameters});
  edge_at(callee, {kEntry, 0}).arguments.push_back(builder.constant(kU32, kIterationsPerCall));
}

/// The callee returns the position of one of `targets`, of which the first is the header.
Function loop_function(const Function& source, std::span<const BlockId> blocks,
                       const std::vector<ValueId>& inputs, const std::vector<BlockId>& targets,
                       const Slots& slots) {
  Function callee{.results = slots.types()};
  callee.results.insert(callee.results.begin(), kU32);
  callee.blocks.add({});
  Copier copier(source, callee);
  for (const ValueId input : inputs) {
    copier.substitute(input, add_parameter(callee, kEntry, source.values[input].type));
  }
  for (std::size_t i = 0; i < targets.size(); ++i) {
    copier.redirect(targets[i], add_return(callee, source, targets[i], i, slots));
  }
  const BlockId pause = copier(targets[0]);
  const BlockId header = copier.copy(blocks);
  std::vector<ValueId> arguments = callee.parameters();
  arguments.resize(callee.blocks[header].parameters.size());
  callee.blocks[kEntry].terminator = jump_along({header, arguments});
  pause_now_and_then(callee, header, pause);
  return callee;
}

void outline(Module& module, FunctionId id, const Cfg& cfg, const Loop& loop,
             const std::vector<ValueId>& inputs) {
  std::vector<BlockId> targets{loop.header};
  Slots slots;
  Function callee;
  {
    Function& source = module.functions[id];
    for (const EdgeRef exit : exits_of(source, cfg, loop))
      add_once(targets, edge_at(source, exit).target);
    for (const BlockId target : targets) slots.fit(source, target);
    callee = loop_function(source, cfg.blocks_of(loop), inputs, targets, slots);
    callee.name = source.name + ".loop" + std::to_string(module.functions.size());
    source.blocks[loop.header].instructions.clear();
  }
  const FunctionId called = module.functions.add(std::move(callee));
  const std::vector<ValueId> results = append_call(module, id, loop.header, called, inputs);
  Function& caller = module.functions[id];
  std::vector<Edge> edges;
  for (const BlockId target : targets) {
    edges.push_back({target, slots.unpack(caller, target, std::span(results).subspan(1))});
  }
  caller.blocks[loop.header].terminator = dispatch_on(results[0], std::move(edges));
}

/// `is_chosen` is given a loop and its height.
template <class Choose>
bool outline_chosen(Module& module, FunctionId id, const Context& context, Nests nests,
                    Choose is_chosen) {
  const auto may_be_chosen = [&](const Loop& loop) {
    return nests == Nests::Lasting
               ? loop.height > 1
               : is_chosen(loop, loop.height) && (nests == Nests::All || loop.parent != kNoLoop);
  };
  if (std::ranges::none_of(context.cfg(module.functions[id]).loops(), may_be_chosen)) return false;
  const Cfg& cfg = context.cfg_with_preheaders(module.functions[id]);
  IdVector<LoopId, std::uint32_t> heights;
  if (nests == Nests::Lasting) heights = lasting_heights(module.functions[id], cfg);
  IdVector<ValueId, BlockId> homes = defining_blocks(module.functions[id], cfg);
  std::vector<const Loop*> loops;
  Regions regions;
  for (const LoopId each : cfg.loops().ids()) {
    const Loop& loop = cfg.loops()[each];
    if (!may_be_chosen(loop) || (nests == Nests::Lasting && !is_chosen(loop, heights[each])) ||
        !weighs_at_most(module.functions[id], cfg, loop, kMaxOutlinedWeight) ||
        inputs_of(module.functions[id], cfg, loop, homes).size() > kMaxOutlinedInputs) {
      continue;
    }
    loops.push_back(&loop);
    regions.push_back(cfg.blocks_of(loop));
  }
  if (loops.empty()) return false;
  close_regions(module.functions[id], cfg, regions);
  homes = defining_blocks(module.functions[id], cfg);
  for (const Loop* loop : loops) {
    outline(module, id, cfg, *loop, inputs_of(module.functions[id], cfg, *loop, homes));
  }
  return true;
}

}  // namespace

bool outline_loops(Module& module, FunctionId function, const Context& context, Nests nests) {
  const auto is_tall = [](const Loop&, std::uint32_t height) { return height == kOutlinedHeight; };
  int rounds = 0;
  while (rounds < kMaxOutliningRounds && outline_chosen(module, function, context, nests, is_tall))
    ++rounds;
  const auto is_outermost = [](const Loop& loop, std::uint32_t height) {
    return loop.parent == kNoLoop && height > 1;
  };
  return outline_chosen(module, function, context, nests, is_outermost) || rounds > 0;
}

}  // namespace stagecraft::optimizer
