#pragma once

#include <algorithm>
#include <vector>

#include "core/graph.h"
#include "core/program.h"

namespace stagecraft {

/// Visits the block's parameters, then the results of its instructions.
template <class AnyBlock>
void for_each_binder(AnyBlock& block, const auto& visit) {
  for (auto& parameter : block.parameters) visit(parameter);
  for (auto& instruction : block.instructions) visit(instruction.result);
}

/// Visits the operands of the block's instructions, then those of its terminator.
template <class AnyBlock>
void for_each_read(AnyBlock& block, const auto& visit) {
  for (auto& instruction : block.instructions) std::ranges::for_each(instruction.operands, visit);
  std::ranges::for_each(block.terminator.operands, visit);
}

/// Visits the `index` of each Call and TailCall.
template <class AnyFunction>
void for_each_callee(AnyFunction& function, const auto& visit) {
  for (auto& block : function.blocks) {
    for (auto& instruction : block.instructions) {
      if (instruction.op == Op::Call) visit(instruction.index);
    }
    if (block.terminator.kind == Exit::TailCall) visit(block.terminator.index);
  }
}

/// The reachable blocks in reverse postorder, in which a local is bound before it is read.
std::vector<BlockId> blocks_in_order(const Function& function);

Digraph block_graph(const Function& function);
Digraph call_graph(const Program& program);

IdVector<LocalId, std::uint32_t> count_uses(const Function& function);

/// For each block, the locals of other blocks that it or a successor reads, increasing. A block's
/// own parameters are not among them.
IdVector<BlockId, std::vector<LocalId>> live_in(const Function& function);

/// Whether it makes or changes an array whose elements hold arrays.
inline bool stores_arrays(const Program& program, const Function& function,
                          const Instruction& instruction) {
  if (instruction.op == Op::ArrayNew)
    return program.types.is_nested(function.locals[instruction.result].type);
  return has_trait(instruction.op, OpTrait::Writes) &&
         program.types.is_nested(type_of(program, function, instruction.operands[0]));
}

std::vector<TypeId> parameter_types(const Function& function);

/// The source line of `origin` or else of the function, and failing those the function's name.
Place place_in_function(const Program& program, FunctionId function, OriginId origin = {});

}  // namespace stagecraft
