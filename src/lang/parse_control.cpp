// Blocks, statements and the expressions that direct control.
#include "lang/parser.h"

namespace stagecraft::lang {

bool Parser::at_block_like() const {
  return at("{") || at("if") || at("match") || at("loop") || at("while") || at("for") ||
         at("try") || at("atomically") || peek().kind == TokenKind::Label ||
         at_named_group("handle");
}

ExprId Parser::block_like() {
  if (at("{")) return block();
  if (at("if")) return conditional();
  if (at("match")) return match();
  if (at("try")) return try_catch();
  if (at("handle")) return handle();
  if (!at("atomically")) return loop();
  Expr node = start(ExprKind::Atomically);
  do {
    advance();
    node.children.push_back(block());
  } while (at("or_else"));
  return add(std::move(node));
}

bool Parser::lacks_closing_brace() const {
  return peek().kind == TokenKind::End || (at_item() && !at("const"));
}

ExprId Parser::block() {
  const Nested nested(*this);
  allows_record_ = true;
  Expr node = start(ExprKind::Block);
  expect("{");
  while (!accept("}")) {
    if (lacks_closing_brace()) {
      fail("`}`", at_item() ? "items stand only at the top level of a file" : "");
    }
    const std::size_t from = position_;
    try {
      statement(node);
    } catch (const SyntaxError&) {
      if (lacks_closing_brace()) throw;
      skip_statement(from);
    }
  }
  return add(std::move(node));
}

void Parser::statement(Expr& parent) {
  if (accept(";")) return;
  if (at("const")) fail("a statement", "write `let`, or move the constant to the top level");
  if (at("let")) return parent.children.push_back(let());
  const bool ends_itself = at_block_like();
  parent.children.push_back(ends_itself ? block_like() : expression());
  parent.has_value = at("}");
  if (!parent.has_value && !ends_itself) expect(";");
}

/// Moves past the statement that starts at token `from` and has an error at the current token.
void Parser::skip_statement(std::size_t from) {
  const std::size_t failed = position_;
  position_ = from;
  std::size_t open = 0;
  while (peek().kind != TokenKind::End && !at("}")) {
    const bool is_past = position_ >= failed;
    if (is_past && position_ > from && (at("let") || at_item())) return;
    if (at("[")) ++open;
    if (at("]") && open > 0) --open;
    const bool ends = open == 0 && (at(";") || at("{"));
    skip_group();
    if (ends && position_ > failed && !at("else") && !at("catch") && !at("or_else") && !at(")") &&
        !at(",")) {
      return;
    }
  }
}

ExprId Parser::let() {
  Expr node = start(ExprKind::Let);
  advance();
  node.pattern = pattern();
  if (accept(":")) node.type = type();
  if (!accept("=")) fail("`=`", at(";") ? "a variable starts with a value" : "");
  node.children.push_back(expression());
  expect(";");
  return add(std::move(node));
}

ExprId Parser::conditional() {
  Expr node = start(ExprKind::If);
  advance();
  if (at("let")) {
    const Nested nested(*this);
    node = match_let(node.span);
    add_otherwise(node, !accept("else") ? add(Expr{ExprKind::Tuple, node.span})
                        : at("if")      ? conditional()
                                        : block());
    return add(std::move(node));
  }
  while (true) {
    node.children.push_back(condition());
    node.children.push_back(block());
    if (!accept("else")) break;
    if (!at("if") || at("let", 1)) {
      node.children.push_back(at("if") ? conditional() : block());
      break;
    }
    advance();
  }
  return add(std::move(node));
}

/// `let PATTERN = subject { }` after `if` or `while`, as a match that lacks its second arm.
Expr Parser::match_let(Span from) {
  const Nested nested(*this);
  allows_record_ = true;
  Expr node{ExprKind::Match, from};
  advance();
  const PatternId wanted = pattern();
  expect("=");
  node.children.push_back(condition());
  node.arms.push_back({.pattern = wanted, .body = block()});
  return node;
}

void Parser::add_otherwise(Expr& node, ExprId body) {
  node.arms.push_back({.pattern = add(Pattern{.span = node.span}), .body = body});
}

ExprId Parser::match() {
  const Nested nested(*this);
  allows_record_ = true;
  Expr node = start(ExprKind::Match);
  advance();
  node.children.push_back(condition());
  expect("{");
  while (!accept("}")) {
    Arm arm{.pattern = pattern()};
    if (accept("if")) arm.guard = expression();
    expect("=>");
    const bool ends_itself = at_block_like();
    arm.body = ends_itself ? block_like() : expression();
    if (!accept(",") && !ends_itself && !at("}")) fail("`,` or `}`");
    node.arms.push_back(arm);
  }
  return add(std::move(node));
}

ExprId Parser::loop() {
  Expr node = start(ExprKind::Loop);
  if (peek().kind == TokenKind::Label) {
    node.name = {std::string(advance().text), node.span};
    if (!accept(":")) fail("`:` after this label", "a character needs its closing quote");
  }
  if (at("while") && at("let", 1)) {
    Expr test = match_let(advance().span);
    add_otherwise(test, add(Expr{ExprKind::Break, test.span}));
    node.children.push_back(add(std::move(test)));
    return add(std::move(node));
  }
  if (accept("while")) {
    node.kind = ExprKind::While;
    node.children.push_back(condition());
  } else if (accept("for")) {
    node.kind = ExprKind::For;
    node.pattern = pattern();
    expect("in");
    node.children.push_back(value_or_range(false));
  } else if (!accept("loop")) {
    fail("`loop`, `while` or `for`");
  }
  node.children.push_back(block());
  return add(std::move(node));
}

ExprId Parser::try_catch() {
  Expr node = start(ExprKind::Try);
  advance();
  node.children.push_back(block());
  do {
    const Span keyword = expect("catch");
    const Nested nested(*this);
    allows_record_ = false;
    Arm arm{.pattern = at("{") || at("if") ? add(Pattern{.span = keyword}) : pattern()};
    if (accept("if")) arm.guard = condition();
    arm.body = block();
    node.arms.push_back(arm);
  } while (at("catch"));
  return add(std::move(node));
}

ExprId Parser::jump() {
  Expr node = start(ExprKind::Rethrow);
  if (accept("rethrow")) return add(std::move(node));
  if (accept("raise")) {
    node.kind = ExprKind::Raise;
    node.name = name();
    if (at("(")) arguments(node);
    return add(std::move(node));
  }
  node.kind = at("return") ? ExprKind::Return : at("break") ? ExprKind::Break : ExprKind::Continue;
  const bool takes_label = at("break") || at("continue");
  if (advance().text == "leave") node.kind = ExprKind::Leave;
  if (takes_label && peek().kind == TokenKind::Label) {
    const Token& label = advance();
    node.name = {std::string(label.text), label.span};
  }
  const bool has_value = !at(";") && !at("}") && !at(",") && !at(")");
  if (node.kind != ExprKind::Continue && has_value) {
    node.children.push_back(assignment(allows_record_));
  }
  return add(std::move(node));
}

}  // namespace stagecraft::lang
