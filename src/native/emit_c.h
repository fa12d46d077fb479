// Portable C11 from the flow graph that a module would be made from. docs/c.md describes it.
#pragma once

#include <optional>
#include <string>

#include "wasm/emit.h"

namespace stagecraft {

struct CFiles {
  std::string source{};  ///< It holds the header too, so its text owes nothing to a file's name.
  std::string header{};
};

/// Refuses a prefix that is no identifier, and a program that was lifted from a module.
CFiles emit_c(const Program& program, const EmitOptions& options, const std::string& prefix);

/// The prefix that a file from `emit_c` names in its first line.
std::optional<std::string> prefix_of_c(std::string_view text);

}  // namespace stagecraft
