#include "flow/analysis.h"

#include <algorithm>

namespace stagecraft::flow {

Digraph block_graph(const Function& function) {
  std::vector<Digraph::Edge> edges;
  edges.reserve(2 * function.blocks.size());
  for (const BlockId block : function.blocks.ids()) {
    for (const Edge& edge : function.blocks[block].terminator.edges) {
      edges.emplace_back(index_of(block), index_of(edge.target));
    }
  }
  return {function.blocks.size(), edges};
}

bool may_call(const Function& function) {
  return std::ranges::find(function.values, Kind::Call, &Instruction::kind) !=
         function.values.end();
}

Digraph call_graph(const Module& module) {
  std::vector<Digraph::Edge> edges;
  for (const FunctionId id : module.functions.ids()) {
    const Function& function = module.functions[id];
    if (!may_call(function)) continue;
    for (const BlockId block : reachable_blocks(function)) {
      for (const ValueId value : function.blocks[block].instructions) {
        const Instruction& instruction = function.values[value];
        if (instruction.kind == Kind::Call) edges.emplace_back(index_of(id), instruction.index);
      }
    }
  }
  return {module.functions.size(), edges};
}

// The order is that of `reverse_postorder`. Nearly every pass asks for it, so no graph is built.
std::vector<BlockId> reachable_blocks(const Function& function) {
  std::vector<BlockId> blocks;
  if (function.blocks.empty()) return blocks;
  IdVector<BlockId, std::uint8_t> is_seen(function.blocks.size());
  std::vector<std::pair<BlockId, std::size_t>> path;
  blocks.reserve(function.blocks.size());
  path.reserve(function.blocks.size());
  const auto enter = [&](BlockId block) {
    if (std::exchange(is_seen[block], 1) == 0)
      path.emplace_back(block, function.blocks[block].terminator.edges.size());
  };
  for (enter(kEntry); !path.empty();) {
    auto& [block, remaining] = path.back();
    if (remaining != 0) {
      enter(function.blocks[block].terminator.edges[--remaining].target);
    } else {
      blocks.push_back(block);
      path.pop_back();
    }
  }
  std::ranges::reverse(blocks);
  return blocks;
}

std::vector<std::uint32_t> entry_nodes(const Module& module) {
  std::vector<std::uint32_t> nodes;
  for (const Export& exported : module.exports) {
    if (exported.is_entry()) nodes.push_back(index_of(exported.function));
  }
  return nodes;
}

std::vector<FunctionId> reachable_functions(const Module& module) {
  std::vector<std::uint32_t> roots;
  for (const Export& exported : module.exports) roots.push_back(index_of(exported.function));
  std::vector<FunctionId> functions;
  for (const std::uint32_t node : reverse_postorder(call_graph(module), roots))
    functions.push_back(id_at<FunctionId>(node));
  std::ranges::sort(functions);
  return functions;
}

}  // namespace stagecraft::flow
