#pragma once

#include <vector>

#include "core/program.h"

namespace stagecraft {

/// What the instruction adds to its function's row unless a Try protects it, increasing. It goes by
/// operation, mode and type, never by the operands' values.
std::vector<ErrorTag> effects_of(const Program& program, const Function& function,
                                 const Instruction& instruction);

/// Whether an unused instruction may go: it raises nothing, writes nothing and always ends.
bool is_removable(const Program& program, const Function& function, const Instruction& instruction);

/// Sets every row to the least one that verifies.
void infer_effects(Program& program);

}  // namespace stagecraft
