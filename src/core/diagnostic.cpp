#include "core/diagnostic.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace stagecraft {
namespace {

// A longer line is shown as a window around the caret.
constexpr std::size_t kExcerptLead = 80;
constexpr std::size_t kExcerptWidth = 160;

/// Keeps text from the input from steering the terminal.
std::string without_controls(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return (c >= 0 && c < ' ' && c != '\t' && c != '\n') || c == '\x7f'; },
      '?');
  return text;
}

std::string place_prefix(const Place& place) {
  // A line break in a file's name must not pass for the start of another diagnostic.
  std::string prefix = place.file;
  std::ranges::replace(prefix, '\n', '?');
  if (place.line != 0) prefix += fmt::format("{}{}", prefix.empty() ? "line " : ":", place.line);
  if (place.line != 0 && place.column != 0) prefix += fmt::format(":{}", place.column);
  if (!prefix.empty()) prefix += ": ";
  if (!place.description.empty()) prefix += place.description + ": ";
  return prefix;
}

std::string source_excerpt(const Place& place) {
  if (place.line_text.empty() || place.column == 0) return {};
  const std::size_t caret = place.column - 1;
  const std::size_t first = caret > kExcerptLead ? caret - kExcerptLead : 0;
  std::string shown = first > 0 ? "..." : "";
  std::string marks(shown.size(), ' ');
  std::size_t characters = 0;
  for (const char byte : place.line_text) {
    if (starts_character(byte)) ++characters;
    if (characters <= first) continue;
    if (characters > first + kExcerptWidth) {
      shown += "...";
      break;
    }
    shown += byte;
    if (!starts_character(byte)) continue;
    if (characters <= caret) {
      marks += byte == '\t' ? '\t' : ' ';
    } else if (characters <= caret + place.length) {
      marks += '^';
    }
  }
  if (!marks.ends_with('^')) marks += '^';
  return fmt::format("{:5} | {}\n{:5} | {}\n", place.line, shown, "", marks);
}

}  // namespace

Refusal::Refusal(std::vector<Diagnostic> diagnostics) : diagnostics_(std::move(diagnostics)) {}

Refusal::Refusal(Diagnostic diagnostic) { diagnostics_.push_back(std::move(diagnostic)); }

void refuse(std::string code, std::string message, Place place, std::string remedy) {
  throw Refusal(
      Diagnostic{std::move(code), std::move(message), std::move(place), std::move(remedy)});
}

std::string render(const Diagnostic& diagnostic) {
  std::string text =
      fmt::format("{}error[{}]: {}\n{}", place_prefix(diagnostic.place), diagnostic.code,
                  diagnostic.message, source_excerpt(diagnostic.place));
  for (const Note& note : diagnostic.notes) {
    text += fmt::format("{}note: {}\n{}", place_prefix(note.place), note.message,
                        source_excerpt(note.place));
  }
  if (!diagnostic.remedy.empty()) text += fmt::format("help: {}\n", diagnostic.remedy);
  return without_controls(std::move(text));
}

}  // namespace stagecraft
