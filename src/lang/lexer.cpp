#include "lang/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <optional>

#include "core/text.h"

namespace stagecraft::lang {
namespace {

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"as",      "atomically", "break",  "catch",  "const",   "continue", "else",
     "enum",    "false",      "fn",     "for",    "if",      "in",       "inout",
     "let",     "loop",       "match",  "mut",    "or_else", "pin",      "raise",
     "rethrow", "return",     "static", "struct", "true",    "try",      "while"});

// A longer symbol comes before each of its prefixes, and the commonest come first.
constexpr auto kSymbols = std::to_array<std::string_view>(
    {"(",    ")",   "[",   "]",   "{",   "}",   ",",   ";",   "@",   "<<%=", "<<|=", ">>%=",
     ">>|=", "<<%", "<<|", ">>%", ">>|", "<<=", ">>=", "+%=", "+|=", "-%=",  "-|=",  "*%=",
     "*|=",  "/%=", "/|=", "..=", "<=>", "<<",  ">>",  "+%",  "+|",  "-%",   "-|",   "*%",
     "*|",   "/%",  "/|",  "+=",  "-=",  "*=",  "/=",  "%=",  "&=",  "|=",   "^=",   "==",
     "!=",   "<=",  ">=",  "&&",  "||",  "->",  "=>",  "::",  "..",  "+",    "-",    "*",
     "/",    "%",   "&",   "|",   "^",   "!",   "<",   ">",   "=",   ":",    "."});

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}
constexpr bool is_word(char c) { return is_letter(c) || is_digit(c); }
constexpr bool is_hex_digit(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}
constexpr bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

class Lexer {
 public:
  Lexer(Sources& sources, std::uint32_t file)
      : sources_(sources), file_(file), text_(sources.files()[file].text) {}

  std::vector<Token> run() {
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
      sources_.fatal("SyntaxError", "this file is UTF-16", {file_, 0, 1}, "save it as UTF-8");
    }
    for (skip_blanks(); at_ < text_.size(); skip_blanks()) {
      if (std::optional<Token> token = next()) {
        token->text = text_.substr(start_, at_ - start_);
        token->span = span();
        tokens_.push_back(std::move(*token));
      }
    }
    // The end is shown just after the last token, where the missing text belongs.
    const Span last = tokens_.empty() ? Span{file_, 0, 0} : tokens_.back().span;
    tokens_.push_back({.span = {file_, last.offset + last.length, 1}});
    return std::move(tokens_);
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  bool sees(std::string_view prefix) const { return text_.substr(at_).starts_with(prefix); }
  Span span() const {
    return {file_, static_cast<std::uint32_t>(start_), static_cast<std::uint32_t>(at_ - start_)};
  }
  void error(std::string message, std::string remedy = {}) {
    sources_.error("SyntaxError", std::move(message), span(), std::move(remedy));
  }

  template <class Test>
  std::string_view take_while(Test test) {
    const std::size_t from = at_;
    while (at_ < text_.size() && test(peek())) ++at_;
    return text_.substr(from, at_ - from);
  }

  void skip_blanks() {
    while (true) {
      take_while([](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\f'; });
      start_ = at_;
      if (sees("//")) {
        take_while([](char c) { return c != '\n'; });
      } else if (sees("/*")) {
        skip_block_comment();
      } else {
        return;
      }
    }
  }

  void skip_block_comment() {
    std::size_t depth = 0;
    do {
      if (at_ >= text_.size()) sources_.fatal("SyntaxError", "this comment never ends", span());
      const bool opens = sees("/*");
      const bool closes = sees("*/");
      if (opens) ++depth;
      if (closes) --depth;
      at_ += opens || closes ? 2 : 1;
    } while (depth > 0);
  }

  std::optional<Token> next() {
    if (sees("b'") || sees("b\"")) ++at_;
    if (is_letter(peek())) {
      const std::string_view word = take_while(is_word);
      const bool reserved = std::find(kKeywords.begin(), kKeywords.end(), word) != kKeywords.end();
      return Token{reserved ? TokenKind::Keyword : TokenKind::Name};
    }
    if (is_digit(peek())) return number();
    if (peek() == '"') return Token{.kind = TokenKind::String, .contents = quoted('"')};
    if (peek() == '\'') return character_or_label();
    for (const std::string_view symbol : kSymbols) {
      if (symbol.front() != peek() || !sees(symbol)) continue;
      at_ += symbol.size();
      return Token{TokenKind::Symbol};
    }
    unexpected();
    return std::nullopt;
  }

  void unexpected() {
    const char c = text_[at_++];
    if (!is_ascii(c)) {
      take_while([](char next) { return !is_ascii(next); });
      error("text outside ASCII may stand only in strings and comments");
    } else if (c > ' ' && c < 0x7f) {
      error(fmt::format("unexpected character `{}`", c), c == '~' ? "`!` flips all bits" : "");
    } else {
      error(fmt::format("unexpected control character 0x{:02x}", static_cast<int>(c)));
    }
  }

  std::string digits(bool (*is_valid)(char)) {
    std::string kept(take_while([&](char c) { return is_valid(c) || c == '_'; }));
    std::erase(kept, '_');
    return kept;
  }

  /// The fraction and exponent that follow a decimal's first digits, if any.
  std::string float_tail() {
    std::string tail;
    if (peek() == '.' && is_digit(peek(1))) {
      ++at_;
      tail = "." + digits(is_digit);
    }
    const std::size_t prefix = peek(1) == '+' || peek(1) == '-' ? 2 : 1;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(prefix))) {
      tail += text_.substr(at_, prefix);
      at_ += prefix;
      tail += digits(is_digit);
    }
    return tail;
  }

