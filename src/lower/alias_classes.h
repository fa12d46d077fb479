#pragma once

#include "flow/ir.h"

namespace stagecraft::flow {

/// Replaces kUnassignedClass in a freshly lowered module, and fills in Module::hidden_classes.
/// Functions from `first_runtime` on are run-time support, whose results are fresh storage.
void assign_alias_classes(Module& module, FunctionId first_runtime);

}  // namespace stagecraft::flow
