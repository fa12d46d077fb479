#include "cli/command.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdio>

namespace stagecraft::cli {

void Arguments::set(const std::string& name, std::vector<std::string> values) {
  values_[name] = std::move(values);
}

std::string Arguments::text(const std::string& name, const std::string& fallback) const {
  return has(name) ? values_.at(name).front() : fallback;
}

std::vector<std::string> Arguments::list(const std::string& name) const {
  return has(name) ? values_.at(name) : std::vector<std::string>{};
}

std::uint64_t Arguments::number(const std::string& name, std::uint64_t fallback,
                                std::uint64_t most) const {
  return has(name) ? parse_number(text(name), name, most) : fallback;
}

void wrong_usage(std::string message) { refuse("WrongUsage", std::move(message)); }

void warn(const std::string& message) { std::fprintf(stderr, "warning: %s\n", message.c_str()); }

std::uint64_t parse_number(const std::string& text, const std::string& what, std::uint64_t most) {
  std::string digits = text;
  std::erase(digits, '_');
  std::uint64_t number = 0;
  const char* const end = digits.data() + digits.size();
  const std::from_chars_result result = std::from_chars(digits.data(), end, number);
  if (result.ec != std::errc{} || result.ptr != end || number > most) {
    wrong_usage(
        fmt::format("{} takes a whole number from 0 to {}, not {}", what, most, Json(text).text()));
  }
  return number;
}

}  // namespace stagecraft::cli
