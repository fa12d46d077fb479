#include "specializer/widening/meter.h"

#include <fmt/format.h>

#include "policy/budgets.h"

namespace stagecraft::widening {

Diagnostic Meter::excess(Counter counter) const {
  const BudgetField& field =
      *std::ranges::find(policy_.budget_fields, counter, &BudgetField::counter);
  return {std::string(field.refusal),
          fmt::format("the budget {}={} of {} ran out", field.name, budget_[counter], policy_.name),
          {},
          advice_on_raising(field.name, budget_[counter], policy_.caps[counter])};
}

bool Meter::pass_checkpoint(Counter counter) {
  if (usage_[counter] > budget_[counter]) return false;
  checkpoints_[counter] = std::min(budget_[counter], usage_[counter] + kProgressInterval);
  if (options_.progress) options_.progress(usage_);
  return true;
}

}  // namespace stagecraft::widening
