#include "flow/tokens.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "hashing/digest.h"

namespace stagecraft::flow {
namespace {

constexpr std::string_view kSigns = "():,=@#\n", kSpaces = " \t\r";
constexpr std::string_view kWordEnds = "():,=@#\n \t\r\"/";

std::string describe(Token token) {
  if (token.empty()) return "the end of the text";
  return token == "\n" ? "the end of the line" : fmt::format("{:?}", token);
}

}  // namespace

Tokens::Tokens(std::string_view text, std::string file)
    : text_(std::string(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0)) + '\n'),
      file_(std::move(file)) {
  Token rest = text_;
  for (std::size_t size = 0; !rest.empty(); rest.remove_prefix(size)) {
    size = 1;
    if (rest.starts_with("//")) {
      size = rest.find('\n');
      continue;
    }
    const bool is_empty_line = rest[0] == '\n' && (tokens_.empty() || tokens_.back() == "\n");
    if (is_empty_line || kSpaces.find(rest[0]) != Token::npos) continue;
    if (rest[0] == '"') {
      for (bool is_escaped = false; is_escaped || rest[size] != '"'; ++size) {
        if (rest[size] == '\n') fail(rest.substr(0, size), "these quotes are not closed");
        is_escaped = !is_escaped && rest[size] == '\\';
      }
      ++size;
    } else if (kSigns.find(rest[0]) == Token::npos) {
      size = rest.find_first_of(kWordEnds, 1);
    }
    tokens_.push_back(rest.substr(0, size));
  }
  tokens_.push_back(Token(text_).substr(text_.size() - 1, 0));
}

Token Tokens::peek(std::size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

bool Tokens::accept(std::string_view wanted) {
  if (peek() != wanted) return false;
  ++next_;
  return true;
}

void Tokens::expect(std::string_view wanted) {
  if (!accept(wanted)) fail_expecting(describe(wanted));
}

Token Tokens::word(std::string_view what) {
  if (peek().empty() || kSigns.find(peek()[0]) != Token::npos) fail_expecting(what);
  return tokens_[next_++];
}

std::string Tokens::unquoted(Token token) const {
  if (!token.starts_with('"')) return std::string(token);
  std::string bytes;
  for (std::size_t at = 1; at + 1 < token.size(); ++at) {
    const bool is_escape = token[at] == '\\';
    if (is_escape) ++at;
    if (!is_escape || token[at] == '\\' || token[at] == '"') {
      bytes += token[at];
      continue;
    }
    const std::optional<Bytes> byte = bytes_from_hex(token.substr(at + 1, 2));
    if (token[at] != 'x' || !byte) fail(token, R"(the escapes are \", \\ and \x with two digits)");
    bytes += as_text(*byte);
    at += 2;
  }
  return bytes;
}

Place Tokens::place(Token token) const {
  const Token before = Token(text_).substr(0, token.data() - text_.data());
  const std::size_t start = before.rfind('\n') + 1;
  const auto count = [](Token text, auto is_counted) {
    return static_cast<std::uint32_t>(std::ranges::count_if(text, is_counted));
  };
  return {.file = file_,
          .line = 1 + count(before, [](char byte) { return byte == '\n'; }),
          .column = 1 + count(before.substr(start), starts_character),
          .length = count(token, starts_character),
          .line_text = text_.substr(start, text_.find_first_of("\r\n", start) - start)};
}

void Tokens::fail(Token token, std::string message) const {
  refuse("InvalidFlowText", std::move(message), place(token));
}

void Tokens::fail_expecting(std::string_view what) const {
  fail(peek(), fmt::format("expected {}, found {}", what, describe(peek())));
}

}  // namespace stagecraft::flow
