#include "wasm/loader.h"

#include <gtest/gtest.h>

#include "engines/process.h"
#include "support/engines.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft::testing {
namespace {

class LoaderTest : public ::testing::Test {
 protected:
  void copy_here(const std::string& from, const std::string& name) const {
    folder_.write(name, read_text(source_path(from + "/" + name)));
  }

  /// The output of a command that must succeed.
  std::string run(const std::vector<std::string>& command) const {
    const ProcessResult result = run_process({.arguments = command,
                                              .environment = {{"DENO_NO_UPDATE_CHECK", "1"}},
                                              .directory = folder_.path(),
                                              .time_limit_seconds = 120});
    EXPECT_EQ(result.status, 0) << command.front() << ": " << result.output << result.errors;
    return result.output;
  }

  void specialize_shapes(bool exceptions) const {
    copy_here("tests/loader", "shapes.stage");
    std::vector<std::string> command{"specialize",  "shapes.stage", "--wasm",
                                     "shapes.wasm", "--loader",     "shapes.mjs"};
    if (exceptions) command.emplace_back("--exceptions");
    run(command);
  }

  std::string run_script(Engine engine, const std::string& script) const {
    std::vector<std::string> command{engine_program(engine).value(), script};
    if (engine == Engine::Deno) command.insert(command.begin() + 1, {"run", "--allow-read"});
    return run(command);
  }

