// Type parameters, type arguments, and the names of a type's own functions.
#include <fmt/format.h>

#include "lang/parser.h"

namespace stagecraft::lang {

constexpr std::size_t kMaxTypeParameters = 32;

/// The lexer makes one token of `>>` and of `>=`, so this may take only a token's first character.
bool Parser::accept_closing_angle() {
  Token& token = syntax_.files[file_].tokens[position_];
  if (accept(">")) return true;
  if (token.kind != TokenKind::Symbol || !token.text.starts_with('>')) return false;
  token.text.remove_prefix(1);
  token.span = {file_, token.span.offset + 1, token.span.length - 1};
  return true;
}

std::vector<Name> Parser::type_parameters() {
  std::vector<Name> names;
  if (!at("<")) return names;
  note_extension("generics", advance().span);
  if (at(">")) fail("a type parameter");
  list(">", [&] {
    if (names.size() == kMaxTypeParameters) {
      fail("`>`", fmt::format("an item has at most {} type parameters", kMaxTypeParameters));
    }
    names.push_back(name());
    if (at(":")) fail("`,` or `>`", "there are no traits: each instance is checked by itself");
  });
  return names;
}

std::vector<TypeExprId> Parser::type_arguments() {
  expect("<");
  std::vector<TypeExprId> arguments;
  do {
    arguments.push_back(type());
    if (!accept(",") && !peek().text.starts_with('>')) fail("`,` or `>`");
  } while (!accept_closing_angle());
  return arguments;
}

void Parser::given_type_arguments(Expr& use) {
  if (!at("::") || !at("<", 1)) return;
  const Span from = advance().span;
  std::vector<TypeExprId> arguments = type_arguments();
  use.type = syntax_.type_expressions.add(
      {.kind = TypeExpr::Kind::Tuple, .span = since(from), .children = std::move(arguments)});
}

void Parser::function_name(FunctionItem& function) {
  function.name = name();
  if (function.kind != FunctionItem::Kind::Defined || function.name.text == "main") {
    if (!at("<")) return;
    fail("`(`", "only a function with a body, and no entry, can have type parameters");
  }
  if (accept("::")) {
    function.name.text += "::" + name().text;
    function.name.span = since(function.name.span);
    note_extension("a type's own functions", function.name.span);
  }
  function.type_parameters = type_parameters();
  if (!function.type_parameters.empty()) function.kind = FunctionItem::Kind::Template;
}

}  // namespace stagecraft::lang
