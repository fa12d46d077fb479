#include "driver/input.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "artifacts/files.h"
#include "artifacts/image_file.h"
#include "artifacts/witness_file.h"
#include "core/codec.h"
#include "core/verifier.h"
#include "corevm/assembly.h"
#include "corevm/image.h"
#include "driver/task_input.h"
#include "driver/wasm_input.h"
#include "lang/compile.h"
#include "lang/source.h"
#include "policy/admission.h"
#include "tasks/compiled.h"

namespace stagecraft {
namespace {

constexpr std::string_view kCoreVmPolicy = "r1-s4";
constexpr std::string_view kCorePolicy = "r1-s5";
constexpr std::string_view kWasmPolicy = "r1-s6";
constexpr std::string_view kExtendedPolicy = "r1-s6";

bool has_extension(const std::string& path, std::string_view extension) {
  return boost::algorithm::iends_with(path, extension, std::locale::classic());
}

bool is_binary_bytecode(ByteSpan contents) {
  return has_magic(contents, kImageFile) || corevm::looks_like_bytecode(contents) ||
         corevm::looks_like_image(contents);
}

/// Text from a pipe has no name to go by, but only `.stage` has functions or imports in it.
bool is_stage_text(const std::string& path, std::string_view text) {
  if (has_extension(path, ".stage")) return true;
  if (has_extension(path, ".cvm")) return false;
  return text.find("fn ") != text.npos || text.find("import \"") != text.npos ||
         text.find("scope ") != text.npos;
}

std::string_view require_text(ByteSpan contents) {
  const std::string_view text = as_text(contents);
  if (text.empty()) refuse("EmptyInput", "the file is empty", {.description = "byte 0"});
  const std::size_t zero = text.find('\0');
  if (zero == text.npos) return text;
  const Place place{.description = fmt::format("byte {}", zero)};
  if (lift::is_wasm(contents)) {
    refuse("UnknownInputFormat", "this is a Wasm module, not a CoreVM0 program", place);
  }
  refuse("UnknownInputFormat",
         "this is not UTF-8 text, and its leading bytes are not those of a Core program, a CoreVM0 "
         "program or image, or a bundle",
         place, "save text as UTF-8, and make a damaged file again");
}

Input core_input(Unit unit, const Policy& policy) {
  Slots bound(slot_parameters(unit.program).size());
  return {.policy = &policy, .core = std::move(unit), .bound = std::move(bound)};
}

/// The task machine, bound to a scope and perhaps to one path through it.
Input task_machine_input(const tasks::Scope& scope, const tasks::Path* path, const Policy& policy) {
  if (policy.admits.profile != Profile::Wide) {
    refuse("UnsupportedProfileFeature", fmt::format("{} does not take task scopes", policy.name),
           {}, "use --policy r1-s5");
  }
  tasks::LinkedMachine machine = tasks::link_machine(scope, path);
  return {.policy = &policy, .core = std::move(machine.unit), .bound = std::move(machine.slots)};
}

Input load_witness(const Bytes& contents, const Policy& policy) {
  const WitnessFile witness = decode_witness(contents);
  const tasks::Path path = tasks::path_of(witness.scope, witness.run);
  return task_machine_input(witness.scope, &path, policy);
}

Input with_files(Input input, const std::vector<SourceFile>& files) {
  for (const SourceFile& file : files) {
    const bool is_import = !input.files.empty();
    if (is_import && is_library_file(file)) continue;
    // A bundle holds no path, so that it is the same wherever it is made.
    input.files.push_back(
        {is_import ? file.path.substr(file.path.rfind('/') + 1) : "", text_hash(file.text)});
    if (is_import) input.import_paths.push_back(file.path);
  }
  return input;
}

/// Null if it names none.
const Policy* policy_of_source(const SourceFile& main) {
  const std::optional<NamedPolicy> named = named_policy(main);
  try {
    return named ? &policy_named(named->name) : nullptr;
  } catch (const Refusal& unknown) {
    refuse(unknown.code(), unknown.what(), named->place, unknown.diagnostics().front().remedy);
  }
}

Input load_stage(const SourceFile& main, const Policy& policy, bool is_default,
                 std::vector<StaticValue>& statics) {
  if (tasks::is_scope_file(main)) {
    const tasks::ScopeSource source(main, read_source);
    const tasks::Scope scope = apply_statics(source, statics);
    Input input = with_files(task_machine_input(scope, nullptr, policy), source.files());
    input.own_statics = std::exchange(statics, {});
    return input;
  }
  const Policy* chosen = &policy;
  const auto on_extension = [&](const std::string& what, const Place& place) {
    const Policy& first = policy_named(kExtendedPolicy);
    if (&policy >= &first) return;
    if (!is_default) {
      refuse("UnsupportedFeature", fmt::format("{} does not admit {}", policy.name, what), place,
             fmt::format("pass --policy {}", kExtendedPolicy));
    }
    chosen = &first;
  };
  const Unit unit = compile_stage(main, policy.admits.profile, read_source, on_extension);
  return with_files(core_input(as_stored(unit), *chosen), unit.program.debug.files);
}

Input load_bundle(Bytes contents, const Policy& policy) {
  auto file = std::make_shared<const Bytes>(std::move(contents));
  std::vector<Bundle> stages = decode_stages(*file);
  Input input = core_input({restore_program(stages.back().residual)}, policy);
  if (!stages.back().wasm_module.empty()) input.wasm = restore_wasm_input(stages.back());
  if (input.program().linkage.has_value() != (input.wasm != nullptr)) {
    refuse("InconsistentBundle", "the residual and the source are not both of a Wasm module");
  }
  input.bundle_file = std::move(file);
  input.stages = std::move(stages);
  return input;
}

Input load_core(ByteSpan contents, const Policy& policy) {
  Program program = decode_program(contents);
  verify(program);
  if (program.linkage) {
    refuse("NeedsModule", "this Core was lifted from a Wasm module, and means nothing without it",
           {}, "give that module, or the bundle");
  }
  return core_input({std::move(program)}, policy);
}

Input load_wasm(const std::string& path, Bytes contents, const Policy* policy) {
  const Policy& first = policy_named(kWasmPolicy);
  if (policy != nullptr && policy < &first) {
    refuse("UnsupportedProfileFeature", fmt::format("{} does not take Wasm modules", policy->name),
           {}, "use --policy r1-s6");
  }
  // Read first: g++ 12 destroys a defaulted aggregate member twice if a later initializer throws.
  auto wasm = std::make_shared<WasmInput>(WasmInput{lift::read_module(std::move(contents), path)});
  return {.policy = policy != nullptr ? policy : &first, .wasm = std::move(wasm)};
}

}  // namespace

EmitOptions Input::module_options() const {
  EmitOptions options = stages.empty() ? EmitOptions{} : stages.back().options;
  options.provenance.reset();
  return options;
}

Digest text_hash(std::string_view text) { return sha256(as_bytes(lang::plain_text(text))); }

std::string read_source(const std::string& path) { return std::string(as_text(read_file(path))); }

Bytes read_input_file(const std::string& path) {
  const Bytes head = peek_file(path, 64);
  const bool may_be_large =
      has_magic(head, kBundleFile) || looks_like_program(head) || lift::is_wasm(head);
  return read_file(path, may_be_large ? kMaxBinaryFileBytes : kMaxFileBytes);
}

Input load_input(const std::string& path, Bytes contents, const Policy* policy,
                 std::vector<StaticValue>& statics) {
  const auto chosen = [&] { return policy != nullptr ? policy : &policy_named(kCorePolicy); };
  Input input = in_file(path, [&] {
    if (has_magic(contents, kBundleFile)) return load_bundle(std::move(contents), *chosen());
    if (has_magic(contents, kWitnessFile)) return load_witness(contents, *chosen());
    if (lift::is_wasm(contents)) return load_wasm(path, std::move(contents), policy);
    if (looks_like_program(contents)) return load_core(contents, *chosen());
    if (is_binary_bytecode(contents) || !is_stage_text(path, require_text(contents))) {
      return corevm_input(load_bytecode(path, contents), policy);
    }
    const SourceFile main{path, std::string(as_text(contents))};
    if (policy == nullptr) policy = policy_of_source(main);
    return load_stage(main, *chosen(), policy == nullptr, statics);
  });
  if (policy != nullptr || input.wasm) return input;
  // The default holds whenever it admits the program, so that no released hash moves.
  policy = first_policy_that_admits(input.program(), {input.bound}, *input.policy);
  if (policy != nullptr) input.policy = policy;
  return input;
}

Input load_input(const std::string& path, Bytes contents, const Policy* policy) {
  std::vector<StaticValue> none;
  return load_input(path, std::move(contents), policy, none);
}

Input load_bundle_file(const std::string& path) {
  return in_file(path,
                 [&] { return load_bundle(read_input_file(path), policy_named(kCorePolicy)); });
}

Input corevm_input(const corevm::Bytecode& bytecode, const Policy* policy) {
  Input input{.policy = policy != nullptr ? policy : &policy_named(kCoreVmPolicy),
              .package = corevm::make_package(bytecode)};
  input.bound = corevm::request_for(*input.package, input.policy->defaults).slots;
  return input;
}

corevm::Bytecode load_bytecode(const std::string& path, ByteSpan contents) {
  return in_file(path, [&] {
    if (has_magic(contents, kImageFile)) return decode_image_file(contents);
    if (corevm::looks_like_image(contents)) return corevm::decode_image(contents);
    if (has_magic(contents, kBundleFile)) {
      refuse("WrongFileKind", "this is a bundle, not a CoreVM0 program", {},
             "if it holds one, `specialize show --format bytecode` prints it");
    }
    if (has_magic(contents, kWitnessFile) || looks_like_program(contents)) {
      refuse("WrongFileKind",
             fmt::format("this is a {}, not a CoreVM0 program",
                         looks_like_program(contents) ? "Core program" : "witness"));
    }
    if (!corevm::looks_like_bytecode(contents)) {
      return corevm::assemble(require_text(contents), path);
    }
    corevm::Bytecode bytecode = corevm::decode_bytecode(contents);
    corevm::verify_bytecode(bytecode);
    return bytecode;
  });
}

bool is_input(const std::string& path, ByteSpan contents) {
  return has_magic(contents, kBundleFile) || has_magic(contents, kWitnessFile) ||
         looks_like_program(contents) || is_binary_bytecode(contents) ||
         has_extension(path, ".stage") || has_extension(path, ".cvm");
}

Unit as_stored(const Unit& unit) {
  const Program& original = unit.program;
  Unit stored{decode_program(encode_program(original)), unit.pins, unit.static_parameters};
  decode_debug_info(encode_debug_info(original), stored.program);
  if (original.profile == Profile::Wide) return stored;
  for (Pin& pin : stored.pins) {
    const Function& before = original.functions[pin.function];
    const auto& functions = stored.program.functions;
    const auto after = std::ranges::find(functions, before.wire_id, &Function::wire_id);
    const auto local =
        std::ranges::find(after->locals, before.locals[pin.parameter].wire_id, &Local::wire_id);
    pin = {id_at<FunctionId>(after - functions.begin()),
           id_at<LocalId>(local - after->locals.begin())};
  }
  std::ranges::sort(stored.pins);
  return stored;
}

}  // namespace stagecraft
