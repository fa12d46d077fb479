#include "specializer/widening/meter.h"

#include <fmt/format.h>

#include "policy/budgets.h"

namespace stagecraft::widening {

void Meter::pass_checkpoint(Counter counter) {
  if (usage_[counter] > budget_[counter]) {
    const BudgetField& field =
        *std::ranges::find(policy_.budget_fields, counter, &BudgetField::counter);
    refuse(
        std::string(field.refusal),
        fmt::format("the budget {}={} of {} ran out", field.name, budget_[counter], policy_.name),
        {}, advice_on_raising(field.name, budget_[counter], policy_.caps[counter]));
  }
  checkpoints_[counter] = std::min(budget_[counter], usage_[counter] + kProgressInterval);
  if (options_.progress) options_.progress(usage_);
}

}  // namespace stagecraft::widening
