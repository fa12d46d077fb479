#include "core/evaluator.h"

#include <gtest/gtest.h>

#include "core/effects.h"
#include "core/printer.h"
#include "core/verifier.h"
#include "support/core_sketch.h"

namespace stagecraft {
namespace {

using testing::number;
using testing::Sketch;

void finish_sketch(Program& program) {
  infer_effects(program);
  verify(program);
}

/// Calls itself until its argument is 0, and returns 0.
Program countdown(Profile profile, bool in_tail_position) {
  Program program{.profile = profile};
  Sketch f(program, {kI64}, kI64);
  const std::vector<BlockId> arms{f.block(), f.block()};
  f.end(Exit::If, {f.let(Op::Lt, kBool, {f.parameter(0), number(1)})}, arms);
  f.in(arms[0]).give(f.parameter(0));
  const Operand less = f.in(arms[1]).let(Op::Sub, kI64, {f.parameter(0), number(1)});
  if (in_tail_position) {
    f.end(Exit::TailCall, {less});
  } else {
    f.give(f.let(Op::Call, kI64, {less}));
  }
  finish_sketch(program);
  return program;
}

TEST(Evaluator, CountsStepsExactly) {
  const Program program = countdown(Profile::P1V0, true);
  // Each round is two Lets with their rvalues, an If and a TailCall. The last is a Let, If, Return.
  constexpr std::uint64_t kSteps = 1000 * 6 + 4;
  const Outcome enough = evaluate(program, {Value::i64(1000)}, {.steps = kSteps, .call_depth = 0});
  EXPECT_EQ(print_outcome(program, enough), "0");
  EXPECT_EQ(enough.steps, kSteps);
  EXPECT_EQ(evaluate(program, {Value::i64(1000)}, {.steps = kSteps - 1}).exhausted, "steps");
}

TEST(Evaluator, LimitsCallDepthByProfile) {
  const Program frozen = countdown(Profile::P1V0, false);
  EXPECT_FALSE(evaluate(frozen, {Value::i64(256)}).inconclusive());
  EXPECT_EQ(evaluate(frozen, {Value::i64(257)}).exhausted, "stack");
  const Program wide = countdown(Profile::Wide, false);
  EXPECT_FALSE(evaluate(wide, {Value::i64(200'000)}, {.call_depth = 200'000}).inconclusive());
}

TEST(Evaluator, RefusesWrongArguments) {
  const Program program = countdown(Profile::P1V0, true);
  EXPECT_THROW(evaluate(program, {}), Refusal);
  EXPECT_THROW(evaluate(program, {Value::f64(1)}), Refusal);
}

TEST(Evaluator, CatchesExhaustionAndSaysSo) {
  Program program = countdown(Profile::Wide, false);
  program.error_type = make_error_type(program.types, {});
  program.entry = FunctionId{1};
  Sketch f(program, {}, kI64);
  const Operand result = f.let(Op::Call, kI64, {number(1'000'000)});
  const std::vector<BlockId> arms{f.block(), f.block({program.error_type})};
  f.end(Exit::Try, {}, arms);
  f.in(arms[0]).give(result);
  f.in(arms[1]).give(number(-1));
  finish_sketch(program);
  const Outcome outcome = evaluate(program, {});
  EXPECT_EQ(outcome.value.as_i64(), -1);
  EXPECT_TRUE(outcome.inconclusive());
}

TEST(Evaluator, RecordsEffectsUpToAnError) {
  Program program;
  const TypeId bytes = program.types.array(kU8, Mutability::Unique);
  program.imports = {{"ask", {kI64}, kU16}};
  Sketch f(program, {bytes, kI64}, kUnit);
  const Operand reply = f.let(Op::HostCall, kU16, {f.parameter(1)});
  f.let(Op::StoreBe, kUnit, {f.parameter(0), number(1), reply});
  f.give(f.let(Op::StoreLe, kUnit, {f.parameter(0), f.parameter(1), reply}));
  finish_sketch(program);

  const Value array = Value::packed_array(program.types, bytes, {9, 9, 9});
  const auto run = [&](std::int64_t offset, const HostScript& host) {
    return print_outcome(program, evaluate(program, {array, Value::i64(offset)}, {}, host));
  };
  EXPECT_EQ(run(0, {{0x70102}}), "()\nhost ask(0)\nwrote [2, 1, 2]");
  EXPECT_EQ(run(2, {}), "error Bounds\nhost ask(2)\nwrote [9, 255, 255]");
  EXPECT_EQ(run(-1, {}), "error Bounds\nhost ask(-1)\nwrote [9, 255, 255]");
  EXPECT_EQ(run(0, {.throwing_calls = {0}}), "error Host\nhost ask(0)\nwrote [9, 9, 9]");
}

TEST(Evaluator, RollsBackNestedTransactions) {
  for (const bool reads_stale_cell : {false, true}) {
    Program program;
    Sketch f(program, {}, program.types.tuple({kI64, kI64}));
    f.let(Op::TxnBegin, kUnit, {});
    const Operand old_cell = f.let(Op::CellNew, kCell, {number(5)});
    f.let(Op::TxnBegin, kUnit, {});
    const Operand lost_cell = f.let(Op::CellNew, kCell, {number(6)});
    f.let(Op::TxnBegin, kUnit, {});
    f.let(Op::CellWrite, kUnit, {old_cell, number(99)});
    f.let(Op::TxnCommit, kUnit, {});
    f.let(Op::TxnRollback, kUnit, {});
    f.let(Op::CellNew, kCell, {number(7)});
    const Operand value = f.let(Op::CellRead, kI64, {reads_stale_cell ? lost_cell : old_cell});
    const Operand count = f.let(Op::CellCount, kI64, {});
    f.give(f.let(Op::Tuple, f.function().result, {value, count}));
    finish_sketch(program);
    EXPECT_EQ(print_outcome(program, evaluate(program, {})),
              reads_stale_cell ? "error StaleCell" : "(5, 2)");
  }
}

TEST(Printer, ShowsBlocksWithUniqueEscapedNames) {
  Program program;
  auto& names = program.debug.names;
  Sketch f(program, {kI64}, kI64);
  const BlockId join = f.block({kI64});
  const std::vector<BlockId> arms{f.block(), f.block()};
  f.end(Exit::Jump, {f.let(Op::Neg, kI64, {f.parameter(0)}, 0, Mode::Checked)}, {join});
  f.in(join).end(Exit::Switch, {f.parameter(0, join), number(-3)}, arms);
  f.in(arms[0]).end(Exit::Raise, {}, {}, index_of(ErrorTag::Bounds));
  f.in(arms[1]).give(f.parameter(0, join));
  for (Local& local : f.function().locals) local.name = names.add("x");
  f.function().name = names.add("a\"b");
  f.function().blocks[join].label = names.add("pc=1\n");
  finish_sketch(program);
  EXPECT_EQ(print_function(program, program.entry),
            R"(fn "a\"b"(x: i64) -> i64 raises Overflow, Bounds {
  let x'2: i64 = neg.checked x
  jump b1(x'2)
b1(x'3: i64):  // pc=1\n
  switch x'3 { -3 => b2, _ => b3 }
b2:
  raise Bounds
b3:
  return x'3
}
)");
}

TEST(Printer, PutsTheCaretUnderCharactersNotBytes) {
  DebugInfo debug;
  debug.files = {{"a.stage", "\xef\xbb\xbf\t\"\xc3\xa9\" + \x1b\r\n"}};
  EXPECT_EQ(render({"Code", "message", debug.place(debug.origins.add({0, 9, 1}))}),
            "a.stage:1:6: error[Code]: message\n"
            "    1 | \t\"\xc3\xa9\" + ?\n"
            "      | \t    ^\n");
}

}  // namespace
}  // namespace stagecraft
