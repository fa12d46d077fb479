// A derivation under the names that the command line, the public interface and vectors use.
#pragma once

#include <string>
#include <vector>

#include "artifacts/json.h"
#include "driver/pipeline.h"

namespace stagecraft {

/// Under the names of the policy's budget fields.
std::vector<BudgetValue> named_counters(const Policy& policy, const Counters& counters);
/// The policy's own fields, then those of B0 and R0-A if it reads them.
std::vector<BudgetValue> named_budgets(const Policy& policy, Budgets budgets);
Json counters_json(const std::vector<BudgetValue>& counters);
/// Whether the policy fixes the counter's value for ever. From R1-S4 on, effort may fall.
bool is_locked(const Policy& policy, Counter counter);

/// The hashes, usage and sizes, under the keys that `--json` and vectors use.
Json describe_derivation(const Derivation& derivation);

/// One line of `--explain`, without its end.
std::string remark_text(const Remark& remark);
std::string_view remark_kind(const Remark& remark);

std::string version_text(Version version);

}  // namespace stagecraft
