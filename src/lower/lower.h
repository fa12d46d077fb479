#pragma once

#include "core/program.h"
#include "flow/ir.h"

namespace stagecraft::flow {

/// The flow graph of a verified program, with `main` and whatever run-time support it needs.
/// Refuses a program that holds a handler unless `exceptions` is set, and trees at run time.
Module lower(const Program& program, bool exceptions);

}  // namespace stagecraft::flow
