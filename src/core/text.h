#pragma once

#include <string>
#include <string_view>

namespace stagecraft {

/// False for the continuation bytes of UTF-8. Columns count characters.
constexpr bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

/// An identifier as it is, and any other name in quotes with escapes.
std::string printable_name(std::string_view name);

}  // namespace stagecraft
