// The stack budget, fuel and memory, which the evaluator cannot vouch for.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "comparison.h"

namespace stagecraft::testing {
namespace {

constexpr std::int64_t kBottomless = 100'000'000;

std::vector<Outcome> run_text(const std::string& source, const EmitOptions& options,
                              const std::vector<std::int64_t>& arguments,
                              Engine engine = Engine::Deno) {
  const Program program = compile_text(source);
  return run_on_engine(engine, {{&program, emit_module(program, options), calls_on(arguments)}},
                       120)[0];
}

enum class FrameKind : std::uint8_t { Integers, Floats, Recomputed, UnusedCallee };

/// A function that calls `callee`, with that many values alive across the call in some tier.
std::string heavy_function(const std::string& name, const std::string& callee, FrameKind kind,
                           int values) {
  std::string before;
  std::string after;
  for (int index = 0; index < values; ++index) {
    const std::string product = fmt::format("(n *% {} ^ x)", 2 * index + 3);
    if (kind == FrameKind::Floats) {
      before += fmt::format("let v{} = sqrt({} as f64); y ^= v{} as i64;\n", index, product, index);
      after += fmt::format("r = (r as f64 / v{}) as i64;\n", index);
    } else {
      before += fmt::format("let v{} = {}; y = y *% v{};\n", index, product, index);
      after += fmt::format("r = r *% 3 ^ {};\n",
                           kind == FrameKind::Recomputed ? product : fmt::format("v{}", index));
    }
  }
  return fmt::format(
      "fn {}(n: i64, x: i64) -> i64 {{ if n <= 0 {{ return x; }} let mut y = x;\n"
      "{} let mut r = {}(n - 1, y | 1);\n{} r +% 1 }}\n",
      name, before, callee, after);
}

std::string deep_recursion(FrameKind kind, int values, bool is_mutual) {
  const std::string main = "fn main(n: i64) -> i64 { f(n, n) }\n";
  if (kind == FrameKind::UnusedCallee) {
    // The recursion itself is light, but an engine may inline the heavy function into it.
    return main + heavy_function("g", "f", FrameKind::Integers, values) +
           "fn f(n: i64, x: i64) -> i64 {\n"
           "  if n <= 0 { x } else if n < 50 { g(n, x) +% 1 } else { f(n - 1, x) *% 3 ^ n } }";
  }
  return main + heavy_function("f", is_mutual ? "g" : "f", kind, values) +
         (is_mutual ? heavy_function("g", "f", FrameKind::Integers, 2) : "");
}

/// Frames that keep next to nothing, or whose size comes from something other than their values.
std::vector<std::string> odd_recursions(bool with_handlers) {
  const auto row = [](const char* item, int count) {
    std::string all;
    for (int index = 0; index < count; ++index) all += fmt::format(fmt::runtime(item), index);
    return all;
  };
  // `rare` never runs.
  const auto around = [](const std::string& items, const std::string& rare) {
    return fmt::format(
        "{} fn main(n: i64) {{ f(n as i32); }}\n"
        "fn f(n: i32) -> i32 {{ if n == 0 {{ return 0; }} if n < 0 {{ {} }} f(n -% 1) +% 1 }}",
        items, rare);
  };
  const std::string endless = "fn main(n: i64) -> i32 { if n > 8 { f() } else { 0 } }";
  std::vector<std::string> sources{
      endless + "fn f() -> i32 { f() +% 1 }",
      endless + "fn f() -> i32 { g(); 0 } fn g() { g(); g(); }",
      around(row("host fn h{}();", 200), "for i in n..0 {" + row("h{}();", 200) + "}"),
      around("host fn h(x: f64);", "for i in n..0 {" + row("h({}.5);", 300) + "}"),
      around("host fn h(" + row("a{}: f64,", 200) + ");", "h(" + row("1.0,", 200) + ");"),
      around("error E(" + row("f64,", 200) + ");", "raise E(" + row("1.0,", 200) + ");"),
      around("host fn h() -> i64; fn g(n: i32) -> (" + row("i64,", 200) +
                 ") { if n == -2 { g(n + 1); } (" + row("h(),", 200) + ") }",
             "return g(n).0 as i32;")};
  if (!with_handlers) return sources;
  sources.push_back(around("host fn h();", row("try {{ h(); }} catch Host {{ h(); }}", 5)));
  // Once the handler has run, `h` exhausts the stack for good.
  const std::string then_endless = endless + "fn h() { h(); h(); }";
  sources.push_back(then_endless +
                    "fn f() -> i32 { g(); h(); 0 }"
                    "fn g() { try { g(); } catch StackExhausted {} }");
  sources.push_back(then_endless +
                    "fn f() -> i32 { if g() > 0 { h(); } 0 }"
                    "fn g() -> i32 { try { g() +% 1 } catch StackExhausted { 0 } }");
  return sources;
}

class WasmStackCalibration : public ::testing::TestWithParam<Engine> {};

// The runner refuses if an engine's own overflow ends a call, since `error` is then not set.
TEST_P(WasmStackCalibration, RecursionEndsInTheBudgetInEveryTier) {
  const Engine engine = GetParam();
  if (!is_installed(engine)) GTEST_SKIP();
  // Shallow calls come between the deep ones, so that tiering sees hot code of both kinds.
  std::vector<std::int64_t> depths;
  for (int round = 0; round < 20; ++round) depths.insert(depths.end(), {8, 8, kBottomless});
  std::deque<Program> programs;
  std::vector<EngineJob> jobs;
  const auto add = [&](FrameKind kind, int values, bool is_mutual) {
    const Program& program =
        programs.emplace_back(compile_text(deep_recursion(kind, values, is_mutual)));
    // Clean-up would merge the recomputed products, and so hide them from the engine.
    const EmitOptions options{
        .exceptions = engine != Engine::Node,
        .disabled_passes = std::vector<std::string>(kind == FrameKind::Recomputed ? 1 : 0, "all")};
    jobs.push_back({&program, emit_module(program, options), calls_on(depths)});
  };
  for (const int values : {0, 2, 10, 50, 200, 1'000}) add(FrameKind::Integers, values, false);
  for (const int values : {2, 20, 200}) {
    add(FrameKind::Integers, values, true);
    add(FrameKind::Floats, values, false);
    add(FrameKind::Recomputed, values, false);
    add(FrameKind::UnusedCallee, values, false);
  }
  for (const std::string& source : odd_recursions(engine != Engine::Node)) {
    const Program& program = programs.emplace_back(compile_text(source));
    jobs.push_back(
        {&program, emit_module(program, {.exceptions = engine != Engine::Node}), calls_on(depths)});
  }
  for (const Tier& tier : tiers(engine)) {
    SCOPED_TRACE(tier.name);
    for (const std::vector<Outcome>& outcomes : run_on_engine(engine, jobs, 120, tier.tuning)) {
      for (std::size_t call = 0; call < depths.size(); ++call) {
        ASSERT_EQ(outcomes[call].exhausted, depths[call] == kBottomless ? "stack" : "");
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Engines, WasmStackCalibration,
                         ::testing::Values(Engine::Node, Engine::Deno, Engine::Bun,
                                           Engine::Wasmtime),
                         [](const auto& row) { return std::string(engine_name(row.param)); });

constexpr const char* kDepthProbe = R"(
  fn deepest(n: i64) -> i64 { try { deepest(n + 1) } catch StackExhausted { n } }
  fn dive(n: i64) -> i64 { if n < 0 { 0 } else { dive(n +% 1) *% 3 ^ n } }
  fn main(catches: i64) -> (i64, i64) {
    let mut caught = 0;
    for i in 0..catches { try { dive(i); } catch StackExhausted { caught += 1; } }
    (caught, deepest(0))
  })";

TEST(WasmStack, CatchingLeaksNothing) {
  for (const Engine engine : engines_with_exceptions()) {
    const auto outcomes =
        run_text(kDepthProbe, {.exceptions = true, .stack_budget = 2'000}, {0, 10'000}, engine);
    EXPECT_EQ(outcomes[1].value.fields()[0].as_i64(), 10'000);
    EXPECT_GT(outcomes[0].value.fields()[1].as_i64(), 10);
    EXPECT_EQ(outcomes[1].value.fields()[1].as_i64(), outcomes[0].value.fields()[1].as_i64());
  }
}

constexpr const char* kCounting = R"(
  fn count(n: i64) -> i64 { if n == 0 { 0 } else { 1 + count(n - 1) } }
  fn main(n: i64) -> i64 { count(n) })";

TEST(WasmStack, TheDefaultAllowsThousandsOfSmallFrames) {
  const auto outcomes = run_text(kCounting, {}, {3'000, kBottomless, 3'000}, Engine::Node);
  EXPECT_EQ(outcomes[0].value.as_i64(), 3'000);
  EXPECT_EQ(outcomes[1].exhausted, "stack");
  EXPECT_EQ(outcomes[2].value.as_i64(), 3'000);
}

TEST(WasmStack, OneCheckServesSeveralCallsOfItself) {
  const auto outcomes = run_text(R"(
    fn f(n: i64) -> i64 { if n < 2 { n } else if n & 1 == 0 { f(n - 1) ^ 5 } else { f(n - 2) +% 1 } }
    fn main(n: i64) -> i64 { f(n) })",
                                 {}, {2'001, kBottomless}, Engine::Node);
  EXPECT_EQ(outcomes[0].value.as_i64(), 1'001);
  EXPECT_EQ(outcomes[1].exhausted, "stack");
}

TEST(WasmStack, OnlyDeepProgramsAreCharged) {
  const auto is_charged = [](const std::string& source) {
    const std::string text = emit_flow_text(compile_text(source), {.disabled_passes = {"all"}});
    return text.find("StackExhausted") != std::string::npos;
  };
  EXPECT_TRUE(is_charged(kCounting));
  EXPECT_FALSE(is_charged("fn f(n: i64) -> i64 { n + 1 } fn main(n: i64) -> i64 { f(n) * f(2) }"));
}

TEST(WasmStack, ALongChainWithoutRecursionIsCharged) {
  constexpr int kLength = 2'000;
  std::string source =
      fmt::format("fn main(n: i64) -> i64 {{ f0(n) }} fn f{}(n: i64) -> i64 {{ n }}\n", kLength);
  for (int index = 0; index < kLength; ++index) {
    source += fmt::format("fn f{}(n: i64) -> i64 {{ f{}(n) ^ n }}\n", index, index + 1);
  }
  EXPECT_EQ(
      run_text(source, {.stack_budget = 50'000, .disabled_passes = {"all"}}, {1}, Engine::Node)[0]
          .exhausted,
      "stack");
}

TEST(WasmFuel, StopsLoopsAndCallsAndIsNeverCaught) {
  const auto outcomes = run_text(R"(
    fn tree(n: i64) -> i64 { if n == 0 { 1 } else { tree(n - 1) +% tree(n - 1) } }
    fn spin(n: i64) -> i64 { if n == 1 { loop {} } tree(n) }
    fn main(n: i64) -> i64 { try { spin(n) } catch { -1 } })",
                                 {.exceptions = true, .fuel = 1'000}, {1, 8, 60, 8});
  EXPECT_EQ(outcomes[0].exhausted, "fuel");
  EXPECT_EQ(outcomes[1].value.as_i64(), 256);
  EXPECT_EQ(outcomes[2].exhausted, "fuel");
  EXPECT_EQ(outcomes[3].value.as_i64(), 256);
}

TEST(WasmMemory, AnArrayPastTheAddressSpaceIsAnErrorAndTheInstanceLivesOn) {
  const auto outcomes = run_text("fn main(n: i64) -> i64 { let a = [(n, n, n); n]; a[n - 1].2 }",
                                 {}, {1 << 28, 100'000});
  EXPECT_EQ(outcomes[0].exhausted, "memory");
  EXPECT_EQ(outcomes[1].value.as_i64(), 100'000);
}

TEST(WasmMemory, CellsOutliveReleasedArraysAndRollBackAfterGrowing) {
  Comparison comparison;
  comparison.add("growth", compile_text(R"(
    error Abort;
    fn add(i: i64) { let scratch = [i; 50 + i % 7]; cell_new(scratch[i % 50]); }
    fn main(n: i64) -> (i64, i64) {
      atomically { for i in 0..n { add(i); } }
      try {
        atomically {
          for i in 0..n { atomically { cell_write(cell_at(i), -1); add(i); } }
          raise Abort;
        }
      } catch Abort {}
      atomically {
        let mut sum = 0;
        for i in 0..n { sum = sum *% 3 +% cell_read(cell_at(i)); }
        (sum, cell_count())
      }
    })"),
                 calls_on({3, 5'000, 70}), {.exceptions = true});
  EXPECT_EQ(comparison.expect_agreement({Engine::Deno}), 6U);
}

}  // namespace
}  // namespace stagecraft::testing
