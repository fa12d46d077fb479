// The modules here are written by hand, so that the runner is tested apart from the emitter.
#include "support/engines.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "engines/process.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft {
namespace {

/// `imports` come first in the module, and `rest` after the exports that the ABI requires.
Bytes assemble_module(const std::string& rest, const std::string& imports = "") {
  const testing::ScratchFolder folder;
  const std::string text = folder.write("module.wat", "(module " + imports + R"(
    (memory (export "memory") 1)
    (global $error (export "error") (mut i32) (i32.const 0))
    (global $error_id (export "error_id") (mut i32) (i32.const 0))
    (global $top (mut i32) (i32.const 4096))
    (func (export "reset") (global.set $top (i32.const 4096)))
    (func (export "alloc") (param i32) (result i32)
      global.get $top (global.set $top (i32.add (global.get $top) (i32.const 1024)))))" +
                                                          rest + ")");
  const ProcessResult result = run_process(
      {.arguments = {"wat2wasm", "--enable-exceptions", text, "-o", folder.path("module.wasm")}});
  EXPECT_EQ(result.errors, "");
  const std::string binary = testing::read_text(folder.path("module.wasm"));
  return {binary.begin(), binary.end()};
}

void declare_entry(Program& program, const std::vector<TypeId>& parameters, TypeId result) {
  Function entry{.result = result};
  Block block;
  for (const TypeId type : parameters) block.parameters.push_back(entry.add_local(type));
  entry.blocks.add(block);
  program.entry = program.functions.add(entry);
}

void expect_outcomes(const std::vector<Engine>& engines, const EngineJob& job,
                     const std::vector<Outcome>& expected) {
  for (const Engine engine : engines) {
    const std::vector<Outcome> found = run_on_engine(engine, {job}).at(0);
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(same_outcome(found[i], expected[i]))
          << engine_name(engine) << ", call " << i << ": " << print_outcome(*job.program, found[i]);
    }
  }
}

std::string refusal_of(Engine engine, const EngineJob& job, unsigned seconds = 600) {
  try {
    run_on_engine(engine, {job}, seconds);
  } catch (const Refusal& refusal) {
    return refusal.code();
  }
  return "none";
}

TEST(Engines, WasmtimeIsInstalled) {
  if (!is_installed(Engine::Wasmtime)) GTEST_SKIP() << "no test runs on Wasmtime";
  EXPECT_EQ(testing::engines().back(), Engine::Wasmtime);
}

TEST(Engines, ScalarsCrossBitForBitInEveryTier) {
  Program program;
  const std::vector<TypeId> types{kF64, kU64, kI8, kU32};
  const TypeId tuple = program.types.tuple(types);
  declare_entry(program, types, tuple);
  const std::vector<Value> values{
      Value::f64(-0.0), {kU64, ~Bits{1}}, {kI8, ~Bits{4}}, {kU32, 0xfffffffe}};
  const EngineJob job{&program,
                      assemble_module(R"(
    (func (export "main") (param f64 i64 i32 i32) (result f64 i64 i32 i32)
      local.get 0 local.get 1 local.get 2 local.get 3))"),
                      {{values}}};
  for (const Engine engine : testing::engines()) {
    for (const testing::Tier& tier : testing::tiers(engine)) {
      const Outcome outcome = run_on_engine(engine, {job}, 600, tier.tuning).at(0).at(0);
      EXPECT_TRUE(same_value(outcome.value, Value::aggregate(tuple, 0, values)))
          << engine_name(engine) << ", " << tier.name;
    }
  }
}

TEST(Engines, ReadsBackWrittenArraysAndNestedResults) {
  Program program;
  TypeTable& types = program.types;
  const TypeId row = types.array(kU8), rows = types.array(row);
  const TypeId buffer = types.array(kU8, Mutability::Unique);
  declare_entry(program, {rows, buffer}, rows);
  const Value table = Value::array(
      types, rows,
      {Value::packed_array(types, row, {1, 2, 3}), Value::packed_array(types, row, {})});
  const EngineJob job{&program,
                      assemble_module(R"(
    (func (export "main") (param i32 i32 i32 i32) (result i32 i32)
      (i32.store8 (local.get 2) (i32.load8_u offset=2 (i32.load (local.get 0))))
      local.get 0 local.get 1))"),
                      {{{table, Value::packed_array(types, buffer, {9, 0})}}}};
  expect_outcomes(
      testing::engines(), job,
      {{.value = table, .written_arrays = {Value::packed_array(types, buffer, {3, 0})}}});
}

