#include "artifacts/files.h"
#include "core/codec.h"
#include "corevm/assembly.h"
#include "corevm/image.h"
#include "stagecraft/stagecraft.h"
#include "support/files.h"
#include "support/random_core.h"
#include "targets.h"

namespace stagecraft::fuzz {
namespace {

/// Larger inputs slow the search more than they widen it.
constexpr std::size_t kLargestSeed = 32 << 10;
constexpr std::uint8_t kRandomSeeds = 12;

std::vector<std::string> example_paths(std::string_view suffix) {
  std::vector<std::string> paths = list_files(testing::source_path("examples"));
  std::erase_if(paths, [&](const std::string& path) { return !path.ends_with(suffix); });
  return paths;
}

std::vector<Bytes> example_files(std::string_view suffix) {
  std::vector<Bytes> files;
  for (const std::string& path : example_paths(suffix)) files.push_back(read_file(path));
  return files;
}

/// CoreVM0 and Core programs as canonical bytes.
std::vector<Bytes> program_seeds() {
  std::vector<Bytes> seeds;
  for (const Bytes& text : cvm_seeds())
    seeds.push_back(corevm::encode_bytecode(corevm::assemble(as_text(text))));
  for (std::uint64_t seed = 0; seed < kRandomSeeds; ++seed) {
    seeds.push_back(encode_program(testing::random_program(seed, {.profile = Profile::P1V0})));
    seeds.push_back(encode_program(testing::random_program(seed, {.transactions = seed % 2 == 0})));
  }
  std::erase_if(seeds, [](const Bytes& seed) { return seed.size() > kLargestSeed; });
  return seeds;
}

Bytes with_guest(const std::string& interpreter, std::string_view guest) {
  const std::string text =
      testing::read_text(testing::source_path(interpreter)) + '\0' + std::string(guest);
  return {text.begin(), text.end()};
}

}  // namespace

std::vector<Bytes> stage_seeds() { return example_files(".stage"); }
std::vector<Bytes> cvm_seeds() { return example_files(".cvm"); }

std::vector<Bytes> scope_seeds() {
  std::vector<Bytes> seeds = stage_seeds();
  std::erase_if(seeds, [](const Bytes& text) {
    const std::string_view source = as_text(text);
    return source.find("\nscope ") == source.npos || source.find("\nimport ") != source.npos;
  });
  return seeds;
}

std::vector<Bytes> canonical_seeds() {
  std::vector<Bytes> seeds = program_seeds();
  for (const Bytes& text : cvm_seeds())
    seeds.push_back(corevm::encode_image(corevm::assemble(as_text(text))));
  return seeds;
}

std::vector<Bytes> bundle_seeds() {
  std::vector<Bytes> seeds = example_files(".bundle");
  for (const std::string& path : example_paths(".stage")) {
    const Result<Source> source = load(path);
    const Result<Residual> residual = source ? specialize(*source) : source.error();
    // Examples that need a static value have no bundle by themselves.
    if (residual) seeds.push_back(*bundle(*residual, {.exceptions = true}));
  }
  return seeds;
}

std::vector<Bytes> specialize_seeds() {
  std::vector<Bytes> seeds = program_seeds();
  for (Bytes& text : stage_seeds()) seeds.push_back(std::move(text));
  for (std::uint8_t seed = 0; seed < kRandomSeeds; ++seed) seeds.push_back({seed});
  seeds.push_back(with_guest("examples/brainfuck.stage", ",[->++>+<<]>.>[-<<.]"));
  seeds.push_back(
      with_guest("examples/bpf.stage", "4\n40 0 0 2\n21 0 1 2048\n6 0 0 99\n6 0 0 0\n"));
  return seeds;
}

}  // namespace stagecraft::fuzz
