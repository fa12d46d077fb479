#include <gtest/gtest.h>

#include "comparison.h"
#include "core/printer.h"
#include "support/core_sketch.h"

namespace stagecraft::testing {
namespace {

TEST(WasmAdvice, AmongSearchesArraysOfEveryInteger) {
  Comparison comparison;
  for (const TypeId type : {kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64}) {
    Program program;
    const TypeId array = program.types.array(type);
    const auto value = [&](Bits bits) { return Value(type, normalize(type, bits)); };
    const Value some =
        Value::array(program.types, array, {value(7), value(~0ULL), value(7), value(0)});
    program.constants.push_back(some);
    const TypeId pair = program.types.tuple({kI64, kI64});
    Sketch main(program, {type, array}, pair);
    const Operand given = main.let(Op::Dynamic, array, {main.parameter(1)});
    main.give(main.let(Op::Tuple, pair,
                       {main.let(Op::Among, kI64, {main.parameter(0), given}),
                        main.let(Op::Among, kI64, {main.parameter(0), Operand::constant(0)})}));
    std::vector<EngineCall> calls;
    for (const Bits wanted : {0ULL, 1ULL, 7ULL, ~0ULL}) {
      calls.push_back({{value(wanted), some}});
      calls.push_back({{value(wanted), Value::array(program.types, array, {})}});
    }
    comparison.add(print_type(program.types, type), program, calls, {});
  }
  EXPECT_GE(comparison.expect_agreement({Engine::Node, Engine::Bun}), 64U);
}

}  // namespace
}  // namespace stagecraft::testing
