#include <algorithm>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {

const Cfg& Context::cfg(const Function& function) const {
  if (kept_cfg && kept_cfg->describes(function)) return *kept_cfg;
  return kept_cfg.emplace(function);
}

const Cfg& Context::cfg_with_preheaders(Function& function) const {
  add_preheaders(function, cfg(function));
  return cfg(function);
}

RangeAnalysis Context::ranges(Function& function) const {
  const Cfg& current = cfg(function);
  if (!std::exchange(has_solved_ranges, true)) RangeAnalysis::solve(function, current);
  return {function, current};
}

RangeAnalysis& LazyRanges::after(BlockId block) {
  if (!ranges_) ranges_.emplace(context_.ranges(function_));
  const Cfg& cfg = *context_.kept_cfg;
  while (walked_ <= cfg.position(block)) ranges_->walk(cfg.order()[walked_++]);
  return *ranges_;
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