TEST(Engines, PlaysTheHostScript) {
  Program program;
  program.imports = {{"unused", {}, kF64}, {"get", {}, kU8}, {"put", {kU8}, kUnit}};
  declare_entry(program, {}, kU8);
  const Bytes module = assemble_module(
      R"((func (export "main") (result i32) call $get call $put call $get))",
      R"((import "env" "get" (func $get (result i32))) (import "env" "put" (func $put (param i32))))");
  const HostEvent get{"get"}, put{"put", {{kU8, 1}}};
  expect_outcomes(
      testing::engines(), {&program, module, {{.host = {{257}, {1}}}, {.host = {{257}}}}},
      {{.kind = Outcome::Kind::Raised, .error = ErrorTag::Host, .host_calls = {get, put}},
       {.value = {kU8, 255}, .host_calls = {get, put, get}}});
}

TEST(Engines, ConvertsRepliesThatComeInPieces) {
  Program program;
  program.imports = {{"flag", {}, kBool}, {"real", {}, kF64}, {"wide", {}, kI64}};
  const TypeId tuple = program.types.tuple({kBool, kF64, kI64, kI64});
  declare_entry(program, {}, tuple);
  const Bytes module = assemble_module(
      R"((func (export "main") (result i32 f64 i64 i64) call 0 call 1 call 2 call 2))",
      R"((import "env" "flag" (func (result i32))) (import "env" "real" (func (result f64)))
         (import "env" "wide" (func (result i64))))");
  for (const Engine engine : testing::engines()) {
    std::vector<std::vector<std::int64_t>> pieces{{-3, INT64_MIN}, {}};
    std::size_t taken = 0;
    const LiveHost live{[&] { return pieces.at(taken++); },
                        [](const HostEvent& call) { return call.import == "wide"; }};
    expect_outcomes({engine}, {&program, module, {{.host = {{2}}, .live = live}}},
                    {{.value = Value::aggregate(tuple, 0,
                                                {Value::boolean(false), Value::f64(-3),
                                                 Value::i64(INT64_MIN), Value::i64(-1)}),
                      .host_calls = {{"flag"}, {"real"}}}});
  }
}

TEST(Engines, ReadsErrorsFromTraps) {
  Program program;
  declare_entry(program, {kI32}, kUnit);
  const Bytes module = assemble_module(R"(
    (func (export "main") (param i32) (global.set $error (local.get 0)) unreachable))");
  expect_outcomes(testing::engines(), {&program, module, {{{{kI32, 2}}}, {{{kI32, 6}}}}},
                  {{.kind = Outcome::Kind::Raised, .error = ErrorTag::Bounds},
                   {.kind = Outcome::Kind::Exhausted, .exhausted = "fuel"}});
  for (const Engine engine : testing::engines()) {
    EXPECT_EQ(refusal_of(engine, {&program, module, {{{{kI32, 0}}}}}), "EngineFailed");
  }
}

TEST(Engines, ReadsPayloadsFromExceptions) {
  Program program;
  program.error_type = make_error_type(program.types, {{"Quiet"}, {"Loud", {{kI64}, {kF64}}}});
  declare_entry(program, {}, kUnit);
  const Bytes module = assemble_module(R"(
    (tag $loud (param i64 f64)) (export "error.Loud" (tag $loud))
    (func (export "main")
      (global.set $error (i32.const 4)) (global.set $error_id (i32.const 1))
      (throw $loud (i64.const -7) (f64.const 0.5))))");
  expect_outcomes(testing::engines_with_exceptions(), {&program, module, {{}}},
                  {{.kind = Outcome::Kind::Raised,
                    .error = id_at<ErrorTag>(index_of(ErrorTag::FirstUser) + 1),
                    .payload = {Value::i64(-7), Value::f64(0.5)}}});
}

TEST(Engines, RefusesWhatCannotRunToItsEnd) {
  Program program;
  declare_entry(program, {}, kUnit);
  const EngineJob endless{
      &program, assemble_module(R"((func (export "main") loop br 0 end))"), {{}}};
  EXPECT_EQ(refusal_of(Engine::Node, {&program, {1, 2, 3}, {{}}}), "EngineFailed");
  EXPECT_EQ(refusal_of(Engine::Node, endless, 1), "EngineTimedOut");
  setenv("STAGECRAFT_NODE", "echo", 1);
  EXPECT_EQ(refusal_of(Engine::Node, endless), "EngineFailed");
  setenv("STAGECRAFT_NODE", "/no/such/node", 1);
  EXPECT_EQ(refusal_of(Engine::Node, endless), "EngineMissing");
  unsetenv("STAGECRAFT_NODE");
}

}  // namespace
}  // namespace stagecraft
