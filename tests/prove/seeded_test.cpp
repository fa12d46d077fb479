// The prover as a second oracle for the whole compiler. STAGECRAFT_PROOF_SEEDS=N tries more seeds.
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "audit/proof.h"
#include "driver/failure.h"
#include "driver/run.h"
#include "driver/subject.h"
#include "support/random_core.h"

namespace stagecraft {
namespace {

Request seeded_request(const Program& source, const Policy& policy, std::uint64_t seed) {
  Request request{.budgets = policy.defaults};
  std::mt19937_64 random(seed);
  for (std::size_t entry = 0; entry < entries_of(source).size(); ++entry) {
    for (const Value& value : testing::random_arguments(source, seed, entry)) {
      const bool is_static = random() % 2 == 0 && !source.types.holds_array(value.type());
      request.slots.push_back(is_static ? std::optional(value) : std::nullopt);
    }
  }
  return request;
}

TEST(ProofOracle, NoSeededProgramIsRefuted) {
  const char* chosen = std::getenv("STAGECRAFT_PROOF_SEEDS");
  const std::uint64_t seeds = chosen != nullptr ? std::stoull(chosen) : 6;
  const Policy& policy = policy_named("r1-s6");
  std::size_t proved = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const Program source = testing::random_program(
        seed, {.handlers = seed % 4 == 1, .service = seed % 4 == 2, .data = seed % 4 == 3});
    const Request request = seeded_request(source, policy, seed);
    Program residual;
    if (!attempt([&] { residual = specialize_program(source, policy, request).residual; }).empty())
      continue;
    const ProofResult result =
        prove_program(apply_slots(source, request.slots), {},
                      lift::read_module(emit_runnable(residual, {})), chosen != nullptr ? 2 : 60);
    const std::string line = "seed " + std::to_string(seed) + ": " + std::string(result.verdict()) +
                             ": " + result.meaning();
    ASSERT_NE(result.verdict(), "refuted") << line;
    if (chosen != nullptr) std::cout << line << '\n';
    if (result.verdict() == "proved") ++proved;
  }
  EXPECT_GE(proved, seeds / 8 + 1);
}

}  // namespace
}  // namespace stagecraft
