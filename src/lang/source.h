// The files of one compilation, and the errors found in them.
#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "core/program.h"

namespace stagecraft::lang {

using Span = Origin;

inline constexpr std::size_t kMaxSourceBytes = std::size_t{2} << 20;  ///< Of all files together.
inline constexpr std::size_t kMaxFiles = 256;
inline constexpr std::size_t kMaxNesting = 256;  ///< Of expressions, patterns and types.
inline constexpr std::size_t kMaxErrors = 20;

/// From the start of `first` to the end of `last`.
constexpr Span cover(Span first, Span last) {
  if (first.file != last.file || last.offset < first.offset) return first;
  return {first.file, first.offset, last.offset + last.length - first.offset};
}

/// Without a byte-order mark, and with LF for CRLF and CR.
std::string plain_text(std::string_view text);

struct SpanNote {
  Span span{};
  std::string message{};
};

class Sources {
 public:
  /// Keeps its plain text. References to earlier files stay valid.
  std::uint32_t add(SourceFile file);
  const std::deque<SourceFile>& files() const { return files_; }
  Place place(Span span) const;

  /// Records an error, unless that span already has one. Refuses at once at kMaxErrors.
  void error(std::string code, std::string message, Span span, std::string remedy = {},
             std::vector<SpanNote> notes = {});
  /// Records an error after which there is no point in going on, and refuses.
  [[noreturn]] void fatal(std::string code, std::string message, Span span,
                          std::string remedy = {});
  void warning(std::string code, std::string message, Span span, std::string remedy);
  /// Notes for each error that is recorded from now on.
  void set_context(std::vector<SpanNote> notes) { context_ = std::move(notes); }
  bool has_errors() const { return !errors_.empty(); }
  /// Refuses with the errors recorded, in source order, if there are any.
  void stop_on_errors() const;

 private:
  struct Error {
    std::string code;
    std::string message;
    Span span;
    std::string remedy;
    std::vector<SpanNote> notes;
  };

  [[noreturn]] void stop() const;

  std::deque<SourceFile> files_;
  std::size_t bytes_ = 0;
  std::size_t warnings_ = 0;
  std::vector<Error> errors_;
  std::vector<SpanNote> context_;
};

}  // namespace stagecraft::lang
