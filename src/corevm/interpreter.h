#pragma once

#include <vector>

#include "core/program.h"
#include "corevm/bytecode.h"

namespace stagecraft::corevm {

/// Changes whenever the interpreter's canonical bytes do. The Naux project's own body is 1.0.0.
inline constexpr Version kConstructionVersion{2, 0, 0};

/// The definitional interpreter, in P1V0, for programs with these argument types. Its entry takes
/// the ProgramImage, then the arguments. Its pins are the program counter and the stack pointer.
Unit build_interpreter(const std::vector<VmType>& arguments);

}  // namespace stagecraft::corevm
