#pragma once

#include "tasks/image.h"

namespace stagecraft::tasks {

/// Adds the image's functions to `machine`, and makes its function `selector` call them by number.
/// That function has the type `(number: i64, observed: i64, state: [i64]) -> (i64, bool)`; the
/// second result says whether the expression raised an error.
void link_selector(const Image& image, Program& machine, FunctionId selector);

}  // namespace stagecraft::tasks
