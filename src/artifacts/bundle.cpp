#include "artifacts/bundle.h"

#include <fmt/core.h>

#include <algorithm>

#include "artifacts/bundle.capnp.h"
#include "artifacts/container.h"
#include "artifacts/json.h"
#include "core/codec.h"
#include "core/verifier.h"
#include "policy/budgets.h"

namespace stagecraft {
namespace {

using Stored = schema::Bundle;
using Blob = capnp::List<capnp::Data>;
using Numbers = capnp::List<std::uint64_t>;

constexpr std::size_t kPieceBytes = std::size_t{1} << 28;

unsigned pieces_of(ByteSpan bytes) {
  return static_cast<unsigned>((bytes.size() + kPieceBytes - 1) / kPieceBytes);
}

void write_blob(Blob::Builder pieces, ByteSpan bytes) {
  for (unsigned i = 0; i < pieces.size(); ++i) {
    const ByteSpan rest = bytes.subspan(i * kPieceBytes);
    pieces.set(i, as_data(rest.first(std::min(rest.size(), kPieceBytes))));
  }
}

/// In canonical form the pieces lie end to end, so the whole needs no copy.
ByteSpan read_blob(Blob::Reader pieces) {
  ByteSpan whole;
  for (const capnp::Data::Reader piece : pieces) {
    if (!whole.empty() && piece.begin() != whole.data() + whole.size()) {
      refuse("CorruptFile", "the pieces of a stored blob do not adjoin");
    }
    whole = {whole.empty() ? piece.begin() : whole.data(), whole.size() + piece.size()};
  }
  return whole;
}

/// Every budget field, in the stored order.
std::vector<std::uint64_t*> budget_slots(Budgets& budgets) {
  std::vector<std::uint64_t*> slots;
  for (const auto& field : kB0Fields) slots.push_back(&(budgets.b0.*field.member));
  for (const auto& field : kR0Fields) slots.push_back(&(budgets.r0a.*field.member));
  for (std::uint64_t& value : budgets.r1.values) slots.push_back(&value);
  return slots;
}

Numbers::Reader exactly(std::size_t count, Numbers::Reader numbers) {
  if (numbers.size() != count) {
    refuse("CorruptFile", fmt::format("a list of {} counters has {}", count, numbers.size()));
  }
  return numbers;
}

void write_stored_program(Stored::Program::Builder out, const Bundle::StoredProgram& program) {
  write_blob(out.initCore(pieces_of(program.core)), program.core);
  write_blob(out.initNames(pieces_of(program.names)), program.names);
}

Bundle::StoredProgram read_stored_program(Stored::Program::Reader in) {
  return {read_blob(in.getCore()), read_blob(in.getNames())};
}

void write_binding(Stored::Binding::Builder out, const Bundle::Binding& binding) {
  out.setProgram(as_data(binding.program));
  out.setConstructionMajor(binding.construction.major);
  out.setConstructionMinor(binding.construction.minor);
  out.setConstructionPatch(binding.construction.patch);
  out.setProgramHash(as_data(binding.program_hash));
  out.setImageHash(as_data(binding.image_hash));
  out.setSemanticsHash(as_data(binding.semantics_hash));
  out.setBindingHash(as_data(binding.binding_hash));
}

Bundle::Binding read_binding(Stored::Binding::Reader in) {
  const capnp::Data::Reader program = in.getProgram();
  return {{program.begin(), program.size()},
          {in.getConstructionMajor(), in.getConstructionMinor(), in.getConstructionPatch()},
          to_digest(in.getProgramHash()),
          to_digest(in.getImageHash()),
          to_digest(in.getSemanticsHash()),
          to_digest(in.getBindingHash())};
}

void write_source(Stored::Builder out, const Bundle& bundle) {
  if (bundle.parent.empty()) write_stored_program(out.initSource(), bundle.source);
  write_blob(out.initParent(pieces_of(bundle.parent)), bundle.parent);
  out.setFrontEndVersion(bundle.front_end_version);
  auto files = out.initFiles(count_of(bundle.files));
  for (unsigned i = 0; i < files.size(); ++i) {
    files[i].setName(to_utf8(bundle.files[i].name));
    files[i].setHash(as_data(bundle.files[i].hash));
  }
  if (bundle.binding) write_binding(out.initBinding(), *bundle.binding);
  if (bundle.wasm_module.empty()) return;
  write_blob(out.initWasmModule(pieces_of(bundle.wasm_module)), bundle.wasm_module);
  write_blob(out.initWasmRecipe(pieces_of(bundle.wasm_recipe)), bundle.wasm_recipe);
}

void read_source(Stored::Reader in, Bundle& bundle) {
  bundle.source = read_stored_program(in.getSource());
  bundle.parent = read_blob(in.getParent());
  bundle.front_end_version = in.getFrontEndVersion();
  for (const auto file : in.getFiles()) {
    bundle.files.push_back({to_string(file.getName()), to_digest(file.getHash())});
  }
  if (in.hasBinding()) bundle.binding = read_binding(in.getBinding());
  bundle.wasm_module = read_blob(in.getWasmModule());
  bundle.wasm_recipe = read_blob(in.getWasmRecipe());
  if (bundle.wasm_module.empty() != bundle.wasm_recipe.empty() ||
      (!bundle.wasm_module.empty() && (bundle.binding || !bundle.parent.empty()))) {
    refuse("CorruptFile", "the bundle has a module without a recipe, or another source beside it");
  }
  if (!bundle.parent.empty() && (in.hasSource() || bundle.binding || !bundle.files.empty())) {
    refuse("CorruptFile", "the bundle has both a parent and a source of its own");
  }
}

void write_request(Stored::Builder out, const Bundle& bundle) {
  out.setPolicy(bundle.policy);
  auto statics = out.initStatics(count_of(bundle.statics));
  for (unsigned i = 0; i < statics.size(); ++i) {
    const Bundle::Static& given = bundle.statics[i];
    statics[i].setPosition(given.position);
    write_blob(statics[i].initValue(pieces_of(given.value)), given.value);
  }
  auto pins = out.initPins(count_of(bundle.pins));
  for (unsigned i = 0; i < pins.size(); ++i) {
    pins[i].setFunction(index_of(bundle.pins[i].function));
    pins[i].setLocal(index_of(bundle.pins[i].parameter));
  }
  Budgets budgets = bundle.budgets;
  const std::vector<std::uint64_t*> slots = budget_slots(budgets);
  auto numbers = out.initBudgets(count_of(slots));
  for (unsigned i = 0; i < numbers.size(); ++i) numbers.set(i, *slots[i]);

  const RequestIdentity& identity = bundle.identity;
  out.setPolicyHash(as_data(identity.policy));
  out.setArtifactHash(as_data(identity.artifact));
  out.setRequestHash(as_data(identity.request));
  if (identity.upstream_request) out.setUpstreamRequestHash(as_data(*identity.upstream_request));
}

// Requiring increasing order also stops a list of empty structs, which takes no room in the file.
void read_request(Stored::Reader in, Bundle& bundle) {
  bundle.policy = to_string(in.getPolicy());
  for (const auto given : in.getStatics()) {
    if (!bundle.statics.empty() && given.getPosition() <= bundle.statics.back().position) {
      refuse("CorruptFile", "the static values are not in increasing order");
    }
    bundle.statics.push_back({given.getPosition(), read_blob(given.getValue())});
  }
  for (const auto stored : in.getPins()) {
    const Pin pin{id_at<FunctionId>(stored.getFunction()), id_at<LocalId>(stored.getLocal())};
    if (!bundle.pins.empty() && pin <= bundle.pins.back()) {
      refuse("CorruptFile", "the pins are not in increasing order");
    }
    bundle.pins.push_back(pin);
  }
  const std::vector<std::uint64_t*> slots = budget_slots(bundle.budgets);
  const Numbers::Reader numbers = exactly(slots.size(), in.getBudgets());
  for (unsigned i = 0; i < numbers.size(); ++i) *slots[i] = numbers[i];

  bundle.identity = {.artifact = to_digest(in.getArtifactHash()),
                     .policy = to_digest(in.getPolicyHash()),
                     .request = to_digest(in.getRequestHash())};
  if (in.hasUpstreamRequestHash()) {
    bundle.identity.upstream_request = to_digest(in.getUpstreamRequestHash());
  }
}

void write_result(Stored::Builder out, const Bundle& bundle) {
  write_stored_program(out.initResidual(), bundle.residual);
  out.setResidualHash(as_data(bundle.residual_hash));
  out.setUsage({bundle.usage.values.data(), bundle.usage.values.size()});
  out.setMeterVersion(bundle.meter_version);
  out.setDispatchErased(bundle.dispatch_erased);
}

void read_result(Stored::Reader in, Bundle& bundle) {
  bundle.residual = read_stored_program(in.getResidual());
  bundle.residual_hash = to_digest(in.getResidualHash());
  const Numbers::Reader usage = exactly(bundle.usage.values.size(), in.getUsage());
  for (unsigned i = 0; i < usage.size(); ++i) bundle.usage.values[i] = usage[i];
  bundle.meter_version = in.getMeterVersion();
  bundle.dispatch_erased = in.getDispatchErased();
}

void write_stored_module(Stored::Module::Builder out, const Bundle& bundle) {
  out.setEmitterVersion(bundle.emitter_version);
  out.setExceptions(bundle.options.exceptions);
  out.setStackBudget(bundle.options.stack_budget);
  out.setFuel(bundle.options.fuel);
  out.setDebug(bundle.options.debug);
  out.setSimd(bundle.options.simd);
  auto passes = out.initDisabledPasses(count_of(bundle.options.disabled_passes));
  for (unsigned i = 0; i < passes.size(); ++i) passes.set(i, bundle.options.disabled_passes[i]);
  write_blob(out.initBytes(pieces_of(bundle.module)), bundle.module);
}

void read_stored_module(Stored::Module::Reader in, Bundle& bundle) {
  bundle.emitter_version = in.getEmitterVersion();
  bundle.options = {.exceptions = in.getExceptions(),
                    .stack_budget = in.getStackBudget(),
                    .fuel = in.getFuel(),
                    .provenance = provenance_of(bundle.identity, bundle.residual_hash),
                    .debug = in.getDebug(),
                    .simd = in.getSimd()};
  for (const capnp::Text::Reader pass : in.getDisabledPasses()) {
    bundle.options.disabled_passes.push_back(to_string(pass));
  }
  bundle.module = read_blob(in.getBytes());
}

}  // namespace

Bytes encode_bundle(const Bundle& bundle) {
  return write_container(kBundleFile, [&](capnp::AnyPointer::Builder content) {
    Stored::Builder out = content.initAs<Stored>();
    write_source(out, bundle);
    write_request(out, bundle);
    write_result(out, bundle);
    write_stored_module(out.initModule(), bundle);
    if (!bundle.c) return;
    Stored::C::Builder c = out.initC();
    c.setPrefix(bundle.c->prefix);
    c.setSourceHash(as_data(bundle.c->source_hash));
    c.setHeaderHash(as_data(bundle.c->header_hash));
  });
}

Bundle decode_bundle(ByteSpan file) {
  Bundle bundle;
  read_container(kBundleFile, file, [&](capnp::AnyPointer::Reader content) {
    const Stored::Reader in = content.getAs<Stored>();
    read_source(in, bundle);
    read_request(in, bundle);
    read_result(in, bundle);
    read_stored_module(in.getModule(), bundle);
    if (!in.hasC()) return;
    const Stored::C::Reader c = in.getC();
    bundle.c = {to_string(c.getPrefix()), to_digest(c.getSourceHash()),
                to_digest(c.getHeaderHash())};
  });
  return bundle;
}

std::vector<Bundle> decode_stages(ByteSpan file) {
  std::vector<Bundle> stages{decode_bundle(file)};
  while (!stages.back().parent.empty()) {
    if (stages.size() == kMaxStages) {
      refuse("TooManyStages", fmt::format("a bundle may have at most {} stages", kMaxStages));
    }
    Bundle parent = decode_bundle(stages.back().parent);
    if (!parent.wasm_module.empty()) refuse("CorruptFile", "a Wasm module has no later stage");
    stages.back().source = parent.residual;
    stages.push_back(std::move(parent));
  }
  std::ranges::reverse(stages);
  return stages;
}

Provenance provenance_of(const RequestIdentity& identity, const Digest& residual_hash) {
  return {identity.policy, identity.request, residual_hash};
}

Program restore_program(const Bundle::StoredProgram& stored) {
  Program program = decode_program(stored.core);
  decode_debug_info(stored.names, program);
  verify(program);
  return program;
}

}  // namespace stagecraft
