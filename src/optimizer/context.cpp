#include <algorithm>

#include "optimizer/passes.h"

namespace stagecraft::optimizer {

bool Context::dies_with_error(std::uint32_t alias_class) const {
  const std::vector<std::uint32_t>& hidden = module.hidden_classes;
  return !errors_are_caught && std::find(hidden.begin(), hidden.end(), alias_class) != hidden.end();
}

bool Context::error_may_pass(const Function& function, const Instruction& instruction) const {
  if (instruction.kind == Kind::Store) return dies_with_error(instruction.index);
  return effects_of(function, instruction).is_removable();
}

}  // namespace stagecraft::optimizer
