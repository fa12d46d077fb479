#pragma once

#include <string>

#include "wasm/image.h"

namespace stagecraft::wasm {

/// The text format, which assembles to the same code as the binary.
std::string encode_text(const Image& image);

}  // namespace stagecraft::wasm
