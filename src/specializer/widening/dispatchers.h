// `f(split(x, low..high))` has a case for each callee. Written out at every call of a guest, that
// is quadratic, so the split and the call become a function that all those calls can share.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "core/program.h"

namespace stagecraft::widening {

/// Each takes its callee's arguments and then the range, and splits the one at this position.
using Dispatchers = std::map<FunctionId, std::size_t>;

/// Appends a dispatcher for each recursive call whose pinned argument is a split's only use.
/// That split is marked as kept, and then makes no cases.
Dispatchers outline_dispatchers(Program& program, std::vector<Pin>& pins);

}  // namespace stagecraft::widening
