#include "driver/derivation_report.h"

#include <fmt/core.h>

#include "driver/failure.h"
#include "driver/wasm_input.h"
#include "policy/budgets.h"

namespace stagecraft {

std::vector<BudgetValue> named_counters(const Policy& policy, const Counters& counters) {
  std::vector<BudgetValue> named;
  for (const BudgetField& field : policy.budget_fields) {
    named.push_back({std::string(field.name), counters[field.counter]});
  }
  return named;
}

std::vector<BudgetValue> named_budgets(const Policy& policy, Budgets budgets) {
  std::vector<BudgetValue> named;
  for (const FieldOfBudgets& field : fields_of(policy, budgets))
    named.push_back({field.name, *field.value});
  return named;
}

Json counters_json(const std::vector<BudgetValue>& counters) {
  Json json = Json::object();
  for (const BudgetValue& counter : counters) json.set(counter.field, counter.value);
  return json;
}

bool is_locked(const Policy& policy, Counter counter) {
  return policy.strategy == Strategy::Exact || counter >= Counter::ResidualNodes;
}

Json describe_derivation(const Derivation& derivation) {
  const Policy& policy = *derivation.policy;
  const Specialization& result = derivation.result;
  Json json = Json::object();
  json.set("policy", policy.name).set("policy_hash", result.identity.policy);
  if (const std::optional<corevm::Binding>& binding = derivation.binding) {
    json.set("program_hash", binding->program)
        .set("image_hash", binding->image)
        .set("semantics_hash", binding->semantics)
        .set("construction_version", version_text(binding->construction));
  }
  if (derivation.wasm) {
    json.set("input_hash", sha256(*derivation.wasm->module.bytes))
        .set("functions_specialized", derivation.wasm->preparation.destinations.size());
  }
  json.set("artifact_hash", result.identity.artifact);
  if (result.identity.upstream_request) {
    json.set("upstream_request_hash", *result.identity.upstream_request);
  }
  json.set("request_hash", result.identity.request).set("residual_hash", result.residual_hash);
  if (derivation.binding) json.set("binding_hash", binding_hash(policy, *derivation.binding));
  json.set("usage", counters_json(named_counters(policy, result.usage)))
      .set("residual_functions", result.residual.functions.size())
      .set("residual_nodes", result.usage[Counter::ResidualNodes])
      .set("residual_bytes", result.usage[Counter::ResidualBytes]);
  if (const auto erased = derivation.dispatch_erased()) json.set("dispatch_erased", *erased);
  return json;
}

std::string_view remark_kind(const Remark& remark) {
  constexpr std::array<std::string_view, 3> kKinds{"versions", "widened", "not folded"};
  return kKinds.at(static_cast<std::size_t>(remark.kind));
}

std::string remark_text(const Remark& remark) {
  const std::string where = place_text(remark.place);
  return fmt::format("{}{}{}: {}", printable(where), where.empty() ? "" : ": ", remark_kind(remark),
                     printable(remark.message));
}

std::string version_text(Version version) {
  return fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
}

}  // namespace stagecraft
