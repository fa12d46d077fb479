// Each file in cases/ is named after a pass, and ends with the flow graph that its program must
// become. STAGECRAFT_UPDATE_EXPECTED=1 rewrites those endings.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "lang/compile.h"
#include "optimizer/optimize.h"
#include "support/files.h"
#include "wasm/emit.h"

namespace stagecraft::testing {
namespace {

std::string optimized_text(const std::string& source, std::vector<std::string> disabled = {}) {
  const Program program = compile_stage({"case.stage", source}, Profile::Wide).program;
  return emit_flow_text(program, {.exceptions = true, .disabled_passes = std::move(disabled)});
}

/// The function `main`, without the run-time support that follows it.
std::string printed_main(const std::string& module) {
  const std::size_t start = module.find("fn main");
  return module.substr(start, module.find("\n\n", start) - start) + "\n";
}

TEST(Passes, EachDoesItsJob) {
  const std::string marker = "/* Becomes:\n";
  for (const std::string_view name : optimizer::pass_names()) {
    if (name == "split") continue;      // It needs a large program.
    if (name == "recursion") continue;  // It never changes `main`.
    const std::string path = source_path("tests/optimizer/cases/" + std::string(name) + ".stage");
    const std::string text = read_text(path);
    const std::string source = text.substr(0, text.find(marker));
    const std::string printed = printed_main(optimized_text(source));
    if (std::getenv("STAGECRAFT_UPDATE_EXPECTED") != nullptr) {
      std::ofstream(path) << source << marker << printed << "*/\n";
    }
    EXPECT_EQ(source + marker + printed + "*/\n", read_text(path));
    EXPECT_NE(printed, printed_main(optimized_text(source, {std::string(name)}))) << name;
  }
}

}  // namespace
}  // namespace stagecraft::testing
