// The Naux project's vectors, where the shared folder is present.
#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>

#include "core/codec.h"
#include "corevm/image.h"
#include "corevm/package.h"
#include "policy/budgets.h"
#include "policy/identity.h"
#include "support/files.h"

namespace stagecraft {
namespace {

using nlohmann::json;

Bytes hex_field(const json& text) { return *bytes_from_hex(text.get<std::string>()); }
Digest digest_field(const json& text) { return *digest_from_hex(text.get<std::string>()); }

void set_fields(const Policy& policy, Budgets& budgets, const std::string& prefix,
                const json& fields) {
  for (const auto& field : fields.items()) {
    set_budget_field(policy, budgets, prefix + field.key(), field.value().get<std::uint64_t>());
  }
}

void set_budgets(const Policy& policy, Budgets& budgets, const json& groups) {
  for (const std::string group : {"b0", "r0a", "r1"}) {
    if (groups.contains(group))
      set_fields(policy, budgets, group == "r1" ? "" : group + ".", groups[group]);
  }
}

std::vector<std::optional<Value>> read_slots(const Program& source, const json& slots) {
  const Function& entry = source.functions[source.entry];
  std::vector<std::optional<Value>> values(slots.size());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (!slots[i].contains("value_hex")) continue;
    values[i] = decode_value(hex_field(slots[i]["value_hex"]), source.types,
                             entry.locals[entry.parameters()[i]].type);
  }
  return values;
}

/// In the vectors' own terms.
json observe(const Program& source, const Policy& policy, const Request& request) {
  json seen{{"policy_hash", to_hex(policy_hash(policy))}};
  try {
    const Specialization result = specialize_program(source, policy, request);
    seen["request_hash"] = to_hex(result.identity.request);
    seen["residual_hash"] = to_hex(result.residual_hash);
    seen["residual_hex"] = to_hex(result.residual_bytes);
    seen["residual_nodes"] = result.usage[Counter::ResidualNodes];
    seen["residual_bytes"] = result.usage[Counter::ResidualBytes];
    seen["residual_functions"] = result.residual.functions.size();
    seen["residual_entry"] = index_of(result.residual.entry);
    for (const BudgetField& field : policy.budget_fields)
      seen["usage"][field.name] = result.usage[field.counter];
  } catch (const Refusal& refusal) {
    seen["refusal"] = refusal.code();
  }
  return seen;
}

void expect_fields(const json& expected, const json& seen) {
  for (const auto& field : expected.items()) {
    ASSERT_TRUE(seen.contains(field.key())) << field.key() << " is not in " << seen;
    if (field.value().contains("value")) {
      EXPECT_EQ(seen[field.key()], field.value()["value"]) << field.key();
    } else {
      expect_fields(field.value(), seen[field.key()]);
    }
  }
}

TEST(SharedVectors, SpecializerCasesAndTheirBudgetBoundaries) {
  const std::optional<std::string> text = testing::read_shared("vectors/specializer.json");
  if (!text) GTEST_SKIP() << "no shared folder";
  const json file = json::parse(*text);
  for (const json& vector : file["vectors"]) {
    SCOPED_TRACE(vector["name"].dump());
    const Policy& policy = policy_named(vector["policy"].get<std::string>());
    const Program source = decode_program(hex_field(vector["source_hex"]));
    Request request{read_slots(source, vector["slots"])};
    set_budgets(policy, request.budgets, vector["budgets"]);
    const json seen = observe(source, policy, request);
    expect_fields(vector["expected"], seen);
    for (const json& budget_case : vector.value("budget_cases", json::array())) {
      Request tightened = request;
      set_budgets(policy, tightened.budgets, budget_case);
      json again = observe(source, policy, tightened);
      const bool same = seen.contains("usage") && again["usage"] == seen["usage"] &&
                        again["residual_hex"] == seen["residual_hex"];
      EXPECT_EQ(same ? json("same result") : again["refusal"], budget_case["outcome"]["value"])
          << budget_case;
    }
  }
}

/// Derives each link of the hash chain from the inputs that its vector names.
class IdentityVectors {
 public:
  explicit IdentityVectors(const json& vectors) {
    for (const json& vector : vectors) by_name_[vector["name"]] = vector;
  }

