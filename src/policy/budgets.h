#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "policy/policy.h"

namespace stagecraft {

/// A field of the B0 or the R0-A budget.
template <class Budget>
struct UpstreamField {
  std::string_view name;  ///< Without the "b0." or "r0a." that it has in `--budget`.
  std::uint64_t Budget::* member;
  std::uint64_t cap;
};

inline constexpr std::array<UpstreamField<B0Budget>, 3> kB0Fields{{
    {"nodes", &B0Budget::nodes, 1'000'000},
    {"call_edges", &B0Budget::call_edges, 1'000'000},
    {"rounds", &B0Budget::rounds, 65'536},
}};

inline constexpr std::array<UpstreamField<R0Budget>, 5> kR0Fields{{
    {"static_value_nodes", &R0Budget::static_value_nodes, 1'000'000},
    {"static_array_elements", &R0Budget::static_array_elements, 16'777'216},
    {"steps", &R0Budget::steps, 100'000'000},
    {"residual_nodes", &R0Budget::residual_nodes, 1'000'000},
    {"residual_bytes", &R0Budget::residual_bytes, 1'073'741'824},
}};

struct FieldOfBudgets {
  std::string name;
  std::uint64_t* value;
  std::uint64_t cap;
};

/// Every field that the policy reads: its own, then those of B0 and R0-A.
std::vector<FieldOfBudgets> fields_of(const Policy& policy, Budgets& budgets);

/// Sets one of the policy's own fields, "b0.NAME" or "r0a.NAME". Refuses with UnknownBudgetField if
/// the policy reads no such field. The value is left for `check_budgets`.
void set_budget_field(const Policy& policy, Budgets& budgets, std::string_view field,
                      std::uint64_t value);

/// Refuses with ZeroBudget or BudgetHardCapExceeded at the first field that is out of range.
void check_budgets(const Policy& policy, const Budgets& budgets);

/// Tells how to raise `field` from `limit`, or that it stands at its cap.
std::string advice_on_raising(std::string_view field, std::uint64_t limit, std::uint64_t cap);

}  // namespace stagecraft
