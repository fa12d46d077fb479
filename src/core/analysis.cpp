#include "core/analysis.h"

namespace stagecraft {
namespace {

IdVector<LocalId, BlockId> defining_blocks(const Function& function) {
  IdVector<LocalId, BlockId> home(function.locals.size(), kNo<BlockId>);
  for (const BlockId id : function.blocks.ids()) {
    const Block& block = function.blocks[id];
    for (const LocalId parameter : block.parameters) home[parameter] = id;
    for (const Instruction& instruction : block.instructions) home[instruction.result] = id;
  }
  return home;
}

/// An edge from each local to each block, other than its own, that reads it.
Digraph distant_readers(const Function& function, const IdVector<LocalId, BlockId>& home) {
  std::vector<Digraph::Edge> reads;
  for (const BlockId id : function.blocks.ids()) {
    const auto note = [&](const std::vector<Operand>& operands) {
      for (const Operand& operand : operands) {
        if (operand.is_local() && home[operand.local_id()] != id) {
          reads.emplace_back(index_of(operand.local_id()), index_of(id));
        }
      }
    };
    for (const Instruction& instruction : function.blocks[id].instructions)
      note(instruction.operands);
    note(function.blocks[id].terminator.operands);
  }
  return {function.locals.size(), reads};
}

}  // namespace

Digraph block_graph(const Function& function) {
  std::vector<Digraph::Edge> edges;
  for (const BlockId id : function.blocks.ids()) {
    for (const BlockId target : function.blocks[id].terminator.targets) {
      edges.emplace_back(index_of(id), index_of(target));
    }
  }
  return {function.blocks.size(), edges};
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

// Each local is traced back from its readers to its definition. Taking them in order keeps every
// list sorted, and makes its last entry the mark of a visit.
IdVector<BlockId, std::vector<LocalId>> live_in(const Function& function) {
  const IdVector<LocalId, BlockId> home = defining_blocks(function);
  const Digraph readers = distant_readers(function, home);
  const Digraph predecessors = block_graph(function).reversed();
  IdVector<BlockId, std::vector<LocalId>> live(function.blocks.size());
  std::vector<std::uint32_t> pending;
  for (const LocalId local : function.locals.ids()) {
    const auto direct = readers.successors(index_of(local));
    pending.assign(direct.begin(), direct.end());
    while (!pending.empty()) {
      const auto block = id_at<BlockId>(pending.back());
      pending.pop_back();
      if (block == home[local] || (!live[block].empty() && live[block].back() == local)) continue;
      live[block].push_back(local);
      for (const std::uint32_t from : predecessors.successors(index_of(block)))
        pending.push_back(from);
    }
  }
  return live;
}

}  // namespace stagecraft
