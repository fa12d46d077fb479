#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <vector>

namespace stagecraft {

/// Where something is. Text has a line and column, both from 1; other input has a description.
struct Place {
  std::string file{};
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::uint32_t length = 0;   ///< Of the span to underline.
  std::string line_text{};    ///< The whole source line, for the caret display.
  std::string description{};  ///< Such as "byte 112" or "function f3".
};

struct Note {
  Place place{};
  std::string message{};
};

struct Diagnostic {
  std::string code{};  ///< Stable and in CamelCase, such as "VariantBudgetExceeded".
  std::string message{};
  Place place{};
  std::string remedy{};
  std::vector<Note> notes{};
};

/// How every layer turns down its input. The public API catches it and returns a value.
class Refusal : public std::exception {
 public:
  explicit Refusal(std::vector<Diagnostic> diagnostics);
  explicit Refusal(Diagnostic diagnostic);

  /// Never empty.
  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }
  const std::string& code() const { return diagnostics_.front().code; }
  const char* what() const noexcept override { return diagnostics_.front().message.c_str(); }

 private:
  std::vector<Diagnostic> diagnostics_;
};

[[noreturn]] void refuse(std::string code, std::string message, Place place = {},
                         std::string remedy = {});

/// The text for a terminal: place, code, message, source line with a caret, notes and remedy.
std::string render(const Diagnostic& diagnostic);

}  // namespace stagecraft
