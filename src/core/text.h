#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace stagecraft {

/// False for the continuation bytes of UTF-8. Columns count characters.
constexpr bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

constexpr std::uint32_t count_characters(std::string_view text) {
  return static_cast<std::uint32_t>(std::ranges::count_if(text, starts_character));
}

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

/// An identifier as it is, and any other name in quotes with escapes.
std::string printable_name(std::string_view name);

/// The number that all of `text` spells, if there is one and the type holds it.
template <class Parsed>
std::optional<Parsed> parse_whole(std::string_view text, auto... base) {
  Parsed number{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc{} && stop == text.end() ? std::optional(number) : std::nullopt;
}

/// What `show` gives for each item, with commas between.
std::string comma_list(const auto& items, const auto& show) {
  std::string text;
  for (const auto& item : items)
    text.append(text.empty() ? "" : ", ").append(std::invoke(show, item));
  return text;
}

}  // namespace stagecraft
