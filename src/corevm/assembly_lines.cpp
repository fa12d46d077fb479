#include "corevm/assembly_lines.h"

#include <algorithm>
#include <charconv>

#include "core/text.h"

namespace stagecraft::corevm {
namespace {

std::vector<std::string_view> split_words(std::string_view line) {
  line = line.substr(0, std::min(line.find_first_of(";#"), line.find("//")));
  std::vector<std::string_view> words;
  while (true) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t,"), line.size()));
    if (line.empty()) return words;
    words.push_back(line.substr(0, std::max<std::size_t>(line.find_first_of(" \t,:"), 1)));
    line.remove_prefix(words.back().size());
  }
}

/// Removes one sign, and tells whether it was a minus.
bool take_sign(std::string_view& word) {
  const bool negative = word.starts_with('-');
  if (negative || word.starts_with('+')) word.remove_prefix(1);
  return negative;
}

bool took_whole(std::string_view word, std::from_chars_result result) {
  return result.ec == std::errc{} && result.ptr == word.data() + word.size();
}

}  // namespace

std::vector<AssemblyLine> split_assembly(std::string_view text) {
  text = without_byte_order_mark(text);
  std::vector<AssemblyLine> lines;
  for (std::uint32_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    std::vector<std::string_view> words = split_words(line);
    if (!words.empty()) lines.push_back({number, line, std::move(words)});
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

std::optional<std::int64_t> parse_i64(std::string_view word) {
  const bool negative = take_sign(word);
  const bool hexadecimal = word.starts_with("0x") || word.starts_with("0X");
  if (hexadecimal) word.remove_prefix(2);
  std::uint64_t magnitude = 0;
  const auto result =
      std::from_chars(word.data(), word.data() + word.size(), magnitude, hexadecimal ? 16 : 10);
  const std::uint64_t largest = std::uint64_t{INT64_MAX} + (negative ? 1 : 0);
  if (!took_whole(word, result) || magnitude > largest) return std::nullopt;
  return static_cast<std::int64_t>(negative ? 0 - magnitude : magnitude);
}

std::optional<double> parse_f64(std::string_view word) {
  const bool negative = take_sign(word);
  double magnitude = 0;
  const auto result = std::from_chars(word.data(), word.data() + word.size(), magnitude);
  if (word.starts_with('-') || !took_whole(word, result)) return std::nullopt;
  return negative ? -magnitude : magnitude;
}

}  // namespace stagecraft::corevm
