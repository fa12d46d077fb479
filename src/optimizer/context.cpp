#include <algorithm>

#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {

const Cfg& Context::cfg(const Function& function) const {
  if (kept_cfg && kept_cfg->describes(function)) return *kept_cfg;
  forget_ranges();
  return kept_cfg.emplace(function);
}

const Cfg& Context::cfg_with_preheaders(Function& function) const {
  add_preheaders(function, cfg(function));
  return cfg(function);
}

RangeAnalysis& Context::ranges(const Function& function) const {
  const Cfg& current = cfg(function);
  if (kept_ranges && kept_ranges->knows_every_value()) return *kept_ranges;
  return kept_ranges.emplace(function, current);
}

bool Context::dies_with_error(std::uint32_t alias_class) const {
  const std::vector<std::uint32_t>& hidden = module.hidden_classes;
  return !errors_are_caught && std::find(hidden.begin(), hidden.end(), alias_class) != hidden.end();
}

bool Context::error_may_pass(const Function& function, const Instruction& instruction) const {
  if (instruction.kind == Kind::Store) return dies_with_error(instruction.index);
  return effects_of(function, instruction).is_removable();
}

}  // namespace stagecraft::optimizer
