#pragma once

#include "core/program.h"

namespace stagecraft {

/// Refuses with every violation of the rules of the program's profile.
void verify(const Program& program);

}  // namespace stagecraft
