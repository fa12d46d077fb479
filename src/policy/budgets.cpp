#include "policy/budgets.h"

#include <fmt/core.h>

#include <boost/algorithm/string/predicate.hpp>
#include <vector>

#include "core/text.h"

namespace stagecraft {
std::vector<FieldOfBudgets> fields_of(const Policy& policy, Budgets& budgets) {
  std::vector<FieldOfBudgets> fields;
  for (const BudgetField& field : policy.budget_fields) {
    fields.push_back(
        {std::string(field.name), &budgets.r1[field.counter], policy.caps[field.counter]});
  }
  if (policy.strategy != Strategy::Exact) return fields;
  for (const auto& field : kB0Fields) {
    fields.push_back({fmt::format("b0.{}", field.name), &(budgets.b0.*field.member), field.cap});
  }
  for (const auto& field : kR0Fields) {
    fields.push_back({fmt::format("r0a.{}", field.name), &(budgets.r0a.*field.member), field.cap});
  }
  return fields;
}

void set_budget_field(const Policy& policy, Budgets& budgets, std::string_view field,
                      std::uint64_t value) {
  const std::vector<FieldOfBudgets> fields = fields_of(policy, budgets);
  for (const FieldOfBudgets& known : fields) {
    if (boost::iequals(known.name, field, std::locale::classic())) {
      *known.value = value;
      return;
    }
  }
  refuse("UnknownBudgetField", fmt::format("{} has no budget field '{}'", policy.name, field), {},
         "its fields are " + comma_list(fields, &FieldOfBudgets::name));
}

void check_budgets(const Policy& policy, const Budgets& budgets) {
  Budgets checked = budgets;
  for (const FieldOfBudgets& field : fields_of(policy, checked)) {
    if (*field.value >= 1 && *field.value <= field.cap) continue;
    refuse(*field.value == 0 ? "ZeroBudget" : "BudgetHardCapExceeded",
           fmt::format("budget {} is {}, which is out of range", field.name, *field.value), {},
           fmt::format("{} takes {} from 1 to {}", policy.name, field.name, field.cap));
  }
}

std::string advice_on_raising(std::string_view field, std::uint64_t limit, std::uint64_t cap) {
  if (limit >= cap) return fmt::format("budget {} is already at its cap", field);
  return fmt::format("raise it with --budget {}=N, up to {}", field, cap);
}

}  // namespace stagecraft
