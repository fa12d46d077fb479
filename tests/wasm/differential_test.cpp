#include <gtest/gtest.h>

#include "comparison.h"
#include "support/random_core.h"

namespace stagecraft::testing {
namespace {

constexpr std::uint64_t kCallsPerProgram = 4;

/// All calls go to one instance, so each also shows that those before it left it usable.
/// Every third program goes without clean-up.
void compare_random_programs(std::uint64_t first_seed, std::uint64_t count,
                             const CoreFeatures& features, EmitOptions options) {
  Comparison comparison;
  for (std::uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    Program program = random_program(seed, features);
    std::vector<EngineCall> calls;
    for (std::uint64_t call = seed * kCallsPerProgram; calls.size() < kCallsPerProgram; ++call) {
      calls.push_back({random_arguments(program, call), random_host(call, true)});
    }
    options.disabled_passes.assign(seed % 3 == 0 ? 1 : 0, "all");
    comparison.add_one("seed " + std::to_string(seed), std::move(program), calls, options);
  }
  const std::vector<Engine> on = options.exceptions ? engines_with_exceptions() : engines();
  EXPECT_GT(comparison.expect_agreement(on), count * kCallsPerProgram * on.size() / 2);
  EXPECT_GT(comparison.expect_agreement_as_c(count > 100 ? count : 13), 0U);
}

TEST(WasmDifferential, P1V0) { compare_random_programs(0, 60, {.profile = Profile::P1V0}, {}); }

TEST(WasmDifferential, Wide) { compare_random_programs(0, 90, {}, {}); }

TEST(WasmDifferential, AmpleFuelChangesNothing) {
  compare_random_programs(1000, 20, {}, {.fuel = 1'000'000'000});
}

TEST(WasmDifferential, Handlers) {
  compare_random_programs(2000, 60, {.handlers = true}, {.exceptions = true});
}

TEST(WasmDifferential, Data) {
  compare_random_programs(3000, 60, {.handlers = true, .data = true}, {.exceptions = true});
}

class WasmTransactionSeeds : public ::testing::TestWithParam<std::uint64_t> {};

TEST_P(WasmTransactionSeeds, Agree) {
  compare_random_programs(GetParam(), 250, {.handlers = true, .transactions = true},
                          {.exceptions = true});
}

INSTANTIATE_TEST_SUITE_P(Thousand, WasmTransactionSeeds, ::testing::Values(0, 250, 500, 750));

}  // namespace
}  // namespace stagecraft::testing
