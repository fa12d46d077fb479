// Shapes of control flow and of signatures that Wasm has no direct form for.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "comparison.h"

namespace stagecraft::testing {
namespace {

void expect_all_runs_agree(const std::string& source, const std::vector<std::int64_t>& arguments) {
  Comparison comparison;
  comparison.add("the program", compile_text(source), calls_on(arguments));
  EXPECT_EQ(comparison.expect_agreement({Engine::Node, Engine::Bun}), 4 * arguments.size());
}

/// States that tail-call each other at random, and permute their arguments on the way.
std::string random_state_machine(std::uint64_t seed, std::uint64_t states) {
  std::mt19937_64 random(seed);
  const auto next = [&] {
    constexpr std::array kArguments{"a, b, c", "b, a, c", "b, c, a", "c, a +% b, b", "a, a, c ^ b"};
    const std::uint64_t state = random() % states;
    return fmt::format("s{}(n - 1, {})", state, kArguments[random() % kArguments.size()]);
  };
  std::string source = "fn main(n: i64) -> i64 { s0(n, n *% 77, 5, n *% n) }\n";
  for (std::uint64_t state = 0; state < states; ++state) {
    source += fmt::format(
        "fn s{0}(n: i64, a: i64, b: i64, old: i64) -> i64 {{ let c = old *% 31 +% {0};\n"
        "if n <= 0 {{ return a ^ (b *% 3) ^ c; }} match (c >> 3) & 7 {{",
        state);
    for (std::uint64_t arm = random() % (state % 4 == 0 ? 7 : 2); arm > 0; --arm) {
      source += fmt::format("{} => {}, ", arm, next());
    }
    source += fmt::format("_ => {} }} }}\n", next());
  }
  return source;
}

TEST(WasmStructure, IrreducibleStateMachines) {
  Comparison comparison;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    comparison.add(fmt::format("seed {}", seed), compile_text(random_state_machine(seed, 2 + seed)),
                   calls_on({0, 7, 100, 1001}));
  }
  EXPECT_EQ(comparison.expect_agreement({Engine::Node}), 60U * 2 * 4);
}

/// Level k runs from `enter k` to `leave k`, which may go round again. With `side_entry`, `main`
/// can also start at the `leave` of any level.
std::string nested_loops(int depth, bool side_entry) {
  std::string source = "fn main(n: i64) -> i64 { match n {";
  for (int level = 1; side_entry && level < depth; ++level) {
    source += fmt::format("{0} => leave{0}(20, n), ", level);
  }
  source += "_ => enter0(20, n) } }\n";
  for (int level = 0; level < depth; ++level) {
    source += fmt::format(
        "fn enter{0}(n: i64, x: i64) -> i64 {{ {1}(n, x *% 5 +% 1) }}\n"
        "fn leave{0}(n: i64, x: i64) -> i64 {{\n"
        "  if n > 0 && (x >> 9) & 63 == 0 {{ enter{0}(n - 1, x) }} else {{ {2} }} }}\n",
        level,
        level + 1 < depth ? fmt::format("enter{}", level + 1) : fmt::format("leave{}", level),
        level > 0 ? fmt::format("leave{}(n, x +% 513)", level - 1) : "x");
  }
  return source;
}

TEST(WasmStructure, TenThousandNestedLoops) {
  Comparison comparison;
  comparison.add_one("the nest", compile_text(nested_loops(10'000, false)), calls_on({0, 9}),
                     {.disabled_passes = {"all"}});
  EXPECT_EQ(comparison.expect_agreement({Engine::Node}), 2U);
}

TEST(WasmStructure, NestedLoopsWithSideEntries) {
  expect_all_runs_agree(nested_loops(100, true), {0, 1, 2, 50, 98, 99});
}

TEST(WasmStructure, TailCallsAmongCalledFunctionsTakeNoStack) {
  for (const int functions : {2, 9}) {
    std::string source;
    std::string total = "0";
    for (int index = 0; index < functions; ++index) {
      const char* type = index % 2 == 0 ? "i64" : "u8";
      const int next = (index + 1) % functions;
      source += fmt::format(
          "fn f{0}(x: {1}, n: i64) -> i64 {{\n"
          "  if n == 0 {{ x as i64 }} else {{ f{2}((x +% {0}) as {3}, n - 1) }} }}\n",
          index, type, next, next % 2 == 0 ? "i64" : "u8");
      total += fmt::format(" *% 3 +% f{}(1, n)", index);
    }
    expect_all_runs_agree(source + "fn main(n: i64) -> i64 { " + total + " }", {0, 5, 50'000});
  }
}

TEST(WasmStructure, SmallRecursionsKeepTheirHandlersWhenInlinedIntoThemselves) {
  constexpr std::array kBodies{
      "f(n - 1) +% f(n - 2)",
      "(try { f(n - 1) } catch Odd(k) { k }) +% f(n - 2)",
      "try { f(n -% 1) } catch Host { f(n -% 2) ^ 3 }",
      "(try { f(n - 2) } catch DivisionByZero { 7 }) / f(n - 1)",
      "try { f(n - 1) ^ f(n - 3) } catch { -1 }",
  };
  Comparison comparison;
  for (const char* body : kBodies) {
    std::vector<EngineCall> calls = calls_on({0, 1, 2, 3, 4, 5, 6, 9});
    for (EngineCall& call : calls) call.host.throwing_calls = {1, 2, 5};
    const Program program = compile_text(fmt::format(
        "error Odd(i64); host fn ask(n: i64) -> i64; fn main(n: i64) -> i64 {{ f(n) }}\n"
        "fn f(n: i64) -> i64 {{\n"
        "  if n == -1 {{ raise Odd(n); }} if n < 1 {{ return ask(n) +% 1; }} ({}) }}",
        body));
    EXPECT_GT(emit_module(program, {.exceptions = true}).size(),
              emit_module(program, {.exceptions = true, .disabled_passes = {"recursion"}}).size())
        << body;
    comparison.add(body, program, calls, {.exceptions = true});
  }
  EXPECT_EQ(comparison.expect_agreement({Engine::Bun}), 2 * 8 * kBodies.size());
}

TEST(WasmStructure, SwitchesOfEveryDensity) {
  std::vector<std::int64_t> keys{INT64_MIN, -(std::int64_t{1} << 32), std::int64_t{1} << 32,
                                 (std::int64_t{1} << 32) + 2, INT64_MAX};
  for (std::int64_t key = -6; key < 9; ++key) keys.push_back(key);
  for (std::int64_t key = 500; key < 530; key += 3) keys.push_back(key);
  std::string wide;
  std::string narrow;
  std::vector<std::int64_t> probes;
  for (const std::int64_t key : keys) {
    wide += fmt::format("{} => {}, ", key, probes.size());
    if (key > -1000 && key < 1000) narrow += fmt::format("{} => {}, ", key, probes.size());
    probes.insert(probes.end(), {key, key ^ 1, key ^ (std::int64_t{1} << 32)});
  }
  expect_all_runs_agree(
      fmt::format("fn main(n: i64) -> (i64, i64) {{\n"
                  "  (match n {{ {} _ => -1 }}, match n as i16 {{ {} _ => -1 }}) }}",
                  wide, narrow),
      probes);
}

TEST(WasmStructure, MoreArgumentsAndResultsThanEnginesAccept) {
  std::string types;
  std::string start;
  std::string rotated;
  constexpr int kWidth = 1'100;
  for (int index = 0; index < kWidth; ++index) {
    types += "i64, ";
    start += fmt::format("n + {}, ", index);
    rotated += fmt::format("r.{}, ", (index + 1) % kWidth);
  }
  expect_all_runs_agree(
      fmt::format(
          "type Row = ({});\n"
          "fn turn(n: i64, row: Row) -> Row {{\n"
          "  if n == 0 {{ return row; }} let r = turn(n - 1, row); ({}) }}\n"
          "fn main(n: i64) -> (i64, i64, i64) {{ let r = turn(n, ({})); (r.0, r.998, r.1099) }}",
          types, rotated, start),
      {0, 3});
}

TEST(WasmStructure, VariantsOverlapUnlessTheHostSeesThem) {
  const std::string source = R"(
    enum Shown { A(i64), B(i64) }
    enum Own { One(i64), Two(u8, i64), Either(Shown), Flag(u8) }
    const TABLE: [Own] = [Own::Two(1, -2), Own::Either(Shown::B(3)), Own::One(4), Own::Flag(5)];
    fn pick(n: i64) -> Own { if n == 4 { Own::Two(6, 7) } else { TABLE[n] } }
    fn main(n: i64) -> Shown {
      let mut copies = [pick(n); 2];
      copies[n & 1] = pick(n / 2);
      match copies[0] {
        Own::One(x) => Shown::A(x),
        Own::Two(x, y) => Shown::B(x as i64 + y),
        Own::Either(shown) => shown,
        Own::Flag(x) => Shown::A(x as i64),
      }
    })";
  const std::string graph = emit_flow_text(compile_text(source), {.disabled_passes = {"all"}});
  EXPECT_NE(graph.find("fn main -> (u32, i64, i64)\n"), std::string::npos) << graph;
  EXPECT_NE(graph.find("fn pick -> (u32, i64, u8, u32, i64)\n"), std::string::npos) << graph;
  expect_all_runs_agree(source, {0, 1, 2, 3, 4, 5});
}

TEST(WasmStructure, IndicesAreCheckedInAllSixtyFourBits) {
  expect_all_runs_agree(
      "fn main(n: i64) -> u32 { let mut a = [7u8; 6]; a[n] = 1; load_u32_be(a, n) }",
      {0, 2, 3, 5, 6, -1, std::int64_t{1} << 32, (std::int64_t{1} << 32) + 1, INT64_MIN,
       INT64_MAX});
}

}  // namespace
}  // namespace stagecraft::testing
