#include "driver/pipeline.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/codec.h"
#include "driver/request.h"
#include "lang/compile.h"
#include "policy/budgets.h"
#include "residual/erasure.h"

namespace stagecraft {
namespace {

/// Appends to `block` what it takes to pass `value` as an argument.
Operand constant_operand(Program& program, Function& function, Block& block, const Value& value) {
  if (is_scalar(value.type())) return Operand::literal(value.type(), value.bits());
  const Operand constant = Operand::constant(program.constants.size());
  const Type& type = program.types[value.type()];
  if (type.kind != TypeKind::Array || type.mutability == Mutability::Read) {
    program.constants.push_back(value);
    return constant;
  }
  program.constants.push_back(value.viewed_as(program.types.array(type.element)));
  const LocalId copy = function.add_local(value.type());
  block.instructions.push_back({.op = Op::ArrayCopy, .result = copy, .operands = {constant}});
  return Operand::local(copy);
}

}  // namespace

std::optional<bool> Derivation::dispatch_erased() const {
  if (policy->strategy == Strategy::Exact) return std::nullopt;
  return !remaining_dispatch;
}

Derivation derive(const Input& input, Request request, const SpecializeOptions& options) {
  const Program& source = input.program();
  if (input.package) corevm::check_binding(*input.package, source, request);
  Derivation derivation{.policy = input.policy, .request = std::move(request)};
  derivation.result = specialize_program(source, *input.policy, derivation.request, options);
  if (input.package) derivation.binding = corevm::bind(*input.package, derivation.result);
  if (input.policy->strategy == Strategy::Widening) {
    const bool holds_guest = !input.stages.empty() && !input.stages.back().dispatch_erased;
    derivation.remaining_dispatch = find_remaining_dispatch(
        source, derivation.request.slots, derivation.result.residual, holds_guest);
  }
  return derivation;
}

Bytes emit_residual(const Derivation& derivation, EmitOptions options) {
  const Specialization& result = derivation.result;
  options.provenance = provenance_of(result.identity, result.residual_hash);
  return emit_module(result.residual, options);
}

Bytes make_bundle(const Input& input, const Derivation& derivation, const EmitOptions& options,
                  ByteSpan module) {
  if (input.stages.size() == kMaxStages) {
    refuse("TooManyStages", fmt::format("a bundle may have at most {} stages", kMaxStages), {},
           "give several static values in one step");
  }
  // A Bundle only views its bytes. Moving a vector leaves its elements in place.
  std::vector<Bytes> owned;
  const auto keep = [&](Bytes bytes) { return ByteSpan(owned.emplace_back(std::move(bytes))); };
  const Program& source = input.program();
  const Request& request = derivation.request;
  const Specialization& result = derivation.result;
  Bundle bundle{.front_end_version = input.files.empty() ? 0 : kFrontEndVersion,
                .files = input.files,
                .policy = std::string(derivation.policy->name),
                .pins = request.pins,
                .budgets = request.budgets,
                .identity = result.identity,
                .residual = {result.residual_bytes, keep(encode_names(result.residual))},
                .residual_hash = result.residual_hash,
                .usage = result.usage,
                .dispatch_erased = derivation.dispatch_erased().value_or(false),
                .options = options,
                .module = module};
  if (input.bundle_file) {
    bundle.parent = *input.bundle_file;
  } else {
    bundle.source = {keep(encode_program(source)), keep(encode_names(source))};
  }
  for (std::uint32_t i = 0; i < request.slots.size(); ++i) {
    if (!request.slots[i]) continue;
    bundle.statics.push_back({i, keep(encode_value(source.types, *request.slots[i]))});
  }
  if (const std::optional<corevm::Binding>& binding = derivation.binding) {
    bundle.binding = {keep(corevm::encode_bytecode(input.package->bytecode)),
                      binding->construction,
                      binding->program,
                      binding->image,
                      binding->semantics,
                      corevm::binding_hash(*derivation.policy, *binding)};
  }
  return encode_bundle(bundle);
}

Request restore_request(const Bundle& bundle, const Program& source) {
  Request request{Slots(entry_of(source).parameters().size()), bundle.pins, bundle.budgets};
  for (const Bundle::Static& given : bundle.statics) {
    if (given.position >= request.slots.size()) {
      refuse("EntrySlotArity", fmt::format("the entry has no parameter {}", given.position));
    }
    request.slots[given.position] =
        decode_value(given.value, source.types, parameter_type(source, given.position));
  }
  return request;
}

std::vector<BudgetValue> named_counters(const Policy& policy, const Counters& counters) {
  std::vector<BudgetValue> named;
  for (const BudgetField& field : policy.budget_fields) {
    named.push_back({std::string(field.name), counters[field.counter]});
  }
  return named;
}

std::vector<BudgetValue> named_budgets(const Policy& policy, const Budgets& budgets) {
  std::vector<BudgetValue> named = named_counters(policy, budgets.r1);
  if (policy.strategy != Strategy::Exact) return named;
  for (const auto& field : kB0Fields) {
    named.push_back({fmt::format("b0.{}", field.name), budgets.b0.*field.member});
  }
  for (const auto& field : kR0Fields) {
    named.push_back({fmt::format("r0a.{}", field.name), budgets.r0a.*field.member});
  }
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

std::string version_text(Version version) {
  return fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
}

Program apply_slots(Program program, const Slots& slots) {
  if (std::ranges::none_of(slots, &std::optional<Value>::has_value)) return program;
  const Function& inner = entry_of(program);
  Function outer{.wire_id = program.functions.back().wire_id + 1,
                 .effects = inner.effects,
                 .result = inner.result};
  Block block{.terminator = {.kind = Exit::TailCall, .index = index_of(program.entry)}};
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i]) {
      block.terminator.operands.push_back(constant_operand(program, outer, block, *slots[i]));
      continue;
    }
    const Local& parameter = inner.locals[inner.parameters()[i]];
    block.parameters.push_back(outer.add_local(parameter.type, parameter.name, parameter.origin));
    block.terminator.operands.push_back(Operand::local(block.parameters.back()));
  }
  outer.blocks.add(std::move(block));
  program.profile = Profile::Wide;
  program.entry = program.functions.add(std::move(outer));
  return program;
}

}  // namespace stagecraft
