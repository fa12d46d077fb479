// Effects and their handlers.
#include "lang/parser.h"

namespace stagecraft::lang {

/// `word Name {`, which can be nothing else, so the word need not be reserved.
bool Parser::at_named_group(std::string_view word) const {
  return at(word) && peek(1).kind == TokenKind::Name && at("{", 2) && allows_record_;
}

FunctionItem Parser::operation_signature() {
  FunctionItem node{.kind = FunctionItem::Kind::Operation, .name = name()};
  if (at("<")) fail("`(`", "an operation has no type parameters: declare one for each type");
  node.parameters = parameters();
  if (accept("->")) node.result = type();
  return node;
}

void Parser::effect_item() {
  EffectItem effect{name(), static_cast<std::uint32_t>(syntax_.functions.size())};
  note_extension("effects", effect.name.span);
  if (at("<")) fail("`{`", "an effect has no type parameters: declare one for each type");
  const std::size_t group = position_;
  expect("{");
  try {
    for (; !accept("}"); ++effect.operations) {
      if (!accept("fn")) fail("`fn` or `}`", "an effect lists operations, as in `fn tick();`");
      FunctionItem operation = operation_signature();
      if (at("{")) fail("`;`", "an operation gets its body from a handler");
      expect(";");
      operation.name.text.insert(0, effect.name.text + "::");
      syntax_.functions.push_back(std::move(operation));
    }
  } catch (const SyntaxError&) {
    position_ = group;
    skip_group();
  }
  syntax_.effects.push_back(std::move(effect));
}

ExprId Parser::handle() {
  const Nested nested(*this);
  Expr node = start(ExprKind::Handle);
  advance();
  node.name = name();
  const std::size_t group = position_;
  advance();
  try {
    while (at("let")) node.children.push_back(let());
    while (accept("fn")) node.children.push_back(clause());
    if (!accept("}")) fail("`fn` or `}`", "a handler has its `let`s and then its clauses");
  } catch (const SyntaxError&) {
    // The clauses that are left must not be taken for items.
    position_ = group;
    skip_group();
  }
  if (!accept("in")) fail("`in`", "the handled block follows: `handle Effect { ... } in { ... }`");
  node.children.push_back(block());
  return add(std::move(node));
}

ExprId Parser::clause() {
  const Nested nested(*this);
  in_clause_ = true;
  Expr node = start(ExprKind::Clause);
  node.bits = syntax_.clauses.size();
  syntax_.clauses.push_back(operation_signature());
  node.children.push_back(block());
  return add(std::move(node));
}

}  // namespace stagecraft::lang
