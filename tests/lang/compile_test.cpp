// The shape of the Core that comes out, imports, profiles and limits.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "agreement.h"
#include "core/codec.h"
#include "support/files.h"

namespace stagecraft::testing {
namespace {

template <class Run>
Diagnostic stage_refusal(Run run) {
  try {
    run();
  } catch (const Refusal& refusal) {
    return refusal.diagnostics().front();
  }
  return {.code = "accepted"};
}

std::string refusal_code(const std::string& text) {
  return stage_refusal([&] { compile_text(text); }).code;
}

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

std::vector<std::string> row_of_main(const std::string& text) {
  const Program program = compile_text(text).program;
  std::vector<std::string> row;
  for (const ErrorTag tag : program.functions[program.entry].effects) {
    row.push_back(error_name(program, tag));
  }
  return row;
}

TEST(StageCompile, ShowsPlaceLineAndCaret) {
  const Diagnostic found =
      stage_refusal([] { compile_text("fn main() {\r\n  let x = nope;\r\n}"); });
  EXPECT_EQ(found.place.file, "test.stage");
  EXPECT_EQ(found.place.line, 2U);
  EXPECT_EQ(found.place.column, 11U);
  EXPECT_EQ(found.place.line_text, "  let x = nope;");
  EXPECT_NE(render(found).find("^^^^"), std::string::npos);
}

TEST(StageCompile, LineEndsAndByteOrderMarkChangeNothing) {
  const std::string text = read_text(source_path("examples/bpf.stage"));
  const std::string saved = "\xEF\xBB\xBF" + boost::replace_all_copy(text, "\n", "\r\n");
  EXPECT_EQ(encode_program(compile_text(saved).program),
            encode_program(compile_text(text).program));
}

TEST(StageCompile, TheReferenceExamplesCompile) {
  const std::string page = read_text(source_path("docs/language.md"));
  const std::string fence = "```stage\n";
  std::size_t examples = 0;
  for (std::size_t at = page.find(fence); at != std::string::npos; at = page.find(fence, at)) {
    at += fence.size();
    EXPECT_EQ(refusal_code(page.substr(at, page.find("```", at) - at)), "accepted");
    ++examples;
  }
  EXPECT_GE(examples, 4U);
}

TEST(StageCompile, RowsHoldJustWhatCanLeave) {
  const std::string prelude =
      "error A; error B; error Unused; fn f(x: i64) -> i64 { if x < 0 { raise A; } if x < 1 { "
      "raise B; } 1 / x }";
  const auto row = [&](const std::string& clauses) {
    return row_of_main(prelude + "fn main(x: i64) -> i64 { try { f(x) } " + clauses + " }");
  };
  using Row = std::vector<std::string>;
  EXPECT_EQ(row("catch { 0 }"), Row{});
  EXPECT_EQ(row("catch A | Overflow { 0 }"), (Row{"DivisionByZero", "B"}));
  EXPECT_EQ(row("catch B { rethrow; } catch { 0 }"), Row{"B"});
  EXPECT_EQ(row("catch Unused { raise Bounds; } catch { 0 }"), Row{});
}

TEST(StageCompile, ALoopTakesOnlyWhatItAssignsAndPinsFollow) {
  const Unit unit = compile_example("brainfuck");
  const Function& main = unit.program.functions[unit.program.entry];
  std::vector<std::string> parameters;
  for (const Block& block : main.blocks) {
    for (const LocalId local : block.parameters) {
      const std::string name = local_name(unit.program, main, local);
      const Pin pin{unit.program.entry, local};
      const bool is_pinned = std::count(unit.pins.begin(), unit.pins.end(), pin) > 0;
      parameters.push_back(is_pinned ? "pin " + name : name);
    }
  }
  EXPECT_EQ(parameters, (std::vector<std::string>{"program", "head", "pin pc", "head", "pin pc"}));
  EXPECT_EQ(unit.static_parameters, std::vector<std::uint32_t>{0});
}

/// Makes each host call in `main` report the height of the arena.
Program with_arena_probes(Program program) {
  Function& main = program.functions[program.entry];
  for (Block& block : main.blocks) {
    std::vector<Instruction> probed;
    for (Instruction& instruction : block.instructions) {
      if (instruction.op == Op::HostCall) {
        probed.push_back({.op = Op::ArenaMark, .result = main.add_local(kMark)});
        instruction.operands = {Operand::local(probed.back().result)};
      }
      probed.push_back(instruction);
    }
    block.instructions = probed;
  }
  return program;
}

TEST(StageCompile, StorageIsReleasedOnEveryExit) {
  const Unit unit = compile_text(R"(
    host fn probe(height: i64);
    fn fresh() -> [i64] { [1; 8] }
    fn fails() { let a = fresh(); a[-1]; }
    fn returns() -> i64 { loop { let a = fresh(); return a[0]; } }
    fn main() {
        try { fails(); } catch Bounds { probe(0); }
        returns();
        probe(0);
        for _ in 0..2 { probe(0); let a = fresh(); continue; }
        while len(fresh()) > 0 { break; }
        atomically { fails(); } or_else { probe(0); }
        let kept = { let a = fresh(); a };
        probe(0);
    })");
  std::vector<bool> is_empty;
  for (const HostEvent& probe : evaluate(with_arena_probes(unit.program), {}).host_calls) {
    is_empty.push_back(probe.arguments[0].bits() == 0);
  }
  EXPECT_EQ(is_empty, (std::vector<bool>{true, true, true, true, true, false}));
}

TEST(StageCompile, ImportsAreRelativeSharedAndAcyclic) {
  std::map<std::string, std::string> files{{"lib/a.stage",
                                            "import \"../base.stage\"; extern fn bonus() -> i64;\n"
                                            "fn a() -> i64 { BASE + bonus() } fn main() {}"},
                                           {"base.stage", "const BASE: i64 = 40;"}};
  const SourceFile main{"main.stage",
                        "import \"lib/a.stage\"; import \"./base.stage\";\n"
                        "fn bonus() -> i64 { 2 } fn main() -> i64 { a() }"};
  const auto compile = [&] {
    return compile_stage(main, Profile::Wide,
                         [&](const std::string& path) { return files.at(path); });
  };
  EXPECT_EQ(evaluate(compile().program, {}).value.as_i64(), 42);
  EXPECT_EQ(compile().program.debug.files.size(), 3U);
  files["base.stage"] += "fn a() {}";
  EXPECT_EQ(stage_refusal(compile).code, "AmbiguousName");
  files["base.stage"] += "import \"main.stage\";";
  EXPECT_EQ(stage_refusal(compile).code, "ImportCycle");
}

TEST(StageCompile, AnOrdinaryProgramFitsTheFrozenPolicies) {
  const std::string text = R"(
    enum Step { Skip, Take(f64) }
    fn step(i: i64, x: f64) -> Step { match i { 1 | 3 => Step::Skip, _ => Step::Take(x) } }
    fn main(limit: i64, data: [f64]) -> (i64, f64) {
        let (mut taken, mut sum) = (0, 0.0);
        for i in 0..len(data) {
            if let Step::Take(x) = step(i, data[i]) { sum += x; taken +%= 1; }
            if taken == limit || !(i <= 10) { break; }
        }
        (taken, sum)
    })";
  const Unit unit = compile_text(text, Profile::P1V0);
  ASSERT_EQ(unit.program.profile, Profile::P1V0);
  for (const char* policy : {"r1-s3", "r1-s4"}) {
    const Unit residual{residual_of(unit, {Value::i64(2)}, policy)};
    const Outcome outcome =
        evaluate(residual.program, {stage_argument(residual, 0, "[1, 2, 4, 8]")});
    EXPECT_EQ(print_outcome(residual.program, outcome), "(2, 5.0)") << policy;
  }
  const Unit scalar =
      compile_text("fn main(x: i64, n: i64) -> i64 { let mut p = 1; for _ in 0..n { p *%= x; } p }",
                   Profile::P1V0);
  for (const char* policy : {"r1-s1", "r1-s2"}) {
    const Program cube = residual_of(scalar, {std::nullopt, Value::i64(3)}, policy);
    EXPECT_EQ(evaluate(cube, {Value::i64(5)}).value.as_i64(), 125) << policy;
  }
  const Diagnostic division =
      stage_refusal([] { compile_text("fn main(x: i64) -> i64 {\n x / 3 }", Profile::P1V0); });
  EXPECT_EQ(division.code, "UnsupportedProfileFeature");
  EXPECT_EQ(division.place.line, 2U);
}

TEST(StageCompile, LongProgramsAreNotDeep) {
  std::string chain;
  for (int i = 0; i < 3000; ++i) chain += fmt::format("if x == {0} {{ {0} }} else ", i);
  const Unit unit =
      compile_text("fn main(x: i64) -> i64 { " + repeated("x + ", 5000) + "(" + chain + "{ 0 }) }");
  EXPECT_EQ(evaluate(unit.program, {Value::i64(2999)}).value.as_i64(), 5001 * 2999);
}

TEST(StageCompile, RefusesInputPastItsLimits) {
  for (const char* opening : {"(", "[", "{", "-", "if true { ", "f(", "return "}) {
    EXPECT_EQ(refusal_code("fn main() { " + repeated(opening, 10'000)), "NestingTooDeep")
        << opening;
  }
  EXPECT_EQ(refusal_code("fn main() { x" + repeated(".a", 10'000) + " }"), "NestingTooDeep");
  EXPECT_EQ(refusal_code("type T = " + repeated("[", 10'000)), "NestingTooDeep");
  EXPECT_EQ(refusal_code("fn main() { let a = 1;" + repeated("let a = (a, a);", 100) + "}"),
            "TypeTooLarge");
  EXPECT_EQ(refusal_code("fn main() {" + repeated("let mut a = 1;", 5000) + "}"),
            "ProgramTooLarge");
  EXPECT_EQ(refusal_code("enum T { L, N(T, T) } fn main() {} const C: T = { let mut t = T::L;"
                         "for _ in 0..64 { t = T::N(t, t); } t };"),
            "InvalidConstant");
  EXPECT_EQ(refusal_code(repeated("        ", 1 << 20)), "SourceTooLarge");
}

}  // namespace
}  // namespace stagecraft::testing
