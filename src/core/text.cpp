#include "core/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace stagecraft {

std::string printable_name(std::string_view name) {
  const auto is_letter = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
  };
  const auto is_plain = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '.'; };
  if (!name.empty() && is_letter(name.front()) && std::ranges::all_of(name, is_plain)) {
    return std::string(name);
  }
  return fmt::format("{:?}", name);
}

}  // namespace stagecraft
