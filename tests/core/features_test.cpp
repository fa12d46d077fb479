#include "core/features.h"

#include <gtest/gtest.h>

#include "core/codec.h"
#include "core/evaluator.h"
#include "core/printer.h"
#include "core/verifier.h"
#include "support/core_sketch.h"
#include "support/random_core.h"

namespace stagecraft {
namespace {

using testing::Sketch;

/// The position of its argument among 7, -3, 7, by way of each kind of advice.
Program advised_program() {
  Program program;
  const TypeId sum = program.types.intern(
      {.kind = TypeKind::Sum, .name = "One", .constructors = {{"It", {{kI64}}}}});
  program.constants.push_back(Value::array(program.types, program.types.array(kI64),
                                           {Value::i64(7), Value::i64(-3), Value::i64(7)}));
  Sketch main(program, {kI64}, kI64);
  const Operand hidden = main.let(Op::Dynamic, kI64, {main.parameter(0)});
  const Operand variant = main.let(Op::Variant, sum, {main.let(Op::Construct, sum, {hidden})});
  const BlockId arm = main.block({kI64});
  main.end(Exit::Case, {variant}, {arm});
  main.in(arm).give(main.let(Op::Call, kI64, {main.parameter(0, arm)}, 1));
  main.function().blocks[arm].instructions[0].is_kept = true;
  Sketch find(program, {kI64}, kI64);
  find.give(find.let(Op::Among, kI64, {find.parameter(0), Operand::constant(0)}));
  return program;
}

std::string features_used(const Program& program) {
  std::string text;
  for (const FeatureUse& use : find_features(program)) {
    text += std::string(feature_name(use.feature)) + ": " + use.what + " in " +
            use.place.description + "\n";
  }
  return text;
}

TEST(Features, AreFoundAtTheirFirstUse) {
  Program program = advised_program();
  EXPECT_EQ(features_used(program),
            "wide profile: wide Core in function f0\n"
            "specializer advice: `dynamic` in function f0\n"
            "sparse splits: `among` in function f1\n");
  for (Instruction& each : program.functions[program.entry].blocks[kEntryBlock].instructions) {
    if (each.op != Op::Construct) each.op = Op::Use;
  }
  EXPECT_EQ(find_features(program).at(1).what, "a kept call");
}

TEST(Features, ReleasedProgramsUseOnlyTheirProfile) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(features_used(testing::random_program(seed, {.profile = Profile::P1V0})), "");
    EXPECT_EQ(find_features(testing::random_program(seed, {.transactions = true})).size(), 1U);
  }
}

TEST(Features, TheWideProfileHoldsExactlyTheReleasedTags) {
  for (const OpInfo& row : kOps) {
    EXPECT_EQ(row.feature == Feature::Wide, row.wide_tag >= 0x40 && row.wide_tag <= 0x7a)
        << row.spelling;
  }
}

TEST(Advice, SurvivesEncodingAndChangesNoValue) {
  const Program program = decode_program(encode_program(advised_program()));
  verify(program);
  EXPECT_NE(print_program(program).find("= kept call f1("), std::string::npos);
  for (const auto& [argument, position] : {std::pair{7, 0}, {-3, 1}, {3, -1}}) {
    EXPECT_EQ(evaluate(program, {Value::i64(argument)}).value.as_i64(), position);
  }
}

TEST(Advice, IsTypeChecked) {
  const auto refusal = [](Op op, TypeId first, TypeId element, bool is_kept = false) {
    Program program;
    Sketch main(program, {first, program.types.array(element)}, first);
    std::vector operands{main.parameter(0)};
    if (op == Op::Among) operands.push_back(main.parameter(1));
    main.let(op, op == Op::Among ? kI64 : first, operands);
    main.function().blocks[kEntryBlock].instructions[0].is_kept = is_kept;
    main.give(main.parameter(0));
    return testing::diagnostic_from([&] { verify(program); }).code;
  };
  EXPECT_EQ(refusal(Op::Among, kU8, kU8), "accepted");
  EXPECT_EQ(refusal(Op::Among, kU8, kI8), "TypeMismatch");
  EXPECT_EQ(refusal(Op::Among, kF64, kF64), "TypeMismatch");
  EXPECT_EQ(refusal(Op::Variant, kU8, kU8), "TypeMismatch");
  EXPECT_EQ(refusal(Op::Dynamic, kU8, kU8, true), "InvalidMode");
}

}  // namespace
}  // namespace stagecraft
