#pragma once

#include <optional>
#include <vector>

#include "core/program.h"

namespace stagecraft {

/// Warns of shapes that are right but slow: code that grows much faster than the guest, and
/// loops with many ways in. `slots` are the static values that the residual was made for.
void warn_of_cliffs(const Program& residual, const std::vector<std::optional<Value>>& slots);

}  // namespace stagecraft
