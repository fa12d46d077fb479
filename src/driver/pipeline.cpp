#include "driver/pipeline.h"

#include <fmt/core.h>

#include "core/codec.h"
#include "driver/request.h"
#include "driver/wasm_input.h"
#include "lang/compile.h"
#include "residual/cliffs.h"
#include "residual/erasure.h"

namespace stagecraft {
std::optional<bool> Derivation::dispatch_erased() const {
  if (policy->strategy == Strategy::Exact) return std::nullopt;
  return !remaining_dispatch;
}

Derivation derive(const Input& input, Request request, const SpecializeOptions& options) {
  if (input.wasm && input.bundle_file) {
    refuse("NoLaterStage", "a bundle that was made from a Wasm module is not specialized again", {},
           "`specialize emit` writes its module, which can be");
  }
  const Program& source = input.program();
  if (input.package) corevm::check_binding(*input.package, source, request);
  Derivation derivation{.policy = input.policy, .request = std::move(request), .wasm = input.wasm};
  derivation.result = specialize_program(source, *input.policy, derivation.request, options);
  if (input.package) derivation.binding = corevm::bind(*input.package, derivation.result);
  if (input.wasm) {
    derivation.remaining_dispatch = remaining_wasm_dispatch(*input.wasm, derivation.result);
  } else if (input.policy->strategy == Strategy::Widening) {
    const bool holds_guest = !input.stages.empty() && !input.stages.back().dispatch_erased;
    derivation.remaining_dispatch = find_remaining_dispatch(
        source, derivation.request.slots, derivation.result.residual, holds_guest);
    warn_of_cliffs(derivation.result.residual, derivation.request.slots);
  }
  return derivation;
}

Bytes emit_residual(const Derivation& derivation, EmitOptions options) {
  const Specialization& result = derivation.result;
  options.provenance = provenance_of(result.identity, result.residual_hash);
  return emit_program(result.residual, derivation.wasm.get(), options);
}

CFiles emit_residual_c(const Derivation& derivation, EmitOptions options,
                       const std::string& prefix) {
  const Specialization& result = derivation.result;
  options.provenance = provenance_of(result.identity, result.residual_hash);
  return emit_c(result.residual, options, prefix);
}

Bytes stored_names(const Program& program, const EmitOptions& options) {
  return options.debug ? encode_debug_info(program) : encode_names(program);
}

Bytes make_bundle(const Input& input, const Derivation& derivation, const EmitOptions& options,
                  ByteSpan module, const CFiles* c) {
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
                .residual = {result.residual_bytes, keep(stored_names(result.residual, options))},
                .residual_hash = result.residual_hash,
                .usage = result.usage,
                .dispatch_erased = derivation.dispatch_erased().value_or(false),
                .options = options,
                .module = module};
  if (input.bundle_file) {
    bundle.parent = *input.bundle_file;
  } else {
    bundle.source = {keep(encode_program(source)), keep(stored_names(source, options))};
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
  if (c != nullptr)
    bundle.c = {prefix_of_c(c->source).value_or(""), text_hash(c->source), text_hash(c->header)};
  if (input.wasm) {
    bundle.front_end_version = kLifterVersion;
    bundle.wasm_module = *input.wasm->module.bytes;
    bundle.wasm_recipe = keep(encode_recipe(input.wasm->recipe));
  }
  return encode_bundle(bundle);
}

Request restore_request(const Bundle& bundle, const Program& source) {
  Request request{Slots(slot_parameters(source).size()), bundle.pins, bundle.budgets};
  for (const Bundle::Static& given : bundle.statics) {
    if (given.position >= request.slots.size()) {
      refuse("EntrySlotArity", fmt::format("the entry has no parameter {}", given.position));
    }
    request.slots[given.position] =
        decode_value(given.value, source.types, parameter_type(source, given.position));
  }
  return request;
}

}  // namespace stagecraft
