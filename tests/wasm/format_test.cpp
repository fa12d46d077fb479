// The module as a file and as a host sees it.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "comparison.h"
#include "core/abi.h"
#include "engines/process.h"
#include "support/files.h"
#include "support/random_core.h"
#include "support/scratch.h"

namespace stagecraft::testing {
namespace {

template <class Action>
Diagnostic refusal_of(Action&& action) {
  try {
    action();
  } catch (const Refusal& refusal) {
    return refusal.diagnostics().front();
  }
  return {};
}

std::string run_tool(const std::vector<std::string>& arguments) {
  const ProcessResult result = run_process({.arguments = arguments, .time_limit_seconds = 60});
  EXPECT_EQ(result.status, 0) << result.errors;
  return result.output;
}

// By default wabt's tools accept Wasm 2.0 and nothing later.
TEST(WasmFormat, TextAndBinaryAreTheSameValidModule) {
  if (!find_program("wat2wasm")) GTEST_SKIP() << "wabt is not installed";
  const ScratchFolder folder;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Program program = random_program(seed);
    program.functions[program.entry].name = program.debug.names.add("a \"b\")\n;; $(é");
    for (Import& import : program.imports) import.name += "\"\\\n";
    const std::string binary = folder.write("a.wasm", as_text(emit_module(program)));
    run_tool({"wat2wasm", folder.write("b.wat", emit_wat(program)), "-o", folder.path("b.wasm")});
    ASSERT_EQ(run_tool({"wasm2wat", "--no-debug-names", binary}),
              run_tool({"wasm2wat", "--no-debug-names", folder.path("b.wasm")}));
  }
}

TEST(WasmFormat, NamesFunctionsAndKeepsNamesAsText) {
  Program program = compile_text("fn main(n: i64) -> i64 { n }");
  program.functions[program.entry].name = program.debug.names.add("x\"];&lt;");
  EXPECT_NE(as_text(emit_module(program)).find("x\"];&lt;"), std::string::npos);
  EXPECT_NE(emit_flow_dot(program).find(R"(label="fn \"x\\\"];&amp;lt;\" -> )"), std::string::npos)
      << emit_flow_dot(program);
}

TEST(WasmFormat, ProvenanceSurvivesOnlyInAWholeModule) {
  const Program program = compile_text("fn main() {}");
  const Provenance provenance{sha256(as_bytes("a")), sha256(as_bytes("b")), sha256(as_bytes("c"))};
  const Bytes plain = emit_module(program);
  Bytes module = emit_module(program, {.provenance = provenance});
  EXPECT_EQ(read_provenance(module), provenance);
  for (std::size_t size = 0; size < module.size(); ++size) {
    EXPECT_FALSE(read_provenance(ByteSpan(module).first(size)));
  }
  const Bytes section(module.begin() + std::ssize(plain), module.end());
  module.insert(module.end(), section.begin(), section.end());
  EXPECT_FALSE(read_provenance(module)) << "two sections could be read either way";
}

TEST(WasmHost, CarelessArgumentsAreNormalizedOrRefused) {
  const ScratchFolder folder;
  const auto emit_with = [&](const std::string& answer, bool exceptions) {
    const Program program = compile_text(
        read_text(source_path("tests/wasm/host.stage")) +
        fmt::format("fn main(small: u8, flag: bool, shape: Shape, shapes: [Shape]) -> i32 {{\n"
                    "  total({}, flag, shape, shapes) }}",
                    answer));
    return folder.write("host.wasm", as_text(emit_module(program, {.exceptions = exceptions})));
  };
  const std::string script = source_path("tests/wasm/host.mjs");
  run_tool({*engine_program(Engine::Node), script, emit_with("answer(small)", false)});
  const std::string module = emit_with("atomically { write_often(); answer(small) }", true);
  run_tool({*engine_program(Engine::Bun), script, module});
  run_tool({*engine_program(Engine::Deno), "run", "--allow-read", script, module});
}

Diagnostic refusal_to_emit(const std::string& source) {
  const Program program = compile_text(source);
  return refusal_of([&] { emit_module(program); });
}

TEST(WasmRefusals, AHandlerNamesTheFlagAndItsLine) {
  const Diagnostic refusal =
      refusal_to_emit("fn main(n: i64) -> i64 {\n try { main(1 / n) } catch { 0 } }");
  EXPECT_EQ(refusal.code, "ExceptionsRequired");
  EXPECT_NE(refusal.message.find("--exceptions"), std::string::npos);
  EXPECT_EQ(refusal.place.line, 2U);
}

TEST(WasmRefusals, ATreeAtRunTimeIsNamed) {
  const Diagnostic refusal = refusal_to_emit(
      "enum List { End, More(List) }\n"
      "fn main(static list: List) -> i64 { match list { End => 0, _ => 1 } }");
  EXPECT_EQ(refusal.code, "DynamicTree");
  EXPECT_NE(refusal.message.find("List"), std::string::npos);
}

TEST(WasmRefusals, WideEntriesAndHugeTypes) {
  const auto doubled = [](int levels) {
    std::string source = "type T0 = i64;";
    for (int level = 0; level < levels; ++level) {
      source += fmt::format("type T{0} = (T{1}, T{1});", level + 1, level);
    }
    return source + fmt::format("fn main(x: T{}) {{}}", levels);
  };
  EXPECT_EQ(refusal_to_emit(doubled(9)).code, "");
  EXPECT_EQ(refusal_to_emit(doubled(10)).code, "SignatureTooWide");
  TypeTable types;
  TypeId huge = kUnit;
  for (int level = 0; level < 60; ++level) huge = types.tuple({huge, huge});
  EXPECT_EQ(refusal_of([&] { abi::flatten(types, huge); }).code, "TypeTooLarge");
}

}  // namespace
}  // namespace stagecraft::testing
