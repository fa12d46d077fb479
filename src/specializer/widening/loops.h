#pragma once

#include <vector>

#include "specializer/widening/attempt.h"

namespace stagecraft::widening {

/// Specializes a loop for the paths that enter it, and gives those that leave. It first tries to
/// run the loop to its end. Failing that, it builds one version for each header and set of pinned
/// values, and widens the other values until every version covers all that reaches it.
std::vector<Edge> specialize_loop(Attempt& attempt, Frame& frame, std::uint32_t loop,
                                  std::vector<Edge> entries);

}  // namespace stagecraft::widening
