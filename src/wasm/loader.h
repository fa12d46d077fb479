// The host's side of the ABI, written out for JavaScript and Python.
#pragma once

#include <string>

#include "core/program.h"

namespace stagecraft {

struct Loader {
  std::string javascript{};    ///< An ES module with no imports.
  std::string declarations{};  ///< Its TypeScript declarations.
};

/// Fits any module emitted from `program`, whatever the options.
Loader emit_loader(const Program& program);
/// The same as one typed file, for the package `wasmtime`.
std::string emit_python_loader(const Program& program);

}  // namespace stagecraft
