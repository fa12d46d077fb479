#include "policy/identity.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/codec.h"
#include "hashing/stream.h"
#include "policy/binding_time.h"
#include "policy/budgets.h"

namespace stagecraft {
namespace {

/// Of the B0 and R0 policies, and of the schemas of their requests.
constexpr Version kUpstreamVersion{1, 0, 0};

template <class Budget, std::size_t Size>
Budget caps_of(const std::array<UpstreamField<Budget>, Size>& fields) {
  Budget caps;
  for (const auto& field : fields) caps.*field.member = field.cap;
  return caps;
}

void write_budget(Writer& writer, const B0Budget& budget) {
  writer.u64(budget.nodes).u64(budget.call_edges).u32(static_cast<std::uint32_t>(budget.rounds));
}

void write_budget(Writer& writer, const R0Budget& budget) {
  for (const auto& field : kR0Fields) writer.u64(budget.*field.member);
}

void write_budget(Writer& writer, const Policy& policy, const Counters& budget) {
  for (const BudgetField& field : policy.budget_fields) writer.u64(budget[field.counter]);
}

void write_times(Writer& writer, const std::vector<b0::Time>& times) {
  writer.count(times.size());
  for (const b0::Time time : times) writer.u8(static_cast<std::uint8_t>(time));
}

Writer start_upstream_policy(std::string_view domain) {
  Writer writer(domain);
  writer.str("core-n0").version({0, 1, 0}).version(kUpstreamVersion).u8(0).hash(semantics_hash());
  return writer;
}

Digest finish_upstream_policy(Writer& writer, const std::vector<std::string_view>& capabilities) {
  writer.count(capabilities.size());
  for (const std::string_view capability : capabilities) writer.str(capability);
  return writer.digest();
}

Writer start_upstream_record(std::string_view domain, const Digest& artifact) {
  Writer writer(domain);
  writer.version(kUpstreamVersion).hash(artifact).hash(semantics_hash());
  return writer;
}

Digest b0_request_hash(const Digest& artifact, const std::vector<b0::Time>& manifest,
                       const B0Budget& budget) {
  Writer writer = start_upstream_record("NAUX:core-n0:binding-time-request:b0:v1", artifact);
  writer.version(kUpstreamVersion).hash(b0_policy_hash());
  write_times(writer, manifest);
  write_budget(writer, budget);
  return writer.digest();
}

/// Each judgment spells out its whole path, so they are streamed: together they can take 1 GB.
void stream_judgments(Sha256Stream& stream, const Function& function,
                      const std::vector<b0::Judgment>& judgments) {
  constexpr std::size_t kStepBytes = 5;
  Writer prefix("NAUX:core-n0:binding-time-node:b0:v1");
  prefix.u32(function.wire_id);
  Bytes path;
  for (const auto& [position, kind, verdict] : judgments) {
    if (position.depth > 0) {
      path.resize((position.depth - 1) * kStepBytes);
      const Bytes step =
          Writer().u8(static_cast<std::uint8_t>(position.edge)).u32(position.index).take();
      path.insert(path.end(), step.begin(), step.end());
    }
    stream.update(Writer().count(prefix.bytes().size() + 4 + path.size()).bytes());
    stream.update(prefix.bytes());
    stream.update(Writer().u32(position.depth).bytes());
    stream.update(path);
    stream.update(Bytes{static_cast<std::uint8_t>(kind), static_cast<std::uint8_t>(verdict.time),
                        static_cast<std::uint8_t>(verdict.denied)});
  }
}

void write_summaries(Writer& writer, const Program& source, const b0::Analysis& analysis) {
  writer.count(source.functions.size());
  for (const FunctionId id : source.functions.ids()) {
    const b0::Summary& summary = analysis.summaries[id];
    writer.u32(source.functions[id].wire_id).boolean(summary.reachable);
    write_times(writer, summary.parameters);
    writer.u8(static_cast<std::uint8_t>(summary.control));
    writer.u8(static_cast<std::uint8_t>(summary.result.time)).boolean(summary.result.denied);
  }
}

/// Fills in the links of B0.
UpstreamChain certify(const Program& source, const Digest& artifact, const Request& request) {
  std::vector<b0::Time> manifest;
  for (const auto& slot : request.slots) {
    manifest.push_back(slot ? b0::Time::Static : b0::Time::Dynamic);
  }
  const b0::Analysis analysis = b0::analyze(source, manifest, request.budgets.b0);
  const Digest b0_request = b0_request_hash(artifact, manifest, request.budgets.b0);

  Writer head = start_upstream_record("NAUX:core-n0:binding-time-certificate:b0:v1", artifact);
  head.hash(b0_policy_hash()).hash(b0_request).u32(source.functions[source.entry].wire_id);
  write_times(head, manifest);
  std::size_t judgments = 0;
  for (const auto& of_function : analysis.judgments) judgments += of_function.size();
  head.count(judgments);

  Writer tail;
  write_summaries(tail, source, analysis);
  write_budget(tail, request.budgets.b0);
  write_budget(tail, analysis.usage);

  Sha256Stream stream;
  stream.update(head.bytes());
  for (const FunctionId id : source.functions.ids()) {
    stream_judgments(stream, source.functions[id], analysis.judgments[id]);
  }
  stream.update(tail.bytes());
  return {b0_request, stream.finish()};
}

void charge_static(const UpstreamField<R0Budget>& field, const char* code, std::uint64_t amount,
                   const R0Budget& budget, R0Budget& usage) {
  const std::uint64_t limit = budget.*field.member;
  usage.*field.member += amount;
  if (usage.*field.member <= limit) return;
  const std::string name = fmt::format("r0a.{}", field.name);
  refuse(code, fmt::format("the static values exceed budget {} of {}", name, limit), {},
         advice_on_raising(name, limit, field.cap) + "; --policy r1-s4 has no such budget");
}

void check_static_sizes(const TypeTable& types, const Request& request) {
  std::vector<const Value*> pending;
  for (const auto& slot : request.slots) {
    if (slot) pending.push_back(&*slot);
  }
  const R0Budget& budget = request.budgets.r0a;
  R0Budget usage;
  std::uint64_t elements = 0;
  while (!pending.empty()) {
    const Value& value = *pending.back();
    pending.pop_back();
    charge_static(kR0Fields[0], "StaticValueBudgetExceeded", 1, budget, usage);
    if (types[value.type()].kind == TypeKind::Array) {
      elements += value.length();
    } else if (!is_leaf(value.type())) {
      for (const Value& field : value.fields()) pending.push_back(&field);
    }
  }
  charge_static(kR0Fields[1], "StaticArrayBudgetExceeded", elements, budget, usage);
}

/// P1V0 bytes do not keep the order of a function's locals, so there a pin is named by position.
std::size_t pin_number(const Program& source, const Pin& pin) {
  if (source.profile != Profile::P1V0) return index_of(pin.parameter);
  const std::vector<LocalId>& parameters = source.functions[pin.function].parameters();
  return std::ranges::find(parameters, pin.parameter) - parameters.begin();
}

}  // namespace

Digest b0_policy_hash() {
  Writer writer = start_upstream_policy("NAUX:core-n0:binding-time-policy:b0:v1");
  write_budget(writer, caps_of(kB0Fields));
  return finish_upstream_policy(
      writer,
      {"two-point-static-dynamic-lattice-v1", "conservative-dynamic-control-v1",
       "fixed-p1v0-input-v1", "effect-eligibility-separated-v1", "deterministic-least-fixpoint-v1",
       "stable-structural-node-path-v1", "fail-closed-budget-v1"});
}

Digest r0_policy_hash() {
  Writer writer = start_upstream_policy("NAUX:core-n0:specialization-policy:r0:v1");
  writer.hash(b0_policy_hash());
  write_budget(writer, caps_of(kR0Fields));
  return finish_upstream_policy(
      writer, {"verified-b0-certificate-only-v1", "exact-static-dynamic-entry-slots-v1",
               "canonical-immutable-p1v0-values-v1", "effect-safe-static-execution-required-v1",
               "fail-closed-specialization-budgets-v1", "verified-residual-core-only-v1"});
}

UpstreamChain derive_upstream(const Program& source, const Digest& artifact,
                              const Request& request) {
  UpstreamChain chain = certify(source, artifact, request);
  check_static_sizes(source.types, request);

  const Function& entry = source.functions[source.entry];
  Writer writer = start_upstream_record("NAUX:core-n0:specialization-request:r0:v1", artifact);
  writer.version(kUpstreamVersion).hash(b0_policy_hash());
  writer.hash(chain.b0_request).hash(chain.b0_certificate);
  writer.version(kUpstreamVersion).hash(r0_policy_hash()).u32(entry.wire_id);
  writer.count(request.slots.size());
  for (std::size_t i = 0; i < request.slots.size(); ++i) {
    if (request.slots[i]) {
      writer.u8(0).blob(encode_value(source.types, *request.slots[i]));
    } else {
      write_p1v0_type(writer.u8(1), source.types, entry.locals[entry.parameters()[i]].type);
    }
  }
  write_budget(writer, request.budgets.r0a);
  chain.r0a_request = writer.digest();
  return chain;
}

Digest exact_request_hash(const Policy& policy, const Digest& artifact, const Digest& r0a_request,
                          std::uint32_t entry, const Counters& budget) {
  Writer writer(policy_domain(policy, "core-n0:polyvariant-request"));
  writer.version(policy.version).hash(artifact).hash(r0a_request).hash(policy_hash(policy));
  write_budget(writer.u32(entry), policy, budget);
  return writer.digest();
}

Digest widening_request_hash(const Policy& policy, const Program& source, const Digest& artifact,
                             const Request& request) {
  Writer writer(policy_domain(policy, "core:request"));
  writer.version(policy.version).hash(artifact).hash(policy_hash(policy));
  writer.count(request.slots.size());
  for (const auto& slot : request.slots) {
    writer.u8(slot ? 0 : 1);
    if (slot) writer.hash(sha256(encode_value(source.types, *slot)));
  }
  std::vector<std::pair<FunctionId, std::size_t>> pins;
  for (const Pin& pin : request.pins) pins.emplace_back(pin.function, pin_number(source, pin));
  std::sort(pins.begin(), pins.end());
  writer.count(pins.size());
  for (const auto& [function, parameter] : pins) writer.u32(index_of(function)).count(parameter);
  write_budget(writer, policy, request.budgets.r1);
  return writer.digest();
}

}  // namespace stagecraft
