#include <gtest/gtest.h>

#include "core/evaluator.h"
#include "corevm/term_writer.h"
#include "policy/budgets.h"
#include "specializer/specializer.h"
#include "support/random_core.h"

namespace stagecraft {
namespace {

using corevm::i64_literal;
using corevm::TermWriter;

Program empty_p1v0(std::size_t functions) {
  Program program{.profile = Profile::P1V0};
  program.functions.resize(functions);
  return program;
}

TermWriter start_plain(Program& program, std::size_t id, const std::string& name, TypeId result) {
  TermWriter out(program, id_at<FunctionId>(id), name, result);
  out.function().regions.clear();
  return out;
}

/// count(i, n) = if i < n then count(i + 1, n) else i, with `padding` Lets in the loop.
Program counting_program(Mode mode = Mode::Wrapping, int padding = 0) {
  Program program = empty_p1v0(1);
  TermWriter out = start_plain(program, 0, "count", kI64);
  const Operand i = out.parameter(kI64, "i");
  const Operand n = out.parameter(kI64, "n");
  out.branch(out.let(Op::Lt, kBool, {i, n}), [&](bool more) {
    if (!more) return out.give(i);
    const Operand next = out.let(Op::Add, kI64, {i, i64_literal(1)});
    out.function().blocks[BlockId{1}].instructions.back().mode = mode;
    for (int let = 0; let < padding; ++let) out.let(Op::Mul, kI64, {n, i});
    out.tail_call(program.entry, {next, n});
  });
  if (mode == Mode::Checked) out.function().effects = {ErrorTag::Overflow};
  return program;
}

/// Returns a pair of pairs, `levels` deep, of its argument.
Program doubling_program(int levels) {
  Program program = empty_p1v0(1);
  TermWriter out = start_plain(program, 0, "main", kUnit);
  Operand value = out.parameter(kI64, "x");
  TypeId type = kI64;
  for (int level = 0; level < levels; ++level) {
    type = program.types.tuple({type, type});
    value = out.let(Op::Tuple, type, {value, value});
  }
  out.function().result = type;
  out.give(value);
  return program;
}

Diagnostic refusal_of(const Program& program, const char* policy_name,
                      std::vector<std::optional<Value>> slots,
                      const std::string& field = "variants", std::uint64_t limit = 1'000'000) {
  const Policy& policy = policy_named(policy_name);
  Request request{std::move(slots), {}, policy.defaults};
  try {
    set_budget_field(policy, request.budgets, field, limit);
    specialize_program(program, policy, request);
  } catch (const Refusal& refusal) {
    return refusal.diagnostics().front();
  }
  return {"none"};
}

void expect_mentions(const Diagnostic& diagnostic, const std::string& code,
                     const std::vector<std::string>& phrases) {
  EXPECT_EQ(diagnostic.code, code);
  for (const std::string& phrase : phrases) {
    EXPECT_NE(render(diagnostic).find(phrase), std::string::npos)
        << phrase << " is not in " << render(diagnostic);
  }
}

TEST(ExactRefusals, DivergenceNamesTheCounterAndPointsToR1S4) {
  const std::vector<std::string> phrases{"function count", "differing in i.", "R1-S4",
                                         "--policy r1-s4"};
  expect_mentions(refusal_of(counting_program(), "r1-s3", {Value::i64(0), std::nullopt}),
                  "PartialValueBudgetExceeded", phrases);
  expect_mentions(refusal_of(counting_program(), "r1-s1", {Value::i64(0), std::nullopt}),
                  "VariantBudgetExceeded", phrases);
  expect_mentions(refusal_of(counting_program(Mode::Wrapping, 200), "r1-s1",
                             {Value::i64(0), std::nullopt}, "steps", 5'000'000),
                  "StepBudgetExceeded", {"--budget steps=N"});
}

TEST(ExactRefusals, AdmissionNamesTheFunctionAndTheFirstPolicyThatFits) {
  expect_mentions(
      refusal_of(counting_program(Mode::Checked), "r1-s2", {std::nullopt, std::nullopt}),
      "UnsupportedEffects", {"function count", "Checked", "--policy r1-s4"});
  expect_mentions(refusal_of(doubling_program(1), "r1-s1", {std::nullopt}), "UnsupportedType",
                  {"function main", "--policy r1-s2"});
  Program wide = counting_program();
  wide.profile = Profile::Wide;
  for (const char* policy : {"r1-s3", "r1-s4"}) {
    expect_mentions(refusal_of(wide, policy, {std::nullopt, std::nullopt}), "UnsupportedProfile",
                    {"--policy r1-s5"});
  }
}

TEST(ExactRefusals, RequestsAndBudgetsAreValidated) {
  const Program program = counting_program();
  const std::vector<std::optional<Value>> slots{Value::i64(0), Value::i64(3)};
  const auto code_with = [&](const char* field, std::uint64_t limit) {
    return refusal_of(program, "R1-S3", slots, field, limit).code;
  };
  EXPECT_EQ(code_with("VARIANTS", 4), "none");
  EXPECT_EQ(code_with("variants", 3), "VariantBudgetExceeded");
  EXPECT_EQ(code_with("b0.rounds", 0), "ZeroBudget");
  EXPECT_EQ(code_with("b0.rounds", 65'537), "BudgetHardCapExceeded");
  EXPECT_EQ(code_with("b0.nodes", 5), "NodeBudgetExceeded");
  EXPECT_EQ(code_with("r0a.static_value_nodes", 2), "none");
  EXPECT_EQ(code_with("r0a.static_value_nodes", 1), "StaticValueBudgetExceeded");
  EXPECT_EQ(code_with("steps", 1), "UnknownBudgetField");
  const std::vector<std::optional<Value>> dynamic(2);
  EXPECT_EQ(refusal_of(program, "r1-s3", dynamic, "b0.rounds", 1).code, "FixpointBudgetExceeded");
  EXPECT_EQ(refusal_of(program, "r1-s3", dynamic, "b0.call_edges", 1).code,
            "CallEdgeBudgetExceeded");
  EXPECT_EQ(refusal_of(program, "r1-s4", slots, "b0.nodes", 1).code, "UnknownBudgetField");
  EXPECT_EQ(refusal_of(program, "r1-s3", {std::nullopt}).code, "EntrySlotArity");
  EXPECT_EQ(refusal_of(program, "r1-s3", {Value::f64(0), std::nullopt}).code,
            "StaticValueTypeMismatch");
}

TEST(ExactRefusals, AResultTooDeepToSpellOutIsRejected) {
  EXPECT_EQ(refusal_of(doubling_program(8), "r1-s2", {std::nullopt}).code, "none");
  EXPECT_EQ(refusal_of(doubling_program(9), "r1-s2", {std::nullopt}).code, "ResidualRejected");
}

TEST(ExactStrategy, ResidualsOfRandomProgramsAgreeWithTheirSources) {
  // Random programs have more loops than a released policy admits, which the engine does not mind.
  Policy policy = policy_named("r1-s3");
  policy.admits.recursive_components.reset();
  policy.defaults.r1[Counter::Variants] = 2000;
  int compared = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const Program source =
        testing::random_program(seed, {.profile = Profile::P1V0, .checked_arithmetic = false});
    const std::vector<Value> arguments = testing::random_arguments(source, seed);
    Request request{.budgets = policy.defaults};
    std::vector<Value> dynamic;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const bool is_static = (seed >> i) % 2 == 1 && !source.types.holds_array(arguments[i].type());
      request.slots.push_back(is_static ? std::optional(arguments[i]) : std::nullopt);
      if (!is_static) dynamic.push_back(arguments[i]);
    }
    try {
      const Program residual = specialize_program(source, policy, request).residual;
      EXPECT_TRUE(same_outcome(evaluate(source, arguments), evaluate(residual, dynamic))) << seed;
      ++compared;
    } catch (const Refusal& refusal) {
      EXPECT_TRUE(refusal.code().ends_with("BudgetExceeded")) << seed << ": " << refusal.what();
    }
  }
  EXPECT_GT(compared, 100);
}

}  // namespace
}  // namespace stagecraft
