#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/diagnostic.h"

namespace stagecraft::flow {

/// A piece of the text: a word, a name in quotes, a sign or a newline. Empty at the end.
using Token = std::string_view;

/// A cursor over the text of a flow graph. Empty lines give no token, and the last line is ended.
class Tokens {
 public:
  Tokens(std::string_view text, std::string file);

  const std::vector<Token>& all() const { return tokens_; }
  Token peek(std::size_t ahead = 0) const;
  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);
  /// Takes a word, or a name in quotes.
  Token word(std::string_view what);
  /// The bytes that a word stands for.
  std::string unquoted(Token token) const;

  Place place(Token token) const;
  [[noreturn]] void fail(Token token, std::string message) const;

 private:
  [[noreturn]] void fail_expecting(std::string_view what) const;

  std::string text_;
  std::string file_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
};

}  // namespace stagecraft::flow
