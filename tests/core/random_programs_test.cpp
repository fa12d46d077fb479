#include <gtest/gtest.h>

#include <set>

#include "core/codec.h"
#include "core/printer.h"
#include "core/verifier.h"
#include "support/random_core.h"

namespace stagecraft {
namespace {

using testing::CoreFeatures;

class RandomPrograms : public ::testing::TestWithParam<CoreFeatures> {};

TEST_P(RandomPrograms, EndAndMostlyReturn) {
  constexpr std::uint64_t kSeeds = 500;
  std::uint64_t returned = 0;
  std::uint64_t steps = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Program program = testing::random_program(seed, GetParam());
    const Outcome outcome =
        evaluate(program, testing::random_arguments(program, seed), {.steps = 1'000'000});
    ASSERT_FALSE(outcome.inconclusive()) << seed;
    returned += outcome.kind == Outcome::Kind::Returned ? 1 : 0;
    steps += outcome.steps;
  }
  EXPECT_GT(returned, kSeeds / 2);
  EXPECT_LT(returned, kSeeds);
  EXPECT_GT(steps / kSeeds, 50U);
}

TEST_P(RandomPrograms, KeepTheirBytesAndMeaningThroughTheCodec) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Program program = testing::random_program(seed, GetParam());
    const Bytes bytes = encode_program(program);
    const Program decoded = decode_program(bytes);
    verify(decoded);
    ASSERT_EQ(encode_program(decoded), bytes) << seed;
    const std::vector<Value> arguments = testing::random_arguments(program, seed);
    const HostScript host = testing::random_host(seed, true);
    const Outcome before = evaluate(program, arguments, {}, host);
    const Outcome after = evaluate(decoded, arguments, {}, host);
    ASSERT_TRUE(same_outcome(before, after)) << print_program(program);
    ASSERT_EQ(before.steps, after.steps) << seed;
    for (const Value& argument : arguments) {
      const Bytes encoded = encode_value(program.types, argument);
      ASSERT_TRUE(same_value(decode_value(encoded, program.types, argument.type()), argument));
    }
  }
}

TEST_P(RandomPrograms, NeedEveryEffectThatIsInferred) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Program program = testing::random_program(seed, GetParam());
    std::vector<ErrorTag>& row = program.functions[program.entry].effects;
    if (row.empty()) continue;
    row.erase(row.begin() + static_cast<std::ptrdiff_t>(seed % row.size()));
    EXPECT_THROW(verify(program), Refusal) << seed;
  }
}

TEST_P(RandomPrograms, AreRefusedWhenCutShort) {
  const Bytes bytes = encode_program(testing::random_program(1, GetParam()));
  for (std::size_t size = 0; size < bytes.size(); size += 1 + size / 200) {
    EXPECT_THROW(decode_program(ByteSpan(bytes).first(size)), Refusal) << size;
  }
}

// Damaged bytes are either refused, or are the one encoding of a program that is safe to run.
TEST_P(RandomPrograms, SurviveDamagedBytes) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const Bytes intact = encode_program(testing::random_program(seed, GetParam()));
    for (std::size_t offset = seed; offset < intact.size(); offset += 1 + intact.size() / 250) {
      Bytes bytes = intact;
      bytes[offset] ^= static_cast<std::uint8_t>(1U << (offset % 11 % 8));
      try {
        const Program program = decode_program(bytes);
        ASSERT_EQ(encode_program(program), bytes);
        verify(program);
        ASSERT_FALSE(print_program(program).empty());
        evaluate(program, testing::random_arguments(program, seed), {.steps = 10'000});
      } catch (const Refusal& refusal) {
        ASSERT_FALSE(refusal.code().empty());
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Profiles, RandomPrograms,
                         ::testing::Values(CoreFeatures{.profile = Profile::P1V0}, CoreFeatures{},
                                           CoreFeatures{.transactions = true},
                                           CoreFeatures{.service = true},
                                           CoreFeatures{.data = true}),
                         [](const auto& each) {
                           if (each.param.profile == Profile::P1V0) return "P1V0";
                           if (each.param.service) return "Service";
                           if (each.param.data) return "Data";
                           return each.param.transactions ? "Transactions" : "Wide";
                         });

TEST(RandomProgramGenerator, UsesEveryOperationOfTheWideProfile) {
  std::set<Op> seen;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    for (const Function& function :
         testing::random_program(seed, {.transactions = true}).functions) {
      for (const Block& block : function.blocks) {
        for (const Instruction& instruction : block.instructions) seen.insert(instruction.op);
      }
    }
  }
  EXPECT_EQ(std::ssize(seen), std::ranges::count(kOps, Feature::Wide, &OpInfo::feature));
}

}  // namespace
}  // namespace stagecraft
