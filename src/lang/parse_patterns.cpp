#include "lang/parser.h"

namespace stagecraft::lang {

PatternId Parser::add(Pattern node) {
  node.span = since(node.span);
  return syntax_.patterns.add(std::move(node));
}

PatternId Parser::pattern() {
  accept("|");
  Pattern node{.kind = Pattern::Kind::Or, .span = peek().span};
  do {
    node.children.push_back(single_pattern());
  } while (accept("|"));
  return node.children.size() == 1 ? node.children[0] : add(std::move(node));
}

PatternId Parser::single_pattern() {
  const Nested nested(*this);
  Pattern node{.span = peek().span};
  if (accept("_")) return add(std::move(node));
  if (at("..") || at("..=")) return range_pattern(node.span, kNo<ExprId>);
  if (peek().kind == TokenKind::Name || at("mut") || at("pin")) return named_pattern();
  if (accept("(")) {
    node.kind = Pattern::Kind::Tuple;
    subpatterns(node, ")");
    const bool is_grouping =
        node.children.size() == 1 && !node.has_rest && tokens_[position_ - 2].text != ",";
    return is_grouping ? node.children[0] : add(std::move(node));
  }
  node.kind = Pattern::Kind::Literal;
  node.head = pattern_value();
  return at("..") || at("..=") ? range_pattern(node.span, node.head) : add(std::move(node));
}

ExprId Parser::pattern_value() {
  if (peek().kind == TokenKind::Name) return add(path());
  const TokenKind kind = peek(at("-") ? 1 : 0).kind;
  if (kind == TokenKind::Integer) {
    const ExprId number = unary();
    const Expr& parsed = syntax_.expressions[number];
    if (parsed.kind != ExprKind::Integer) {
      syntax_.sources.fatal("SyntaxError", "a pattern cannot compute a value", parsed.span,
                            "compare in a guard: `x if x == ...`");
    }
    return number;
  }
  if (kind == TokenKind::Character || kind == TokenKind::String || at("true") || at("false")) {
    return literal();
  }
  fail("a pattern", kind == TokenKind::Float ? "compare floats in a guard: `x if x == 1.0`"
                    : peek().kind == TokenKind::Keyword ? "this word is reserved"
                                                        : "");
}

PatternId Parser::range_pattern(Span from, ExprId low) {
  Pattern node{.kind = Pattern::Kind::Range, .span = from, .head = low};
  node.is_inclusive = advance().text == "..=";
  const bool is_open = at("=>") || at("|") || at(",") || at(")") || at("}") || at("if") || at("=");
  if (node.is_inclusive || low == kNo<ExprId> || !is_open) node.high = pattern_value();
  return add(std::move(node));
}

PatternId Parser::named_pattern() {
  Pattern node{.kind = Pattern::Kind::Name, .span = peek().span};
  while (at("mut") || at("pin")) {
    (advance().text == "mut" ? node.is_mutable : node.is_pinned) = true;
  }
  node.head = add(path());
  if (at("..") || at("..=")) return range_pattern(node.span, node.head);
  if (accept("@")) {
    node.children.push_back(single_pattern());
  } else if (accept("(")) {
    node.kind = Pattern::Kind::Positional;
    subpatterns(node, ")");
  } else if (allows_record_ && accept("{")) {
    node.kind = Pattern::Kind::Record;
    subpatterns(node, "}");
  }
  return add(std::move(node));
}

void Parser::subpatterns(Pattern& parent, std::string_view close) {
  allows_record_ = true;
  list(close, [&] {
    if (at("..") && at(close, 1)) {
      advance();
      parent.has_rest = true;
      return;
    }
    if (parent.kind == Pattern::Kind::Record) {
      std::size_t modifiers = 0;
      while (at("mut", modifiers) || at("pin", modifiers)) ++modifiers;
      const Token& field_name = peek(modifiers);
      if (field_name.kind != TokenKind::Name) fail("a field name");
      parent.fields.push_back({std::string(field_name.text), field_name.span});
      if (at(":", 1)) position_ += 2;
    }
    parent.children.push_back(pattern());
  });
}

}  // namespace stagecraft::lang
