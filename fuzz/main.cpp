// stagecraft_fuzz --target=NAME CORPUS [libFuzzer's flags] writes the target's seeds into the
// folder CORPUS and fuzzes from there. With a file in the place of CORPUS it runs just that input.
#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "artifacts/files.h"
#include "targets.h"

extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv,
                                   int (*run)(const std::uint8_t* data, std::size_t size));

namespace stagecraft::fuzz {
namespace {

template <void (*Fuzz)(ByteSpan)>
int run_one(const std::uint8_t* data, std::size_t size) {
  try {
    Fuzz({data, size});
  } catch (const Refusal& refusal) {
    for (const Diagnostic& diagnostic : refusal.diagnostics()) {
      const std::string text = render(diagnostic);
      require(!diagnostic.message.empty() && !diagnostic.code.starts_with("Internal"), text);
    }
  }
  return 0;
}

struct Target {
  std::string_view name;
  int (*run)(const std::uint8_t*, std::size_t);
  std::vector<Bytes> (*seeds)();
};

constexpr std::array<Target, 9> kTargets{{
    {"canonical", run_one<fuzz_canonical>, canonical_seeds},
    {"stage", run_one<fuzz_stage>, stage_seeds},
    {"cvm", run_one<fuzz_cvm>, cvm_seeds},
    {"value", run_one<fuzz_value>, value_seeds},
    {"bundle", run_one<fuzz_bundle>, bundle_seeds},
    {"scope", run_one<fuzz_scope>, scope_seeds},
    {"witness", run_one<fuzz_witness>, witness_seeds},
    {"wasm", run_one<fuzz_wasm>, wasm_seeds},
    {"specialize", run_one<fuzz_specialize>, specialize_seeds},
}};

void write_seeds(const Target& target, const std::string& corpus) {
  const std::vector<Bytes> seeds = target.seeds();
  require(!seeds.empty(), "the examples give a seed");
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    write_files({{fmt::format("{}/seed-{}", corpus, i), seeds[i]}});
  }
}

}  // namespace

void require(bool holds, std::string_view property) {
  if (holds) return;
  fmt::print(stderr, "This does not hold: {}\n", property);
  std::abort();
}

}  // namespace stagecraft::fuzz

// NOLINTNEXTLINE(bugprone-exception-escape): one that escapes is a finding, and must end the run.
int main(int argc, char** argv) {
  using namespace stagecraft::fuzz;
  for (const Target& target : kTargets) {
    // libFuzzer ignores flags that start with two dashes.
    if (argc < 3 || argv[1] != fmt::format("--target={}", target.name)) continue;
    if (stagecraft::is_folder(argv[2])) write_seeds(target, argv[2]);
    return LLVMFuzzerRunDriver(&argc, &argv, target.run);
  }
  fmt::print(stderr, "usage: stagecraft_fuzz --target=NAME CORPUS|FILE [-flag=value]...\n");
  return 2;
}
