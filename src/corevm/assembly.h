// The text form of CoreVM0 programs, described in docs/corevm.md.
#pragma once

#include <string>
#include <string_view>

#include "corevm/bytecode.h"

namespace stagecraft::corevm {

/// Gives a verified program, or refuses with the line of each fault in `file`.
Bytecode assemble(std::string_view text, const std::string& file = {});

/// Text that assembles to the same canonical bytes, if the program verifies.
std::string disassemble(const Bytecode& bytecode);

}  // namespace stagecraft::corevm
