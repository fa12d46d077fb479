#include "core/analysis.h"

namespace stagecraft {

Digraph block_graph(const Function& function) {
  std::vector<Digraph::Edge> edges;
  for (const BlockId id : function.blocks.ids()) {
    for (const BlockId target : function.blocks[id].terminator.targets) {
      edges.emplace_back(index_of(id), index_of(target));
    }
  }
  return {function.blocks.size(), edges};
}

IdVector<LocalId, std::uint32_t> count_uses(const Function& function) {
  IdVector<LocalId, std::uint32_t> uses(function.locals.size(), 0);
  for (const Block& block : function.blocks) {
    for_each_read(block, [&](const Operand& operand) {
      if (operand.is_local()) ++uses[operand.local_id()];
    });
  }
  return uses;
}

std::vector<BlockId> blocks_in_order(const Function& function) {
  std::vector<BlockId> order;
  for (const std::uint32_t node : reverse_postorder(block_graph(function)))
    order.push_back(BlockId{node});
  return order;
}

Digraph call_graph(const Program& program) {
  std::vector<Digraph::Edge> edges;
  for (const FunctionId id : program.functions.ids()) {
    for_each_callee(program.functions[id],
                    [&](std::uint32_t callee) { edges.emplace_back(index_of(id), callee); });
  }
  return {program.functions.size(), edges};
}

IdVector<BlockId, std::vector<LocalId>> live_in(const Function& function) {
  std::vector<std::uint32_t> homes(function.locals.size(), kNoNode);
  std::vector<Digraph::Edge> reads;
  for (const BlockId id : function.blocks.ids()) {
    const Block& block = function.blocks[id];
    for_each_binder(block, [&](LocalId local) { homes[index_of(local)] = index_of(id); });
    for_each_read(block, [&](const Operand& operand) {
      if (operand.is_local()) reads.emplace_back(index_of(operand.local_id()), index_of(id));
    });
  }
  IdVector<BlockId, std::vector<LocalId>> live(function.blocks.size());
  for_each_live_range(block_graph(function), homes, reads, [&](std::uint32_t local, auto blocks) {
    for (const std::uint32_t at : blocks) live[id_at<BlockId>(at)].push_back(id_at<LocalId>(local));
    return true;
  });
  return live;
}

std::vector<TypeId> parameter_types(const Function& function) {
  std::vector<TypeId> types;
  for (const LocalId parameter : function.parameters())
    types.push_back(function.locals[parameter].type);
  return types;
}

Place place_in_function(const Program& program, FunctionId function, OriginId origin) {
  Place place =
      program.debug.place(origin == OriginId{} ? program.functions[function].origin : origin);
  if (place.line == 0 && place.description.empty())
    place.description = "function " + function_name(program, function);
  return place;
}

}  // namespace stagecraft
