#include <gtest/gtest.h>

#include <boost/algorithm/string.hpp>
#include <random>

#include "agreement.h"
#include "core/codec.h"
#include "random_effects.h"
#include "support/files.h"

namespace stagecraft::testing {
namespace {

TEST(RandomEffects, MeanWhatAStackOfHandlersWould) {
  Agreement agreement(true, "r1-s6");
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const EffectProgram program = random_effects(seed);
    SCOPED_TRACE(program.text);
    std::mt19937_64 random(seed);
    const Value first(kI64, random() % 8);
    std::vector<EngineCall> calls;
    for (int i = 0; i < 4; ++i) calls.push_back({{first, Value(kI64, random() % 16)}});
    Slots slots(2);
    if (seed % 2 == 0) slots[0] = first;
    try {
      const std::vector<Outcome> outcomes =
          agreement.add("seed " + std::to_string(seed), compile_text(program.text), slots, calls);
      for (std::size_t i = 0; i < calls.size(); ++i) {
        const bool returned = outcomes[i].kind == Outcome::Kind::Returned;
        EXPECT_EQ(returned ? std::optional(outcomes[i].value.bits()) : std::nullopt,
                  program.meaning(first.bits(), calls[i].arguments[1].bits()));
      }
    } catch (const Refusal& refusal) {
      ADD_FAILURE() << rendered(refusal);
    }
  }
  agreement.check_on_engines();
}

Value collatz_guest(const Unit& unit) {
  return stage_argument(unit, 0, read_text(source_path("examples/effects/collatz.json")));
}

std::size_t count_op(const Program& program, Op op) {
  std::size_t count = 0;
  for (const Block& block : entry_of(program).blocks) {
    count += std::ranges::count(block.instructions, op, &Instruction::op);
  }
  return count;
}

TEST(EffectExamples, ThePlainHandlerLeavesNoTrace) {
  std::string bare = read_text(source_path("examples/effects/machine.stage"));
  boost::erase_first(bare, "Step::before(pc, r);");
  const Unit without =
      compile_text(bare + "fn main(static code: [Op], input: i64) -> i64 { run(code, input) }");
  const Unit with = compile_example("effects/plain");
  EXPECT_EQ(encode_program(residual_of(with, {collatz_guest(with)}, "r1-s6")),
            encode_program(residual_of(without, {collatz_guest(without)}, "r1-s6")));
}

TEST(EffectExamples, GasIsChargedOncePerBlockAndCountsWhatIsTraced) {
  Agreement agreement(false, "r1-s6");
  const Value input(kI64, 27);
  const Unit traced = compile_example("effects/traced");
  const Outcome trace = agreement.add("traced", traced, {collatz_guest(traced)},
                                      {{{collatz_guest(traced), input}}})[0];
  EXPECT_EQ(trace.value.bits(), 111U);
  EXPECT_EQ(count_op(agreement.residual(), Op::HostCall), 15U);

  const Unit metered = compile_example("effects/metered");
  const Value guest = collatz_guest(metered);
  const std::size_t steps = trace.host_calls.size();
  const std::vector<Outcome> endings = agreement.add(
      "metered", metered, {guest},
      {{{guest, input, Value(kI64, steps)}}, {{guest, input, Value(kI64, steps - 1)}}});
  EXPECT_EQ(print_outcome(metered.program, endings[0]), "Finished(111, 0)");
  EXPECT_EQ(print_outcome(metered.program, endings[1]), "OutOfGas(14)");
  // The guest has six basic blocks, and orders nothing itself.
  EXPECT_EQ(agreement.residual().functions.size(), 1U);
  EXPECT_EQ(count_op(agreement.residual(), Op::Lt), 6U);
  EXPECT_EQ(count_op(agreement.residual(), Op::ArrayNew), 0U);
  agreement.check_on_engines();
}

}  // namespace
}  // namespace stagecraft::testing
