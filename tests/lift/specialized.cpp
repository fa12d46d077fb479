#include "lift/specialized.h"

#include <fmt/format.h>

#include "audit/wasm_check.h"
#include "engines/process.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft::testing {
namespace {

template <class T>
T value_of(const Result<T>& result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *result;
}

Residual residual_for(const lift::Module& module, const std::string& entry, const Bytes& guest,
                      bool fixes_length) {
  Settings settings{.statics = {{"0", std::string(as_text(guest))}}, .wasm = {.entry = entry}};
  if (fixes_length)
    settings.statics.push_back({"1", std::to_string(guest.size()), StaticValue::Form::Literal});
  return value_of(specialize(value_of(load_contents("m.wasm", as_text(*module.bytes))), settings));
}

std::string traced_call(const lift::Module& module, const std::string& name,
                        const std::vector<Bits>& arguments, const Bytes* guest) {
  std::string trace;
  lift::Instance instance(module,
                          [&](lift::Guest&, std::uint32_t function,
                              const lift::SlotList& given) -> std::optional<lift::SlotList> {
                            if (module.import_of(function)->module != "env") return std::nullopt;
                            for (const lift::Slot& each : given)
                              trace += fmt::format("{} ", each.low);
                            return lift::SlotList(module.type_of(function).results.size());
                          });
  instance.steps_left = 10'000'000;
  lift::SlotList slots;
  if (guest != nullptr) {
    slots.push_back({instance.grow_memory(1) * lift::kPageSize});
    instance.write(slots[0].low, *guest);
  }
  for (const Bits argument : arguments) slots.push_back({argument});
  const std::string ending = ending_of(instance, export_index(module, name), slots);
  return trace + "-> " + ending;
}

}  // namespace

Specialized::Specialized(const lift::Module& module, const std::string& entry, const Bytes& guest,
                         bool fixes_length)
    : module_(module),
      entry_(entry),
      guest_(guest),
      fixes_length_(fixes_length),
      residual_(residual_for(module, entry, guest, fixes_length)),
      output_(lift::read_module(value_of(emit(residual_)))) {}

std::string Specialized::run_original(const std::vector<Bits>& arguments) const {
  std::vector<Bits> all = arguments;
  if (fixes_length_) all.insert(all.begin(), guest_.size());
  return traced_call(module_, entry_, all, &guest_);
}

std::string Specialized::run_new(const std::vector<Bits>& arguments) const {
  return traced_call(output_, "main", arguments, nullptr);
}

std::string Specialized::disagreement_on(Engine engine, const std::vector<Bits>& arguments) const {
  WasmCase given{.calls = {{"main"}}};
  for (const Bits argument : arguments)
    given.calls[0].arguments.push_back({lift::Argument::Kind::Number, argument});
  const WasmCheckResult result = check_wasm_bundle(load_input("b", value_of(bundle(residual_))),
                                                   given, {.cases = 1, .engine = engine});
  if (!result.first) return result.agreed == 1 ? "" : "inconclusive";
  std::string text;
  for (const auto& [way, outcome] : result.first->outcomes) text += way + ": " + outcome + "\n";
  return text;
}

lift::Module build_example_interpreter(const std::string& name) {
  const ScratchFolder folder;
  const ProcessResult result = run_process(
      {.arguments = {source_path("examples/wasm-input/build"), name, folder.path("out.wasm")},
       .time_limit_seconds = 600});
  if (result.status != 0) throw std::runtime_error(result.errors);
  const std::string bytes = read_text(folder.path("out.wasm"));
  return lift::read_module({bytes.begin(), bytes.end()});
}

}  // namespace stagecraft::testing
