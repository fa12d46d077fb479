#include <gtest/gtest.h>

#include <array>
#include <random>

#include "agreement.h"
#include "random_stage.h"

namespace stagecraft::testing {
namespace {

constexpr std::uint64_t kProgramsPerBatch = 100;

EngineCall random_stage_call(const Unit& unit, std::mt19937_64& random, bool host_throws) {
  constexpr std::array kNumbers{"0", "1", "2", "3", "-1", "5", "40", "-9223372036854775808"};
  const auto number = [&]() -> std::string { return kNumbers[random() % kNumbers.size()]; };
  EngineCall call;
  for (const std::string& json : {number(), number(), std::to_string(random() % 6),
                                  "[4, -2, 0, " + number() + "]", std::string("[0, 0, 0, 0]")}) {
    call.arguments.push_back(stage_argument(unit, call.arguments.size(), json));
  }
  call.host.replies = {3, 0, 70};
  if (host_throws) call.host.throwing_calls = {random() % 8};
  return call;
}

/// Each program has a random choice of static parameters, and three calls that share those.
void check_random_batch(std::uint64_t batch, bool handlers, bool advice = false) {
  Agreement agreement(handlers, advice ? "r1-s6" : "r1-s5");
  std::size_t returned = 0;
  std::size_t raised = 0;
  for (std::uint64_t seed = batch * kProgramsPerBatch; seed < (batch + 1) * kProgramsPerBatch;
       ++seed) {
    const std::string text = random_stage(seed, handlers, advice);
    const std::string name = "seed " + std::to_string(seed);
    try {
      const Unit unit = compile_text(text);
      std::mt19937_64 random(seed);
      std::vector<EngineCall> calls;
      for (int i = 0; i < 3; ++i)
        calls.push_back(random_stage_call(unit, random, handlers && i == 2));
      Slots slots(4);
      for (std::size_t i = 0; i < slots.size(); ++i) {
        if (random() % 2 == 0) continue;
        slots[i] = calls[0].arguments[i];
        for (EngineCall& call : calls) call.arguments[i] = *slots[i];
      }
      for (const Outcome& outcome : agreement.add(name, unit, slots, calls)) {
        returned += outcome.kind == Outcome::Kind::Returned ? 1 : 0;
        raised += outcome.kind == Outcome::Kind::Raised ? 1 : 0;
      }
    } catch (const Refusal& refusal) {
      ADD_FAILURE() << name << "\n" << rendered(refusal) << text;
    }
  }
  EXPECT_GT(returned, kProgramsPerBatch);
  EXPECT_GT(raised, 0U);
  agreement.check_on_engines();
}

using RandomStage = ::testing::TestWithParam<std::uint64_t>;

TEST(RandomStagePrograms, AgreeOnPlainWasm) { check_random_batch(0, false); }
TEST(RandomStagePrograms, AdviceChangesNoResult) { check_random_batch(0, false, true); }
TEST(RandomStagePrograms, AdviceChangesNoResultAmongHandlers) { check_random_batch(1, true, true); }
TEST_P(RandomStage, HandlersAndTransactionsAgree) { check_random_batch(GetParam(), true); }
INSTANTIATE_TEST_SUITE_P(Batches, RandomStage, ::testing::Range<std::uint64_t>(0, 10));

}  // namespace
}  // namespace stagecraft::testing
