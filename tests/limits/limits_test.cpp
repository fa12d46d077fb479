// Input past a limit of docs/limits.md is refused by name, within a cap on memory and CPU time.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <functional>

#include "engines/process.h"
#include "support/scratch.h"

namespace stagecraft::testing {
namespace {

constexpr int kVeryDeep = 200'000;

std::string repeat(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

std::string nest(std::string_view open, std::string_view core, std::string_view close) {
  return repeat(open, kVeryDeep) + std::string(core) + repeat(close, kVeryDeep);
}

/// `line` once for each level from 1, with {0} for that level and {1} for the one below.
std::string levels(std::string_view line, int count) {
  std::string all;
  for (int i = 1; i <= count; ++i) all += fmt::format(fmt::runtime(line), i, i - 1) + "\n";
  return all;
}

std::string main_giving(const std::string& body) {
  return "fn main(x: i64) -> i64 { " + body + " }";
}

struct PastLimit {
  std::string name;
  std::string refusal;
  std::function<std::string()> source;  ///< The text of `in.stage`.
  /// For bash, in the folder of that file.
  std::string command = "specialize in.stage --wasm out.wasm";
};

void PrintTo(const PastLimit& limit, std::ostream* out) { *out << limit.name; }

std::vector<PastLimit> source_limits() {
  return {
      {"Parentheses", "NestingTooDeep", [] { return main_giving(nest("(", "x", ")")); }},
      {"Blocks", "NestingTooDeep", [] { return main_giving(nest("{", "x", "}")); }},
      {"Negations", "NestingTooDeep", [] { return main_giving(nest("- ", "x", "")); }},
      {"Patterns", "NestingTooDeep",
       [] { return main_giving("let " + nest("(", "y", ",)") + " = x; x"); }},
      {"Types", "NestingTooDeep", [] { return "fn main(x: " + nest("[", "u8", "]") + ") {}"; }},
      {"TypesThatDeepen", "TypeTooLarge",
       [] {
         return "type T0 = u8;" + levels("type T{0} = (T{1},);", 50'000) + "fn main(x: T50000) {}";
       }},
      {"TypesThatDouble", "TypeTooLarge",
       [] {
         return "type T0 = u8;" + levels("type T{0} = (T{1}, T{1});", 64) + "fn main(x: T64) {}";
       }},
      {"InferredTypesThatDouble", "TypeTooLarge",
       [] { return main_giving("let v0 = x;" + levels("let v{0} = (v{1}, v{1});", 64) + "x"); }},
      {"TypesTooWideForWasm", "TypeTooLarge",
       [] {
         return "type T0 = u8;" + levels("type T{0} = (T{1}, T{1});", 16) + "fn main(x: T16) {}";
       }},
      {"ConstantsThatDouble", "InvalidConstant",
       [] {
         return "enum T { Leaf, Pair(T, T) } const C0: T = T::Leaf;" +
                levels("const C{0}: T = T::Pair(C{1}, C{1});", 64) +
                main_giving("match C64 { T::Leaf => x, _ => 0 }");
       }},
      {"SourceSize", "SourceTooLarge",
       [] { return main_giving("x") + repeat("// filler\n", 500'000); }},
      {"ImportOfItself", "ImportCycle", [] { return "import \"./in.stage\";" + main_giving("x"); }},
      {"EndlessImport", "ImportNotFound",
       [] { return "import \"/dev/zero\";" + main_giving("x"); }},
      {"ImportChain", "SourceTooLarge", [] { return "import \"1.stage\";" + main_giving("x"); },
       R"(for i in {1..300}; do echo "import \"$((i + 1)).stage\";" >$i.stage; done; specialize in.stage)"},
  };
}

std::vector<PastLimit> value_limits() {
  const auto tree = [] { return "enum T { Leaf, List([T]) } fn main(static t: T) {}"; };
  const auto text = [] { return "fn main(static text: bytes) {}"; };
  return {
      {"JsonDepth", "NestingTooDeep", tree,
       R"(yes '{"List": [' | head -n 200000 >deep.json; specialize in.stage --static t=@deep.json)"},
      {"LargeFile", "FileTooLarge", text,
       "truncate -s 1T big; specialize in.stage --static text=@big"},
      {"EndlessFile", "FileTooLarge", text, "specialize in.stage --static text=@/dev/zero"},
      {"EndlessInput", "FileTooLarge", text, "specialize /dev/zero"},
      {"AssemblySize", "AssemblyTooLarge", text,
       "yes ReturnF64 | head -n 200000 >big.cvm; specialize big.cvm"},
  };
}

std::vector<PastLimit> work_limits() {
  return {
      {"PinThatNeverRepeats", "VariantBudgetExceeded",
       [] { return main_giving("let pin mut pc = 0; while pc < x { pc += 1; } pc"); },
       "specialize in.stage --budget variants=10000"},
      {"SplitWidth", "SplitTooWide", [] { return main_giving("split(x, 0..1000000000)"); }},
      {"SplitsThatMultiply", "SplitTooWide",
       [] { return main_giving("assert_static(split(x, 0..4096) ^ split(x >> 12, 0..4096))"); },
       "specialize in.stage --policy r1-s6"},
      {"PinThatNeverRepeatsInALargeGuest", "VariantBudgetExceeded",
       [] {
         return "fn main(static code: bytes, x: i64) { let pin mut n = 0; while n < x { n += 1; } "
                "}";
       },
       "truncate -s 20K guest; specialize in.stage --policy r1-s6 --static code=@guest"},
      {"TasksOfAScope", "ScopeTooLarge", [] { return ""; },
       "specialize tasks explore examples/tasks/bakery.stage --static n=1000000000"},
  };
}

class Limits : public ::testing::TestWithParam<PastLimit> {};

TEST_P(Limits, AreRefusedByName) {
  const ScratchFolder folder;
  folder.copy_from_source("examples/tasks");
  folder.write("in.stage", GetParam().source());
  // Each refusal takes under 2 s. The cap is wider so that it catches growth, not a slow machine.
  const std::string caps = "ulimit -v 1048576 -t 10; ";
  const ProcessResult result = run_process(
      {.arguments = {"bash", "-c", caps + GetParam().command}, .directory = folder.path()});
  EXPECT_EQ(result.status, 1);
  EXPECT_NE(result.errors.find(GetParam().refusal), std::string::npos)
      << result.errors.substr(0, 500);
  EXPECT_LT(result.errors.size(), 64U << 10);
}

TEST(AddressSpace, ASmallLimitShrinksTheStackAndIsNamedWhenItRunsOut) {
  const ScratchFolder folder;
  folder.write("in.stage",
               "fn down(n: i64) -> i64 { if n == 0 { 0 } else { down(n - 1) + 1 } }"
               "fn main(static n: i64) -> i64 { static down(n) }");
  const auto run = [&](int depth) {
    const std::string command =
        fmt::format("ulimit -v 300000; specialize in.stage --static n={}", depth);
    return run_process({.arguments = {"bash", "-c", command}, .directory = folder.path()});
  };
  EXPECT_EQ(run(1000).status, 0);
  const ProcessResult deep = run(49'000);
  EXPECT_EQ(deep.status, 1);
  EXPECT_NE(deep.errors.find("ulimit -v"), std::string::npos) << deep.errors;
}

INSTANTIATE_TEST_SUITE_P(Source, Limits, ::testing::ValuesIn(source_limits()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Values, Limits, ::testing::ValuesIn(value_limits()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Work, Limits, ::testing::ValuesIn(work_limits()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stagecraft::testing
