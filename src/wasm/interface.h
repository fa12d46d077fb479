// What a module says of itself, in the JSON of docs/wasm-abi.md. The loaders work from the same.
#pragma once

#include <string>
#include <string_view>

#include "core/program.h"

namespace stagecraft {

inline constexpr std::string_view kInterfaceSection = "stagecraft.interface";

/// In ASCII. No type that the host sees may hold a tree.
std::string describe_interface(const Program& program);

/// The first emitter wrote no such section.
Bytes without_interface(ByteSpan module);

/// A string in JSON that is one in JavaScript too, also inside an HTML script element.
std::string string_literal(const std::string& text);

}  // namespace stagecraft
