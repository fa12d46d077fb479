// Moves out of each innermost loop the computations and checks that are the same on every trip.
#include <algorithm>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// What may move from the start of a loop's header to before the loop, given what stays behind.
class HeaderStart {
 public:
  bool admits(const Function& function, const Instruction& instruction) const {
    if (instruction.kind == Kind::Check) {
      return errors_may_pass_ && error_.value_or(instruction.index) == instruction.index;
    }
    return errors_may_pass_ && !error_ && !instruction.is_call_output() &&
           effects_of(function, instruction).is_pure();
  }

  void leave(const Function& function, const Context& context, const Instruction& instruction) {
    if (instruction.kind == Kind::Check) {
      errors_may_pass_ = admits(function, instruction);
      error_ = instruction.index;
    } else {
      errors_may_pass_ &= context.error_may_pass(function, instruction);
    }
  }

 private:
  bool errors_may_pass_ = true;
  std::optional<std::uint32_t> error_;  ///< Of the checks that stay.
};

bool hoist_from(Function& function, const Context& context, const Cfg& cfg, const Loop& loop,
                IdVector<ValueId, BlockId>& homes) {
  const BlockId preheader = preheader_of(cfg, loop);
  std::size_t hoisted = 0;
  HeaderStart start;
  for (const BlockId block : cfg.blocks_of(loop)) {
    hoisted += std::erase_if(function.blocks[block].instructions, [&](ValueId value) {
      const Instruction& instruction = function.values[value];
      const auto operands = function.operands(value);
      const bool may_move = effects_of(function, instruction).is_speculable() ||
                            (block == loop.header && start.admits(function, instruction));
      if (may_move && std::none_of(operands.begin(), operands.end(), [&](ValueId operand) {
            return cfg.holds(loop, homes[operand]);
          })) {
        function.blocks[preheader].instructions.push_back(value);
        homes[value] = preheader;
        return true;
      }
      start.leave(function, context, instruction);
      return false;
    });
  }
  return hoisted != 0;
}

}  // namespace

bool hoist_invariants(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg_with_preheaders(function);
  IdVector<ValueId, BlockId> homes = defining_blocks(function, cfg);
  bool changed = false;
  for (const Loop& loop : cfg.loops()) {
    if (loop.height == 1) changed |= hoist_from(function, context, cfg, loop, homes);
  }
  return changed;
}

}  // namespace stagecraft::optimizer
