#pragma once

#include <string>

#include "driver/input.h"

namespace stagecraft {

/// What a bundle holds, a line for each part.
std::string describe_bundle(const Input& input);

}  // namespace stagecraft
