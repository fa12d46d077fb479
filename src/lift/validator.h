// The validation algorithm of the specification's appendix, for function bodies.
#pragma once

#include "lift/module.h"

namespace stagecraft::lift {

/// Throws ModuleFault. All else in the module has been checked by the reader.
void validate_code(const Module& module);

/// The height of the operand stack after each instruction of a valid function.
std::vector<std::uint32_t> stack_heights(const Module& module, const WasmFunction& function);

}  // namespace stagecraft::lift
