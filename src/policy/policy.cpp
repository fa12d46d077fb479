#include "policy/policy.h"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>

#include "core/codec.h"
#include "core/features.h"

namespace stagecraft {
namespace {

std::string lower_case(std::string_view text) {
  return boost::to_lower_copy(std::string(text), std::locale::classic());
}

Digest exact_policy_hash(const Policy& policy) {
  Writer writer(policy_domain(policy, "core-n0:polyvariant-policy"));
  writer.version(policy.version);
  writer.blob(Writer(policy_domain(policy, "core-n0:polyvariant-version-key")).bytes());
  for (const BudgetField& field : policy.budget_fields) {
    // The format puts the helper depth among the caps, though it is no budget field.
    if (field.counter == Counter::ResidualNodes) writer.u64(policy.rules.helper_depth);
    writer.u64(policy.caps[field.counter]);
  }
  for (const std::string_view capability : policy.capabilities) writer.str(capability);
  return writer.digest();
}

Digest widening_policy_hash(const Policy& policy) {
  Writer writer(policy_domain(policy, "core:policy"));
  writer.version(policy.version).u8(static_cast<std::uint8_t>(policy.admits.profile));
  writer.hash(semantics_hash());
  for (const BudgetField& field : policy.budget_fields) writer.u64(policy.caps[field.counter]);
  for (const AllowanceField& field : std::span(kAllowanceFields).first(policy.hashed_allowances)) {
    if (policy.hashes_names) writer.str(field.name);
    writer.u64(policy.allowances.*field.member);
  }
  if (policy.hashes_names) {
    writer.count(policy.admits.features.size());
    for (const Feature feature : policy.admits.features) writer.str(feature_name(feature));
  }
  writer.count(policy.capabilities.size());
  for (const std::string_view capability : policy.capabilities) writer.str(capability);
  return writer.digest();
}

}  // namespace

std::string policy_flag_name(const Policy& policy) { return lower_case(policy.name); }

std::string policy_domain(const Policy& policy, std::string_view before, std::string_view after) {
  return fmt::format("{}:{}:{}{}:v1", policy.strategy == Strategy::Exact ? "NAUX" : "STAGECRAFT",
                     before, policy_flag_name(policy), after);
}

const Policy& policy_named(std::string_view name) {
  for (const Policy& policy : policies()) {
    if (policy_flag_name(policy) == lower_case(name)) return policy;
  }
  refuse("UnknownPolicy", fmt::format("there is no policy named '{}'", name), {},
         fmt::format("use one of {} to {}", policy_flag_name(policies().front()),
                     policy_flag_name(policies().back())));
}

Digest policy_hash(const Policy& policy) {
  return policy.strategy == Strategy::Exact ? exact_policy_hash(policy)
                                            : widening_policy_hash(policy);
}

}  // namespace stagecraft
