// Modules to and from text, by wabt's tools.
#pragma once

#include "engines/process.h"
#include "lift/module.h"
#include "support/files.h"
#include "support/scratch.h"

namespace stagecraft::testing {

inline std::string translate_with(const std::string& tool, std::string_view input) {
  const ScratchFolder folder;
  const ProcessResult result =
      run_process({.arguments = {tool, folder.write("in", input), "-o", folder.path("out")}});
  if (result.status != 0) throw std::runtime_error(result.errors);
  return read_text(folder.path("out"));
}

inline lift::Module module_from_text(const std::string& text) {
  const std::string bytes = translate_with("wat2wasm", text);
  return lift::read_module({bytes.begin(), bytes.end()});
}

}  // namespace stagecraft::testing