  /// Nothing for the kinds that belong to Core's codec.
  std::optional<Digest> derive(const json& vector) const {
    const std::string kind = vector["kind"];
    const json& inputs = vector["inputs"];
    if (kind == "b0-policy") return b0_policy_hash();
    if (kind == "r0-policy") return r0_policy_hash();
    if (kind == "r1-policy") return policy_hash(stage(inputs));
    if (kind == "b0-request") return chain(inputs, nullptr).b0_request;
    if (kind == "b0-certificate")
      return chain(inputs_of(inputs["b0_request"]), nullptr).b0_certificate;
    if (kind == "r0a-request") return chain(b0_inputs(inputs), &inputs).r0a_request;
    if (kind.starts_with("r1-request")) return r1_request(inputs);
    if (kind == "binding") return binding(inputs);
    if (kind == "vm-program")
      return program_hash(corevm::decode_bytecode(hex_field(vector["preimage_hex"])));
    if (kind.starts_with("vm-")) return image(kind, inputs);
    return std::nullopt;
  }

 private:
  const json& inputs_of(const json& name) const { return by_name_.at(name)["inputs"]; }
  Bytes bytes_of(const json& name) const { return hex_field(by_name_.at(name)["preimage_hex"]); }
  const json& b0_inputs(const json& r0a) const {
    return inputs_of(inputs_of(r0a["b0_certificate"])["b0_request"]);
  }
  static const Policy& stage(const json& inputs) {
    return policy_named("R1-" + inputs["stage"].get<std::string>());
  }

  UpstreamChain chain(const json& b0, const json* r0a) const {
    const Policy& policy = policy_named("r1-s3");
    const Program source = decode_program(bytes_of(b0["program"]));
    Request request{.budgets = policy.defaults};
    set_fields(policy, request.budgets, "b0.", b0["budget"]);
    // B0 reads only which slots are static.
    for (const json& time : b0["manifest"])
      request.slots.push_back(time == "static" ? std::optional(Value()) : std::nullopt);
    if (r0a != nullptr) {
      request.slots = read_slots(source, (*r0a)["slots"]);
      set_fields(policy, request.budgets, "r0a.", (*r0a)["budget"]);
    }
    return derive_upstream(source, artifact_hash(source), request);
  }

  Digest r1_request(const json& inputs) const {
    const Policy& policy = stage(inputs);
    Budgets budgets;
    set_fields(policy, budgets, "", inputs["budget"]);
    if (inputs.contains("artifact_hash")) {
      return exact_request_hash(policy, digest_field(inputs["artifact_hash"]),
                                digest_field(inputs["r0a_request_hash"]), inputs["entry"],
                                budgets.r1);
    }
    const Program source =
        decode_program(bytes_of(b0_inputs(inputs_of(inputs["r0a_request"]))["program"]));
    return exact_request_hash(policy, artifact_hash(source),
                              sha256(bytes_of(inputs["r0a_request"])),
                              source.functions[source.entry].wire_id, budgets.r1);
  }

  static Digest binding(const json& inputs) {
    const auto hash = [&](const std::string& name) { return digest_field(inputs[name + "_hash"]); };
    return corevm::binding_hash(policy_named("r1-s3"), {{1, 0, 0},
                                                        hash("vm_program"),
                                                        hash("image"),
                                                        hash("semantics"),
                                                        {hash("artifact"), hash("s3_policy"),
                                                         hash("s3_request"), hash("r0a_request")},
                                                        hash("residual")});
  }

  Digest image(const std::string& kind, const json& inputs) const {
    const corevm::Bytecode bytecode = corevm::decode_bytecode(bytes_of(inputs["vm_program"]));
    if (kind == "vm-image") return sha256(encode_image(bytecode));
    TypeTable types;
    const Value compact = make_compact_image(types, bytecode);
    return sha256(encode_value(types, compact));
  }

  std::map<std::string, json> by_name_;
};

TEST(SharedVectors, HashChain) {
  const std::optional<std::string> text = testing::read_shared("vectors/identities.json");
  if (!text) GTEST_SKIP() << "no shared folder";
  const json vectors = json::parse(*text)["vectors"];
  const IdentityVectors identities(vectors);
  int derived = 0;
  for (const json& vector : vectors) {
    const std::optional<Digest> hash = identities.derive(vector);
    if (!hash) continue;
    EXPECT_EQ(to_hex(*hash), vector["sha256"].get<std::string>()) << vector["name"];
    ++derived;
  }
  EXPECT_GE(derived, 30);
}

}  // namespace
}  // namespace stagecraft
