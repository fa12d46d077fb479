// Splits assembly text into lines of words.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stagecraft::corevm {

struct AssemblyLine {
  std::uint32_t number = 0;
  std::string_view text{};
  /// Parts of `text`, without its comment. Blanks and commas separate words, and ":" is one itself.
  std::vector<std::string_view> words{};
};

/// Leaves out the lines that have no words.
std::vector<AssemblyLine> split_assembly(std::string_view text);

/// Decimal or "0x" hexadecimal, with an optional sign. Nothing if it is malformed or out of range.
std::optional<std::int64_t> parse_i64(std::string_view word);
/// Decimal, "inf" or "nan", with an optional sign.
std::optional<double> parse_f64(std::string_view word);

}  // namespace stagecraft::corevm