  Token number() {
    const int base = sees("0x") || sees("0X") ? 16 : sees("0o") ? 8 : sees("0b") ? 2 : 10;
    if (base != 10) at_ += 2;
    const std::string whole = digits(base == 16 ? is_hex_digit : is_digit);
    const bool is_field = !tokens_.empty() && tokens_.back().text == ".";
    const std::string tail = base == 10 && !is_field ? float_tail() : "";
    const std::string_view suffix = take_while(is_word);
    Token token{.kind = TokenKind::Integer, .suffix = scalar_named(suffix)};
    if (base == 10 && (is_float(token.suffix) || (suffix.empty() && !tail.empty()))) {
      const std::optional<double> value = parse_whole<double>(whole + tail);
      if (!value) error("this number is outside the range of f64");
      token.kind = TokenKind::Float;
      token.bits = std::bit_cast<Bits>(value.value_or(0));
      token.contents = whole + tail;
      return token;
    }
    if (!tail.empty() || (!suffix.empty() && !is_integer(token.suffix))) {
      error(fmt::format("`{}` is not a suffix for this number", suffix));
    } else if (const std::optional<Bits> bits = parse_whole<Bits>(whole, base)) {
      token.bits = *bits;
    } else {
      error(fmt::format("this is not a base-{} number below 2^64", base));
    }
    return token;
  }

  Token character_or_label() {
    const std::size_t quote = at_++;
    if (is_letter(peek())) {
      take_while(is_word);
      if (peek() != '\'') return {TokenKind::Label};
    }
    at_ = quote;
    const std::string bytes = quoted('\'');
    if (bytes.size() != 1) error("a character is exactly one byte", "write a string in \"...\"");
    return {.kind = TokenKind::Character, .bits = static_cast<unsigned char>(bytes[0])};
  }

  std::string quoted(char quote) {
    std::string bytes;
    for (++at_; peek() != quote;) {
      if (at_ == text_.size() || peek() == '\n') {
        error(fmt::format("the closing {} is missing from this line", quote));
        return bytes;
      }
      bytes += peek() == '\\' ? escape() : text_[at_++];
    }
    ++at_;
    warn_unless_utf8();
    return bytes;
  }

  /// An editor that saves in another encoding changes a literal's bytes, and nothing shows it.
  void warn_unless_utf8() {
    namespace utf = boost::locale::utf;
    for (const char *next = text_.data() + start_, *end = text_.data() + at_; next != end;) {
      const auto offset = static_cast<std::uint32_t>(next - text_.data());
      if (utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, end))) continue;
      const unsigned byte = static_cast<unsigned char>(text_[offset]);
      return sources_.warning(
          "InvalidUtf8", fmt::format("the byte 0x{:02x} is not UTF-8, and is taken as it is", byte),
          {file_, offset, 1},
          fmt::format("save the file as UTF-8, or write \\x{:02x} for that byte", byte));
    }
  }

  char escape() {
    constexpr std::string_view kWritten = "nrt0\\'\"";
    constexpr std::string_view kMeant{"\n\r\t\0\\'\"", kWritten.size()};
    if (const std::size_t index = kWritten.find(peek(1)); index != std::string_view::npos) {
      at_ += 2;
      return kMeant[index];
    }
    if (peek(1) == 'x' && is_hex_digit(peek(2)) && is_hex_digit(peek(3))) {
      at_ += 4;
      return static_cast<char>(*parse_whole<unsigned>(text_.substr(at_ - 2, 2), 16));
    }
    sources_.error("SyntaxError", "unknown escape", {file_, static_cast<std::uint32_t>(at_), 2},
                   R"(the escapes are \n \r \t \0 \\ \' \" and \xHH)");
    ++at_;
    return '\\';
  }

  Sources& sources_;
  std::uint32_t file_;
  std::string_view text_;
  std::size_t start_ = 0;
  std::size_t at_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(Sources& sources, std::uint32_t file) {
  return Lexer(sources, file).run();
}

TypeId scalar_named(std::string_view name) {
  const auto type = id_at<TypeId>(std::ranges::find(kLeafTypeNames, name) - kLeafTypeNames.begin());
  return is_scalar(type) ? type : kUnit;
}

std::string_view scalar_name(TypeId type) {
  return type != kUnit && is_scalar(type) ? kLeafTypeNames[index_of(type)] : "";
}

}  // namespace stagecraft::lang
