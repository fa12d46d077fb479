#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lang/source.h"

namespace stagecraft::lang {

enum class TokenKind : std::uint8_t {
  Name,
  Keyword,
  Symbol,
  Label,  ///< Such as 'outer.
  Integer,
  Character,
  Float,
  String,
  End,
};

struct Token {
  TokenKind kind = TokenKind::End;
  std::string_view text{};  ///< As written.
  Span span{};
  Bits bits = 0;           ///< The value of a number or character.
  TypeId suffix = kUnit;   ///< The type written after a number, if any.
  std::string contents{};  ///< The bytes of a string.
};

/// The tokens of a file, then one End. Errors go to `sources`.
std::vector<Token> tokenize(Sources& sources, std::uint32_t file);

/// The scalar type that has this name, or kUnit.
TypeId scalar_named(std::string_view name);
/// Empty for a type without such a name.
std::string_view scalar_name(TypeId type);

}  // namespace stagecraft::lang
