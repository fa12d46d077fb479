#include "artifacts/files.h"
#include "audit/wasm_check.h"
#include "driver/failure.h"
#include "driver/pipeline.h"
#include "driver/request.h"
#include "engines/process.h"
#include "lift/source_lines.h"
#include "support/files.h"
#include "support/scratch.h"
#include "targets.h"

namespace stagecraft::fuzz {
namespace {

constexpr std::uint32_t kMostPagesFuzzed = 16;

/// Specializes the export, if one may, and runs it with and without that.
void try_export(Input input, const std::string& name) {
  Settings settings{.budgets = {{"work", 200'000}}, .wasm = {name, "new function"}};
  prepare_input(input, settings);
  const Derivation derivation = derive(input, make_request(input, settings));
  const Bytes bundle = make_bundle(input, derivation, {}, emit_residual(derivation, {}));
  const WasmCase given{.calls = {{"new function"}}, .steps = 20'000};
  // Arbitrary code need not keep to the rules of a C compiler's stack, which the lifter assumes.
  if (input.wasm->module.stack_pointer) return;
  require(!check_wasm_bundle(load_input("", bundle), given, {.cases = 4}).first,
          "the module and the residual behave alike");
}

}  // namespace

void fuzz_wasm(ByteSpan bytes) {
  if (!lift::is_wasm(bytes)) return;
  const Input input = load_input("", {bytes.begin(), bytes.end()});
  const lift::Module& module = input.wasm->module;
  lift::SourceLines(module).place(static_cast<std::uint32_t>(bytes.size() / 2));
  emit_program({}, input.wasm.get(), {});
  if (module.memory && module.memory->limits.maximum.value_or(UINT32_MAX) > kMostPagesFuzzed)
    return;
  attempt([&] { run_start_up(module, {.max_steps = 20'000}); });
  if (!module.exports.empty()) try_export(input, module.exports.back().name);
}

std::vector<Bytes> wasm_seeds() {
  const testing::ScratchFolder folder;
  std::vector<Bytes> seeds;
  for (const std::string& path : list_files(testing::source_path("fuzz/modules"))) {
    const std::string out = folder.path("seed.wasm");
    run_process({{"wat2wasm", "--enable-exceptions", "--debug-names", path, "-o", out}});
    seeds.push_back(read_file(out));
  }
  return seeds;
}

}  // namespace stagecraft::fuzz
