#include "rewrite/to_p1v0.h"

#include <gtest/gtest.h>

#include "core/codec.h"
#include "core/effects.h"
#include "core/printer.h"
#include "core/verifier.h"
#include "support/core_sketch.h"
#include "support/random_core.h"

namespace stagecraft {
namespace {

using testing::number;
using testing::Sketch;

Unit narrowed(Unit wide) {
  infer_effects(wide.program);
  verify(wide.program);
  Unit narrow = to_p1v0(wide);
  verify(narrow.program);
  return narrow;
}

std::int64_t run_on_number(const Program& program, std::int64_t argument) {
  return evaluate(program, {Value::i64(argument)}).value.as_i64();
}

TEST(Narrow, KeepsTheMeaningOfRandomPrograms) {
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    const Program wide = testing::random_program(seed, {.narrowable = true});
    const Program narrow = decode_program(encode_program(narrowed({wide}).program));
    for (std::uint64_t run = 0; run < 4; ++run) {
      const std::vector<Value> arguments = testing::random_arguments(wide, 4 * seed + run);
      ASSERT_TRUE(same_outcome(evaluate(wide, arguments), evaluate(narrow, arguments)))
          << seed << "\n"
          << print_program(wide) << print_program(narrow);
    }
  }
}

TEST(Narrow, RefusesEveryOtherRandomProgramByName) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Program wide = testing::random_program(seed, {.transactions = true});
    const Diagnostic found = testing::diagnostic_from([&] { narrowed({wide}); });
    EXPECT_TRUE(found.code == "accepted" || found.code == "UnsupportedProfileFeature")
        << render(found);
  }
}

TEST(Narrow, LiftsALoopWithItsLiveValuesAndPins) {
  Unit wide;
  Sketch f(wide.program, {kI64, kF64}, kI64);
  const BlockId head = f.block({kI64, kBool});
  const BlockId body = f.block();
  const BlockId exit = f.block();
  f.let(Op::ArenaMark, kMark, {});
  f.end(Exit::Jump, {number(0), Operand::literal(kBool, 1)}, {head});
  const Operand more = f.in(head).let(Op::Le, kBool, {f.parameter(0, head), f.parameter(0)});
  f.end(Exit::If, {f.let(Op::Not, kBool, {more})}, {exit, body});
  f.in(body).end(Exit::Jump,
                 {f.let(Op::Add, kI64, {f.parameter(0, head), number(1)}), f.parameter(1, head)},
                 {head});
  f.in(exit).give(f.parameter(0, head));
  f.function().locals[f.parameter(0, head).local_id()].name = wide.program.debug.names.add("pc");
  f.function().blocks[head].label = wide.program.debug.names.add("loop");
  wide.pins = {{FunctionId{0}, f.parameter(0, head).local_id()}};

  const Unit narrow = narrowed(wide);
  EXPECT_EQ(print_program(narrow.program), R"(core p1v0, entry f0

fn f0(l0: i64, l1: f64) -> i64 {
  tail f1(0, l0)
}

fn f1(pc: i64, l1: i64) -> i64 {  // loop
  let l2: bool = ge l1, pc
  if l2 {
    let l3: i64 = add pc, 1
    tail f1(l3, l1)
  } else {
    return pc
  }
}
)");
  EXPECT_EQ(narrow.pins, (std::vector<Pin>{{FunctionId{1}, LocalId{0}}}));
}

TEST(Narrow, TurnsAPinnedFieldIntoAPinnedParameter) {
  Unit wide;
  const TypeId machine = wide.program.types.intern(
      {.kind = TypeKind::Tuple, .name = "Vm", .fields = {{kF64, "top"}, {kI64, "pc", true}}});
  Sketch entry(wide.program, {kF64}, kI64);
  entry.end(Exit::TailCall, {entry.let(Op::Tuple, machine, {entry.parameter(0), number(4)})}, {},
            1);
  Sketch step(wide.program, {machine}, kI64);
  step.give(step.let(Op::Project, kI64, {step.parameter(0)}, 1));

  const Unit narrow = narrowed(wide);
  EXPECT_EQ(narrow.pins, (std::vector<Pin>{{FunctionId{1}, LocalId{1}}}));
  EXPECT_EQ(print_function(narrow.program, FunctionId{1}),
            R"(fn f1(l0: (f64, i64), pc: i64) -> i64 {
  let l2: f64 = l0.0
  let l3: (f64, i64) = (l2, pc)
  let l4: i64 = l3.1
  return l4
}
)");
}