  ScratchFolder folder_;
};

TEST_F(LoaderTest, MarshalsValuesAndErrors) {
  specialize_shapes(false);
  copy_here("tests/loader", "shapes_host.mjs");
  for (const Engine engine : {Engine::Node, Engine::Deno, Engine::Bun}) {
    EXPECT_EQ(run_script(engine, "shapes_host.mjs"), "passed\n") << engine_name(engine);
  }
}

TEST_F(LoaderTest, ReadsPayloadsWithExceptions) {
  specialize_shapes(true);
  copy_here("tests/loader", "shapes_host.mjs");
  for (const Engine engine : {Engine::Deno, Engine::Bun}) {
    EXPECT_EQ(run_script(engine, "shapes_host.mjs"), "passed\n") << engine_name(engine);
  }
}

TEST_F(LoaderTest, DeclarationsAcceptRightCallsAndRejectWrongOnes) {
  specialize_shapes(false);
  copy_here("tests/loader", "shapes_types.mts");
  run({engine_program(Engine::Deno).value(), "check", "shapes_types.mts"});
}

TEST_F(LoaderTest, DeclarationsNeedNoDomLibrary) {
  specialize_shapes(false);
  folder_.write("deno.json", R"({"compilerOptions": {"lib": ["es2020"], "skipLibCheck": false}})");
  folder_.write("bare.mts", R"(
    // @ts-types="./shapes.d.mts"
    import { instantiate } from "./shapes.mjs";
    export const { main, exports } = await instantiate(new Uint8Array(), { ask: () => 1n });)");
  run({engine_program(Engine::Deno).value(), "check", "bare.mts", "shapes.d.mts"});
}

TEST_F(LoaderTest, NothingIsCutInheritedOrOverwritten) {
  copy_here("tests/loader", "hazards.stage");
  copy_here("tests/loader", "hazards_host.mjs");
  run({"specialize", "hazards.stage", "--wasm", "hazards.wasm", "--loader", "hazards.mjs"});
  for (const Engine engine : {Engine::Node, Engine::Deno, Engine::Bun}) {
    EXPECT_EQ(run_script(engine, "hazards_host.mjs"), "passed\n") << engine_name(engine);
  }
}

TEST_F(LoaderTest, ServesExportsAndState) {
  copy_here("tests/loader", "service.stage");
  copy_here("tests/loader", "service_host.mjs");
  run({"specialize", "service.stage", "--wasm", "service.wasm", "--loader", "service.mjs"});
  for (const Engine engine : {Engine::Node, Engine::Deno, Engine::Bun}) {
    EXPECT_EQ(run_script(engine, "service_host.mjs"), "passed\n") << engine_name(engine);
  }
  run({engine_program(Engine::Deno).value(), "check", "service.d.mts"});
}

TEST_F(LoaderTest, ServesPythonWithAndWithoutExceptions) {
  if (!is_installed(Engine::Wasmtime)) GTEST_SKIP() << "Wasmtime is not installed";
  copy_here("tests/loader", "service.stage");
  copy_here("tests/loader", "service_host.py");
  for (const char* flag : {"--no-exceptions", "--exceptions"}) {
    run({"specialize", "service.stage", flag, "--wasm", "service.wasm", "--loader", "service.py"});
    EXPECT_EQ(run_script(Engine::Wasmtime, "service_host.py"), "passed\n") << flag;
  }
}

TEST_F(LoaderTest, SavesAHeapAndPassesF32) {
  for (const char* file : {"growing.stage", "growing_host.mjs", "growing_host.py"})
    copy_here("tests/loader", file);
  for (const char* loader : {"growing.mjs", "growing.py"})
    run({"specialize", "growing.stage", "--wasm", "growing.wasm", "--loader", loader});
  EXPECT_EQ(run_script(Engine::Node, "growing_host.mjs"), "passed\n");
  if (!is_installed(Engine::Wasmtime)) GTEST_SKIP() << "Wasmtime is not installed";
  EXPECT_EQ(run_script(Engine::Wasmtime, "growing_host.py"), "passed\n");
}

TEST_F(LoaderTest, TheRuleEngineGoesFromNodeToPython) {
  if (!is_installed(Engine::Wasmtime)) GTEST_SKIP() << "Wasmtime is not installed";
  const std::string example = source_path("examples/rules/");
  for (const char* loader : {"rules.mjs", "rules.py"}) {
    run({"specialize", example + "rules.stage", "--static", "rules=@" + example + "payments.rules",
         "--wasm", "rules.wasm", "--loader", loader});
  }
  run_script(Engine::Node, example + "host.mjs");
  EXPECT_EQ(run_script(Engine::Wasmtime, example + "host.py"),
            "usage 4 21800\nwould be Deny\na minute later Allow\nrequests 5\n");
}

TEST_F(LoaderTest, NamesStayText) {
  const std::string name = "\"; throw 1; /*\n*/ `${x}` </script> \xe2\x80\xa8 $& {}";
  Program program;
  program.error_type = make_error_type(program.types, {{name, {{kI64, name}}}});
  program.imports = {{name, {kI32}, kUnit}, {"__proto__"}};
  const TypeId sum = program.types.intern(
      {.kind = TypeKind::Sum, .name = name, .constructors = {{name, {{kU8, name}}}}});
  Function entry{.result = sum};
  entry.blocks.add({.parameters = {entry.add_local(sum, program.debug.names.add(name)),
                                   entry.add_local(kI8, program.debug.names.add("class"))}});
  program.entry = program.functions.add(entry);
  program.exports = {{name, program.entry}};
  program.state = {{name, Value::i64(1)}};

  const Loader loader = emit_loader(program);
  EXPECT_EQ((loader.javascript + loader.declarations).find("</script"), std::string::npos);
  folder_.write("odd.mjs", loader.javascript + "console.log(signature.imports[0].name);");
  EXPECT_EQ(run_script(Engine::Node, "odd.mjs"), name + "\n");
  folder_.write("odd.d.mts", loader.declarations);
  run({engine_program(Engine::Deno).value(), "check", "odd.d.mts"});
  if (!is_installed(Engine::Wasmtime)) return;
  folder_.write("odd.py", emit_python_loader(program) + "print(*State.__annotations__)");
  EXPECT_EQ(run_script(Engine::Wasmtime, "odd.py"), name + "\n");
}

TEST_F(LoaderTest, TheExamplePageRunsInChromium) {
  if (!find_program("chromium")) GTEST_SKIP() << "Chromium is not installed";
  copy_here("examples/web", "polynomial.stage");
  copy_here("examples/web", "index.html");
  run({"specialize", "polynomial.stage", "--static", "coefficients=[2, -3, 1]", "--wasm",
       "polynomial.wasm", "--loader", "polynomial.mjs"});
  EXPECT_EQ(run_script(Engine::Node, source_path("tests/loader/browse.mjs")), "1, 0, 3, 10, 21\n");
}

}  // namespace
}  // namespace stagecraft::testing
