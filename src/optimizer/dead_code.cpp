// Removes the instructions and parameters that no effect or branch depends on. Branches always
// stay, and so does every loop.
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

IdVector<ValueId, bool> live_values(const Function& function, const std::vector<BlockId>& blocks) {
  IdVector<ValueId, bool> is_live(function.values.size());
  std::vector<ValueId> pending;
  const auto mark = [&](ValueId value) {
    if (!is_live[value]) pending.push_back(value);
    is_live[value] = true;
  };
  std::vector<Digraph::Edge> passed;
  for (const BlockId id : blocks) {
    const Block& block = function.blocks[id];
    for (const ValueId value : block.instructions) {
      if (!effects_of(function, function.values[value]).is_removable()) mark(value);
    }
    for (const ValueId operand : block.terminator.operands) mark(operand);
    for (const Edge& edge : block.terminator.edges) {
      const std::vector<ValueId>& parameters = function.blocks[edge.target].parameters;
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        if (edge.arguments[i] == parameters[i]) continue;
        passed.emplace_back(index_of(parameters[i]), index_of(edge.arguments[i]));
      }
    }
  }
  const Digraph arguments(function.values.size(), passed);
  while (!pending.empty()) {
    const ValueId value = pending.back();
    pending.pop_back();
    for (const ValueId operand : function.operands(value)) mark(operand);
    for (const std::uint32_t argument : arguments.successors(index_of(value))) {
      mark(id_at<ValueId>(argument));
    }
  }
  return is_live;
}

}  // namespace

bool remove_dead_code(Function& function, const Context& /*context*/) {
  const std::vector<BlockId> blocks = flow::reachable_blocks(function);
  const IdVector<ValueId, bool> is_live = live_values(function, blocks);
  bool changed = false;
  const auto is_dead = [&](ValueId value) {
    changed |= !is_live[value];
    return !is_live[value];
  };
  for (const BlockId block : blocks) std::erase_if(function.blocks[block].instructions, is_dead);
  drop_parameters(function, blocks, is_dead);
  return changed;
}

}  // namespace stagecraft::optimizer
