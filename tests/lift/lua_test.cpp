// Compiled Lua against the same module's interpreter.
#include <gtest/gtest.h>

#include "engines/process.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft::testing {
namespace {

std::string output_of_lua(const std::string& name, const std::string& script, bool is_interpreted) {
  const ScratchFolder folder;
  folder.write(name + ".lua", script);
  const ProcessResult result =
      run_process({.arguments = {"bash", "-c",
                                 R"(export SPECIALIZE=$1
                        "$0" *.lua -o out.wasm $2 > /dev/null && "$1" run out.wasm --engine deno)",
                                 source_path("examples/lua/compile"), binary_path("bin/specialize"),
                                 is_interpreted ? "--interpreted" : ""},
                   .directory = folder.path(),
                   .time_limit_seconds = 600});
  EXPECT_EQ(result.status, 0) << result.output << result.errors;
  return result.output;
}

TEST(Lua, WhatGoesBehindTheBackOfCompiledCodeIsSeen) {
  const std::string script = read_text(source_path("tests/lift/interpreters/surprises.lua"));
  const std::string output = output_of_lua("surprises", script, false);
  EXPECT_TRUE(output.ends_with("done\n")) << output;
  EXPECT_EQ(output, output_of_lua("surprises", script, true));
}

TEST(Lua, FilesOfItsOwnTestSuitePassWhenCompiled) {
  for (const std::string name : {"closure", "coroutine", "db", "events"}) {
    const std::optional<std::string> script = read_shared("corpus/lua/testes/" + name + ".lua");
    if (!script) GTEST_SKIP() << "the corpus is absent";
    EXPECT_NE(
        output_of_lua(name, "_U, _port, _soft = true, true, true " + *script, false).find("\nOK\n"),
        std::string::npos)
        << name;
  }
}

}  // namespace
}  // namespace stagecraft::testing
