#include "specializer/widening/linked/steering.h"

#include <algorithm>

namespace stagecraft::widening {

IdVector<LocalId, Steering> find_steering(const Function& function) {
  IdVector<LocalId, Steering> levels(function.locals.size(), Steering::None);
  bool changed = true;
  const auto raise = [&](const Operand& operand, Steering level) {
    if (!operand.is_local() || levels[operand.local_id()] >= level) return;
    levels[operand.local_id()] = level;
    changed = true;
  };
  const auto of_operands = [&](const Instruction& instruction) {
    const Steering level = levels[instruction.result];
    if (instruction.op == Op::Call || instruction.op == Op::Foreign) return Steering::Branch;
    if (instruction.op != Op::Peek) return level;
    return level == Steering::Switch ? Steering::Table : std::min(level, Steering::Branch);
  };
  while (std::exchange(changed, false)) {
    for (auto block = function.blocks.rbegin(); block != function.blocks.rend(); ++block) {
      const Terminator& exit = block->terminator;
      for (std::size_t at = 0; at < exit.operands.size(); ++at) {
        Steering level = exit.kind == Exit::Switch ? Steering::Switch : Steering::Branch;
        if (exit.kind == Exit::Jump)
          level = levels[function.blocks[exit.targets[0]].parameters[at]];
        // The pc selects the opcode too, and what flows into it is no opcode.
        raise(exit.operands[at], level == Steering::Table ? Steering::Branch : level);
      }
      for (auto each = block->instructions.rbegin(); each != block->instructions.rend(); ++each) {
        for (const Operand& operand : each->operands) raise(operand, of_operands(*each));
      }
    }
  }
  return levels;
}

}  // namespace stagecraft::widening