TEST(Narrow, CutsChainsAndLaddersAtTheDepthLimit) {
  for (const int length : {255, 256, 257, 512, 513, 20'000}) {
    for (const int branch_every : {1, 255, 256, 1'000'000}) {
      Unit wide;
      Sketch f(wide.program, {kI64}, kI64);
      Operand total = f.parameter(0);
      for (int step = 1; step <= length; ++step) {
        total = f.let(Op::Add, kI64, {total, number(1)});
        if (step % branch_every != 0) continue;
        const std::vector<BlockId> arms{f.block(), f.block()};
        f.end(Exit::If, {Operand::literal(kBool, 1)}, arms);
        f.in(arms[1]).give(number(-1));
        f.in(arms[0]);
      }
      f.give(total);
      EXPECT_EQ(run_on_number(narrowed(wide).program, 5), 5 + length);
    }
  }
}

TEST(Narrow, SwitchesOnTheEndsOfTheRange) {
  const std::vector<std::int64_t> labels{INT64_MIN, -1, 0, 7, INT64_MAX};
  Unit wide;
  Sketch f(wide.program, {kI64}, kI64);
  std::vector<Operand> operands{f.parameter(0)};
  std::vector<BlockId> arms;
  for (const std::int64_t label : labels) operands.push_back(number(label));
  for (std::int64_t arm = 0; arm <= std::ssize(labels); ++arm)
    f.in(arms.emplace_back(f.block())).give(number(arm));
  f.in(kEntryBlock).end(Exit::Switch, operands, arms);

  const Program narrow = narrowed(wide).program;
  for (std::int64_t arm = 0; arm < std::ssize(labels); ++arm)
    EXPECT_EQ(run_on_number(narrow, labels[arm]), arm);
  for (const std::int64_t other : {INT64_MIN + 1, -2L, 1L, 8L, INT64_MAX - 1})
    EXPECT_EQ(run_on_number(narrow, other), 5);
}

/// The entry passes its last parameter to a helper, which looks it up in a constant table.
Unit table_lookup(bool entry_takes_array) {
  Unit wide;
  TypeTable& types = wide.program.types;
  wide.program.constants = {Value::array(types, types.array(kI64, Mutability::Unique),
                                         {Value::i64(10), Value::i64(20), Value::i64(30)})};
  Sketch entry(wide.program, {entry_takes_array ? types.array(kF64) : kUnit, kI64}, kI64);
  entry.end(Exit::TailCall, {entry.parameter(1)}, {}, 1);
  Sketch helper(wide.program, {kI64}, kI64);
  helper.give(helper.let(Op::ArrayGet, kI64, {Operand::constant(0), helper.parameter(0)}));
  return wide;
}

TEST(Narrow, RaisesBoundsThroughABorrowedArray) {
  Program narrow = narrowed(table_lookup(true)).program;
  const Value array = Value::array(narrow.types, narrow.types.array(kF64), {});
  const auto look_up = [&](std::int64_t index) {
    return print_outcome(narrow, evaluate(narrow, {array, Value::i64(index)}));
  };
  EXPECT_EQ(look_up(0), "10");
  EXPECT_EQ(look_up(2), "30");
  EXPECT_EQ(look_up(3), "error Bounds");
  EXPECT_EQ(look_up(-1), "error Bounds");
  EXPECT_EQ(testing::diagnostic_from([] { narrowed(table_lookup(false)); }).remedy,
            "use --policy r1-s5");
}

TEST(Narrow, RefusesAtTheSourceLocation) {
  Unit wide;
  wide.program.debug.files = {{"calc.stage", "fn main(x: i64) -> i64 {\n  x / 2\n}\n"}};
  Sketch f(wide.program, {kI64}, kI64);
  f.give(f.let(Op::Div, kI64, {f.parameter(0), number(2)}));
  f.function().blocks[kEntryBlock].instructions[0].origin =
      wide.program.debug.origins.add({0, 27, 5});
  EXPECT_EQ(
      render(testing::diagnostic_from([&] { narrowed(wide); })),
      "calc.stage:2:3: error[UnsupportedProfileFeature]: `div` on i64 is outside profile P1V0, "
      "which policies r1-s1 to r1-s4 use\n"
      "    2 |   x / 2\n"
      "      |   ^^^^^\n"
      "help: use --policy r1-s5\n");
}

TEST(Narrow, IgnoresFunctionsThatNothingCalls) {
  Unit wide;
  Sketch(wide.program, {kU8}, kU8).give(Operand::literal(kU8, 1));
  Sketch(wide.program, {kI64}, kI64).give(number(3));
  wide.program.entry = FunctionId{1};
  EXPECT_EQ(run_on_number(narrowed(wide).program, 0), 3);
}

}  // namespace
}  // namespace stagecraft
