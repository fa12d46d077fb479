// Several entries, state and arrays for the host, from Core to the engines.
#include <gtest/gtest.h>

#include "comparison.h"
#include "core/codec.h"
#include "core/printer.h"
#include "core/verifier.h"
#include "policy/policy.h"
#include "specializer/specializer.h"
#include "support/core_sketch.h"
#include "support/random_core.h"

namespace stagecraft::testing {
namespace {

std::vector<EngineCall> random_session(const Program& program, std::uint64_t seed) {
  std::vector<EngineCall> calls;
  for (std::uint64_t call = 8 * seed; calls.size() < 8; ++call) {
    const std::size_t entry = call % program.exports.size();
    calls.push_back({.arguments = random_arguments(program, call, entry),
                     .host = random_host(call, true),
                     .entry = entry});
  }
  return calls;
}

Program specialized(const Program& source, Request request) {
  const Policy& policy = policies().back();
  request.budgets = policy.defaults;
  request.slots.resize(slot_parameters(source).size());
  return specialize_program(source, policy, request).residual;
}

void compare_services(const CoreFeatures& features, EmitOptions options) {
  constexpr std::uint64_t kSeeds = 60;
  Comparison comparison;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Program program = random_program(seed, features);
    options.disabled_passes.assign(seed % 4 == 0 ? 1 : 0, "all");
    options.verify_passes = seed % 4 == 1;
    options.fuel = seed % 4 == 2 ? 1'000'000 : 0;
    comparison.add_one("seed " + std::to_string(seed), program, random_session(program, seed),
                       options);
  }
  const std::vector<Engine> on = options.exceptions ? engines_with_exceptions() : engines();
  EXPECT_GT(comparison.expect_agreement(on), 4 * kSeeds * on.size());
  EXPECT_GT(comparison.expect_agreement_as_c(11), 0U);
}

TEST(Service, ModulesAgreeCallAfterCall) { compare_services({.service = true}, {}); }

TEST(Service, ModulesAgreeWithHandlers) {
  compare_services({.transactions = true, .service = true, .data = true}, {.exceptions = true});
}

// Each entry's first parameter is static.
TEST(Service, ResidualsAgreeCallAfterCall) {
  std::size_t compared = 0;
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    const Program source = random_program(seed, {.handlers = true, .service = true});
    const Value depth = Value::i64(static_cast<std::int64_t>(seed % 5));
    Request request;
    for (const SlotParameter& parameter : slot_parameters(source)) {
      const bool is_first = parameter.id == source.functions[parameter.function].parameters()[0];
      request.slots.push_back(is_first ? std::optional(depth) : std::nullopt);
    }
    Program residual;
    const std::string code = diagnostic_from([&] { residual = specialized(source, request); }).code;
    if (code == "NotStatic" || code == "GuestRejected") continue;
    ASSERT_EQ(code, "accepted") << "seed " << seed;
    Outcome expected;
    Outcome found;
    for (EngineCall& call : random_session(source, seed)) {
      call.arguments[0] = depth;
      expected = evaluate(source, source.exports[call.entry].function, call.arguments, {},
                          call.host, {}, expected.state);
      if (expected.inconclusive()) break;
      found = evaluate(residual, residual.exports[call.entry].function,
                       {call.arguments.begin() + 1, call.arguments.end()}, {}, call.host, {},
                       found.state);
      ASSERT_TRUE(same_outcome(expected, found)) << "seed " << seed << print_program(residual);
      ++compared;
    }
  }
  EXPECT_GT(compared, 600U);
}

TEST(Service, HandlersWithoutCallsNeedNoExceptions) {
  Comparison comparison;
  std::size_t programs = 0;
  for (std::uint64_t seed = 0; programs < 40; ++seed) {
    const Program program = random_program(seed, {.transactions = true, .service = true});
    const std::string code = diagnostic_from([&] { emit_module(program); }).code;
    if (code == "ExceptionsRequired") continue;
    ++programs;
    comparison.add("seed " + std::to_string(seed), program, random_session(program, seed));
  }
  EXPECT_GT(comparison.expect_agreement(engines()), 8 * programs);
}

TEST(Service, ManyEntriesKeepTheirOrderAndParameters) {
  constexpr std::int64_t kEntries = 500;
  Program source;
  std::vector<EngineCall> calls;
  for (std::int64_t index = 0; index < kEntries; ++index) {
    Sketch entry(source, {kI64, kI64}, kI64);
    entry.give(entry.let(Op::Mul, kI64, {entry.parameter(1), number(index % 7)}));
    source.exports.push_back({"f" + std::to_string(index), id_at<FunctionId>(index)});
    calls.push_back({.arguments = {Value::i64(0), Value::i64(index)}, .entry = calls.size()});
  }
  const Program residual = specialized(decode_program(encode_program(source)), {});
  ASSERT_EQ(residual.exports.size(), source.exports.size());
  EXPECT_EQ(residual.exports.back().name, "f499");
  EXPECT_EQ(
      evaluate(residual, residual.exports.back().function, calls.back().arguments).value.as_i64(),
      998);
  Comparison comparison;
  comparison.add_one("many", residual, calls, {});
  EXPECT_EQ(comparison.expect_agreement({Engine::Node}), calls.size());
}

TEST(Service, TheVerifierChecksExportsAndState) {
  const auto code_after = [](const auto& damage) {
    Program program = random_program(3, {.service = true});
    damage(program);
    return diagnostic_from([&] { verify(program); }).code;
  };
  EXPECT_EQ(code_after([](Program& p) { p.exports.push_back(p.exports[0]); }), "DuplicateId");
  EXPECT_EQ(code_after([](Program& p) { p.exports[0].name = "memory"; }), "DuplicateId");
  EXPECT_EQ(code_after([](Program& p) { p.exports[0].function = FunctionId{99}; }), "InvalidCall");
  EXPECT_EQ(code_after([](Program& p) { p.exports[0].written_back = {1}; }), "TypeMismatch");
  EXPECT_EQ(code_after([](Program& p) { p.state.clear(); }), "UnboundLocal");
  EXPECT_EQ(code_after([](Program& p) { p.state[0].length = 1; }), "InvalidType");
  EXPECT_EQ(code_after([](Program& p) { p.state[0].initial = {kCell, 0}; }), "InvalidType");
}

}  // namespace
}  // namespace stagecraft::testing
