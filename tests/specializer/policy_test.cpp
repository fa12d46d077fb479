#include <gtest/gtest.h>

#include <set>

#include "core/codec.h"
#include "corevm/interpreter.h"
#include "policy/admission.h"
#include "policy/budgets.h"
#include "policy/identity.h"

namespace stagecraft {
namespace {

/// What a record holds beyond what its hash covers.
std::string unhashed_part(const Policy& policy) {
  const Admits& admits = policy.admits;
  const ExactRules& rules = policy.rules;
  Writer writer;
  for (const bool flag :
       {admits.aggregates, admits.arrays, admits.whole_profile, admits.profile == Profile::Wide,
        rules.shares_aliases, rules.keeps_static_open, rules.counts_steps_only}) {
    writer.boolean(flag);
  }
  writer.u32(admits.recursive_components.value_or(0))
      .u8(static_cast<std::uint8_t>(rules.unfolding));
  for (const BudgetField& field : policy.budget_fields) {
    writer.str(field.name).str(field.refusal).u64(policy.defaults.r1[field.counter]);
  }
  for (const auto& field : kB0Fields) writer.u64(policy.defaults.b0.*field.member);
  for (const auto& field : kR0Fields) writer.u64(policy.defaults.r0a.*field.member);
  return to_hex(writer.digest()).substr(0, 16);
}

// Append a line for a new policy. Never change one: bundles everywhere depend on these.
TEST(Policies, ReleasedRecordsAreNeverEditedRemovedOrReordered) {
  const std::vector<std::string> released{
      "R1-S1 21658612344c5d3502c3b74769131bb90c9f1f1e6c1599503afd142e536c19d1 e351b426732272bc",
      "R1-S2 034ef346e4b036b8860e196fdb065c3b99ae024809d497a97ebccc66eb5c55f1 212f92e9b520439c",
      "R1-S3 3ec434c5443ce2daa846470b5c505566ab17c98b61f78e2552efb39239413d53 0c71d13305c6c99a",
      "R1-S4 4e8df68e60abef8138e66a11505e23c33e65d1abadeb7cdd4f15a0eebc5f521c a73ffdbe828b8f53",
      "R1-S5 f76dbdc4ff98bb33b65180cd1e4a3b51d668c0005fa5d8b95d8d075cff08f4ad 25263d863811f06d",
  };
  std::vector<std::string> found;
  for (const Policy& policy : policies().first(released.size())) {
    found.push_back(std::string(policy.name) + " " + to_hex(policy_hash(policy)) + " " +
                    unhashed_part(policy));
  }
  EXPECT_EQ(found, released);
}

TEST(Policies, TheLatestHashesEveryAllowanceAndFeature) {
  const Policy& latest = policies().back();
  for (const AllowanceField& field : kAllowanceFields) {
    Policy other = latest;
    ++(other.allowances.*field.member);
    EXPECT_NE(policy_hash(other), policy_hash(latest)) << field.name;
  }
  Policy other = latest;
  other.admits.features.pop_back();
  EXPECT_NE(policy_hash(other), policy_hash(latest));
}

TEST(Policies, AreFoundByNameAndHaveDefaultsInRange) {
  for (const Policy& policy : policies()) {
    EXPECT_EQ(&policy_named(policy.name), &policy);
    EXPECT_NO_THROW(check_budgets(policy, policy.defaults));
  }
  EXPECT_EQ(policy_named("r1-s4").name, "R1-S4");
  EXPECT_THROW(policy_named("r1-s0"), Refusal);
}

TEST(Policies, AWideningRequestHashCoversEachInput) {
  const Unit unit = corevm::build_interpreter({corevm::VmType::I64});
  const Digest artifact = artifact_hash(unit.program);
  const Policy& policy = policy_named("r1-s4");
  std::vector<Request> requests(5, {{std::nullopt, Value::i64(1)}, unit.pins, policy.defaults});
  requests[1].slots[1] = Value::i64(2);
  requests[2].slots[1].reset();
  requests[3].pins.pop_back();
  --requests[4].budgets.r1[Counter::ResidualBytes];
  std::set<Digest> hashes{
      widening_request_hash(policy_named("r1-s5"), unit.program, artifact, requests[0]),
      widening_request_hash(policy, unit.program, {}, requests[0])};
  for (const Request& request : requests)
    hashes.insert(widening_request_hash(policy, unit.program, artifact, request));
  EXPECT_EQ(hashes.size(), 7U);
}

TEST(Policies, PinsAreDistinctParameters) {
  const Unit unit = corevm::build_interpreter({});
  const Pin pin = unit.pins.front();
  const auto check = [&](std::vector<Pin> pins) {
    check_request(unit.program, {{std::nullopt}, std::move(pins)});
  };
  EXPECT_NO_THROW(check(unit.pins));
  EXPECT_THROW(check({pin, pin}), Refusal);
  EXPECT_THROW(check({{pin.function, LocalId{9}}}), Refusal);
  EXPECT_THROW(check({{FunctionId{99}, pin.parameter}}), Refusal);
}

}  // namespace
}  // namespace stagecraft
