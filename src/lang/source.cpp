#include "lang/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <tuple>

#include "core/text.h"
#include "core/warnings.h"

namespace stagecraft::lang {

std::string plain_text(std::string_view text) {
  text = without_byte_order_mark(text);
  if (text.find('\r') == text.npos) return std::string(text);
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) == "\r\n") continue;
    plain += text[i] == '\r' ? '\n' : text[i];
  }
  return plain;
}

std::uint32_t Sources::add(SourceFile file) {
  bytes_ += file.text.size();
  if (bytes_ > kMaxSourceBytes || files_.size() == kMaxFiles) {
    refuse("SourceTooLarge",
           fmt::format("a program has at most {} files and {} MiB of source", kMaxFiles,
                       kMaxSourceBytes >> 20),
           {.file = file.path}, "pass large data as a static parameter");
  }
  file.text = plain_text(file.text);
  files_.push_back(std::move(file));
  return static_cast<std::uint32_t>(files_.size() - 1);
}

void Sources::error(std::string code, std::string message, Span span, std::string remedy,
                    std::vector<SpanNote> notes) {
  for (const Error& earlier : errors_) {
    if (earlier.span.file == span.file && earlier.span.offset == span.offset) return;
  }
  notes.insert(notes.end(), context_.begin(), context_.end());
  errors_.push_back(
      {std::move(code), std::move(message), span, std::move(remedy), std::move(notes)});
  if (errors_.size() == kMaxErrors) stop();
}

void Sources::fatal(std::string code, std::string message, Span span, std::string remedy) {
  error(std::move(code), std::move(message), span, std::move(remedy));
  stop();
}

void Sources::warning(std::string code, std::string message, Span span, std::string remedy) {
  // Finding a place takes a pass over the file.
  if (++warnings_ > kMaxErrors) return;
  warn(std::move(code), std::move(message), place(span), std::move(remedy));
}

Place Sources::place(Span span) const {
  if (span.file >= files_.size()) return {};
  DebugInfo debug{.files = {files_[span.file]}};
  return debug.place(debug.origins.add({0, span.offset, span.length}));
}

void Sources::stop_on_errors() const {
  if (has_errors()) stop();
}

void Sources::stop() const {
  std::vector<Error> sorted = errors_;
  std::sort(sorted.begin(), sorted.end(), [](const Error& left, const Error& right) {
    return std::tie(left.span.file, left.span.offset) <
           std::tie(right.span.file, right.span.offset);
  });
  std::vector<Diagnostic> diagnostics;
  for (const Error& entry : sorted) {
    diagnostics.push_back({entry.code, entry.message, place(entry.span), entry.remedy});
    for (const SpanNote& note : entry.notes) {
      diagnostics.back().notes.push_back({place(note.span), note.message});
    }
  }
  throw Refusal(std::move(diagnostics));
}

}  // namespace stagecraft::lang
