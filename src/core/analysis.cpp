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
  const auto count = [&](const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
      if (operand.is_local()) ++uses[operand.local_id()];
    }
  };
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) count(instruction.operands);
    count(block.terminator.operands);
  }
  return uses;
}

Digraph call_graph(const Program& program) {
  std::vector<Digraph::Edge> edges;
  for (const FunctionId id : program.functions.ids()) {
    for (const Block& block : program.functions[id].blocks) {
      for (const Instruction& instruction : block.instructions) {
        if (instruction.op == Op::Call) edges.emplace_back(index_of(id), instruction.index);
      }
      if (block.terminator.kind == Exit::TailCall) {
        edges.emplace_back(index_of(id), block.terminator.index);
      }
    }
  }
  return {program.functions.size(), edges};
}

IdVector<BlockId, std::vector<LocalId>> live_in(const Function& function) {
  std::vector<std::uint32_t> homes(function.locals.size(), kNoNode);
  std::vector<Digraph::Edge> reads;
  for (const BlockId id : function.blocks.ids()) {
    const auto note = [&](const std::vector<Operand>& operands) {
      for (const Operand& operand : operands) {
        if (operand.is_local()) reads.emplace_back(index_of(operand.local_id()), index_of(id));
      }
    };
    const Block& block = function.blocks[id];
    for (const LocalId parameter : block.parameters) homes[index_of(parameter)] = index_of(id);
    for (const Instruction& instruction : block.instructions) {
      homes[index_of(instruction.result)] = index_of(id);
      note(instruction.operands);
    }
    note(block.terminator.operands);
  }
  IdVector<BlockId, std::vector<LocalId>> live(function.blocks.size());
  for_each_live_range(block_graph(function), homes, reads, [&](std::uint32_t local, auto blocks) {
    for (const std::uint32_t at : blocks) live[id_at<BlockId>(at)].push_back(id_at<LocalId>(local));
    return true;
  });
  return live;
}

}  // namespace stagecraft
