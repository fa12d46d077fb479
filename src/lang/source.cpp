#include "lang/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <tuple>

namespace stagecraft::lang {
namespace {

std::string with_plain_line_ends(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) == "\r\n") continue;
    plain += text[i] == '\r' ? '\n' : text[i];
  }
  return plain;
}

}  // namespace

std::uint32_t Sources::add(SourceFile file) {
  bytes_ += file.text.size();
  if (bytes_ > kMaxSourceBytes || files_.size() == kMaxFiles) {
    refuse("SourceTooLarge",
           fmt::format("a program has at most {} files and {} MiB of source", kMaxFiles,
                       kMaxSourceBytes >> 20),
           {.file = file.path}, "pass large data as a static parameter");
  }
  file.text = with_plain_line_ends(file.text);
  files_.push_back(std::move(file));
  return static_cast<std::uint32_t>(files_.size() - 1);
}

void Sources::error(std::string code, std::string message, Span span, std::string remedy,
                    std::vector<SpanNote> notes) {
  for (const Error& earlier : errors_) {
    if (earlier.span.file == span.file && earlier.span.offset == span.offset) return;
  }
  errors_.push_back(
      {std::move(code), std::move(message), span, std::move(remedy), std::move(notes)});
  if (errors_.size() == kMaxErrors) stop();
}

void Sources::fatal(std::string code, std::string message, Span span, std::string remedy) {
  error(std::move(code), std::move(message), span, std::move(remedy));
  stop();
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
  DebugInfo debug;
  debug.files.assign(files_.begin(), files_.end());
  const auto place = [&](Span span) { return debug.place(debug.origins.add(span)); };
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
