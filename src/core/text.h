#pragma once

#include <string>
#include <string_view>

namespace stagecraft {

/// False for the continuation bytes of UTF-8. Columns count characters.
constexpr bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

/// An identifier as it is, and any other name in quotes with escapes.
std::string printable_name(std::string_view name);

}  // namespace stagecraft
