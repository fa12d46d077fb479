// A name with quotes, line breaks or markup is data in every output, and never syntax.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/codec.h"
#include "engines/process.h"
#include "lang/compile.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft::testing {
namespace {

constexpr const char* kMarkup = "<b>\"]]>&';)\n\x1b[2J";

std::string odd_name(const std::string& prefix) { return prefix + kMarkup + "\\ {} %n $(false)"; }

/// `.stage` names are plain, but canonical bytes can hold any.
Bytes program_with_odd_names() {
  Program program = compile_stage({"plain.stage", R"(
    error Stop(i64);
    host fn note(value: i64);
    fn main(x: i64) -> i64 { note(x); if x > 0 { raise Stop(x); } x })"},
                                  Profile::Wide)
                        .program;
  program.imports.front().name = odd_name("import");
  const TypeId plain = program.error_type;
  Type errors = program.types[plain];
  errors.constructors.back().name = odd_name("error");
  program.error_type = program.types.intern(errors);
  for (Function& function : program.functions) {
    for (Local& local : function.locals) {
      if (local.type == plain) local.type = program.error_type;
    }
  }
  return encode_program(program);
}

class OddNames : public ::testing::Test {
 protected:
  OddNames() { folder_.write(input_, as_text(program_with_odd_names())); }

  /// Everything that the command prints.
  std::string run(std::vector<std::string> command, int status = 0) const {
    const ProcessResult result =
        run_process({.arguments = std::move(command), .directory = folder_.path()});
    EXPECT_EQ(result.status, status) << result.errors;
    return result.output + result.errors;
  }

  static void expect_escaped(const std::string& output) {
    EXPECT_FALSE(output.empty());
    EXPECT_EQ(output.find('\x1b'), std::string::npos) << output;
    EXPECT_EQ(output.find("';)\n"), std::string::npos) << output;
  }

  ScratchFolder folder_;
  std::string input_ = odd_name("file");
};

TEST_F(OddNames, AreEscapedInTextForTerminals) {
  for (const char* format : {"core", "flow", "wat", "dot"}) {
    expect_escaped(run({"specialize", "show", input_, "--format", format}));
  }
  expect_escaped(run(
      {"specialize", input_, "--explain", "-o", odd_name("bundle"), "--wasm", odd_name("wasm")}));
  expect_escaped(run({"specialize", "audit", odd_name("bundle")}));
  expect_escaped(run({"specialize", "run", input_, "--arg", "1"}, 1));
  expect_escaped(run({"specialize", odd_name("missing")}, 1));
  expect_escaped(run({"specialize", input_, "--static", odd_name("parameter") + "=1"}, 1));
}

TEST_F(OddNames, SurviveJson) {
  for (const char* engine : {"eval", "node"}) {
    const ProcessResult result = run_process(
        {.arguments = {"specialize", "run", input_, "--arg", "1", "--engine", engine, "--json"},
         .directory = folder_.path()});
    const nlohmann::json leaves = nlohmann::json::parse(result.output).flatten();
    EXPECT_NE(std::find(leaves.begin(), leaves.end(), odd_name("error")), leaves.end())
        << result.output;
  }
}

TEST_F(OddNames, SurviveTheTextFormat) {
  folder_.write("module.wat", run({"specialize", "show", input_, "--format", "wat"}));
  run({"wat2wasm", "module.wat", "-o", "module.wasm"});
  EXPECT_NE(read_text(folder_.path("module.wasm")).find(odd_name("import")), std::string::npos);
}

TEST_F(OddNames, AreNotMarkupInJUnitReports) {
  run({"specialize", "audit", input_, "--junit", "report.xml"}, 1);
  const std::string report = read_text(folder_.path("report.xml"));
  expect_escaped(report);
  EXPECT_EQ(report.find("<b>"), std::string::npos) << report;
  EXPECT_NE(report.find("file&#60;b&#62;&#34;"), std::string::npos) << report;
}

}  // namespace
}  // namespace stagecraft::testing
