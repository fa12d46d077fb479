// `f(split(x, low..high))` has a case for each callee. Written out at every call of a guest, that
// is quadratic, so the split and the call become a function that all those calls can share.
#pragma once

#include <map>
#include <vector>

#include "core/program.h"

namespace stagecraft::widening {

/// With the operation that each starts with, whose operands are its first parameters.
using Dispatchers = std::map<FunctionId, Op>;

/// Appends a dispatcher for each recursive call whose pinned argument is all that is made of a
/// split. That split is marked as kept, and then makes no cases.
Dispatchers outline_dispatchers(Program& program, std::vector<Pin>& pins);

}  // namespace stagecraft::widening
