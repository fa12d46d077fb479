// Rounds of closing loops cost the size of their function, however few loops they change. So in a
// large function each nest that may close is worked on as a function of its own, and put back.
#include <algorithm>
#include <set>

#include "optimizer/editing.h"
#include "optimizer/loop_view.h"
#include "optimizer/passes.h"
#include "optimizer/regions.h"

namespace stagecraft::optimizer {
namespace {

/// It returns the number of an exit and that edge's arguments, so its returns differ in type.
struct Isolated {
  Function function{};
  std::vector<ValueId> inputs{};
  std::vector<BlockId> exits{};
};

Isolated take_out(const LoopView& view) {
  Isolated nest{{.name = view.function.name}};
  Function& alone = nest.function;
  const Function& source = view.function;
  alone.blocks.add({});
  Copier copier(source, alone);
  std::set<ValueId> seen;
  const auto take = [&](ValueId value) {
    if (!view.is_outside(value) || constant_of(source, value) || !seen.insert(value).second) return;
    nest.inputs.push_back(value);
    copier.substitute(value, add_parameter(alone, kEntry, source.values[value].type));
  };
  std::ranges::for_each(view.entry().arguments, take);
  for (const BlockId block : view.cfg.blocks_of(view.loop)) {
    for_each_use(source, block, take);
    for (const Edge& edge : source.blocks[block].terminator.edges) {
      if (view.cfg.holds(view.loop, edge.target) ||
          std::ranges::count(nest.exits, edge.target) != 0)
        continue;
      const BlockId exit = alone.blocks.add({});
      std::vector results{add_constant(alone, kU32, nest.exits.size())};
      for (const ValueId parameter : source.blocks[edge.target].parameters)
        results.push_back(add_parameter(alone, exit, source.values[parameter].type));
      alone.blocks[exit].terminator = {.kind = Exit::Return, .operands = results};
      copier.redirect(edge.target, exit);
      nest.exits.push_back(edge.target);
    }
  }
  Edge start{copier.copy(view.cfg.blocks_of(view.loop)), view.entry().arguments};
  for (ValueId& argument : start.arguments) argument = copier(argument);
  alone.blocks[kEntry].terminator = jump_along(std::move(start));
  return nest;
}

void put_back(const LoopView& view, const Isolated& nest) {
  Function& function = view.function;
  const std::vector<BlockId> blocks = flow::reachable_blocks(nest.function);
  const BlockId first = Copier(nest.function, function).copy(blocks);
  view.entry() = {first, nest.inputs};
  for (Block& block : std::span(function.blocks).last(blocks.size())) {
    const std::vector<ValueId>& results = block.terminator.operands;
    if (block.terminator.kind != Exit::Return) continue;
    block.terminator = jump_along(
        {nest.exits[*constant_of(function, results[0])], {results.begin() + 1, results.end()}});
  }
}

}  // namespace

bool isolate_nests(Function& function, const Context& context,
                   const std::function<void(Function&)>& work) {
  const Cfg& cfg = context.cfg_with_preheaders(function);
  return rewrite_outermost(function, cfg, SIZE_MAX, works_in_variables, [&](const LoopView& view) {
    Isolated nest = take_out(view);
    work(nest.function);
    put_back(view, nest);
  });
}

}  // namespace stagecraft::optimizer
