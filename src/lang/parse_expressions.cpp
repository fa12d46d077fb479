#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "lang/parser.h"

namespace stagecraft::lang {
namespace {

constexpr int kOrLevel = 1, kAndLevel = 2, kComparisonLevel = 3;

struct Infix {
  std::string_view symbol;
  int level;
  Op op;
  Mode mode = Mode::Wrapping;
};

/// The operators that take a mode are listed in their checked form.
constexpr auto kInfixes = std::to_array<Infix>({
    {"||", kOrLevel, Op::Or},
    {"&&", kAndLevel, Op::And},
    {"==", kComparisonLevel, Op::Eq},
    {"!=", kComparisonLevel, Op::Ne},
    {"<", kComparisonLevel, Op::Lt},
    {"<=", kComparisonLevel, Op::Le},
    {">", kComparisonLevel, Op::Gt},
    {">=", kComparisonLevel, Op::Ge},
    {"|", 4, Op::Or},
    {"^", 5, Op::Xor},
    {"&", 6, Op::And},
    {"<<", 7, Op::Shl, Mode::Checked},
    {">>", 7, Op::Shr, Mode::Checked},
    {"+", 8, Op::Add, Mode::Checked},
    {"-", 8, Op::Sub, Mode::Checked},
    {"*", 9, Op::Mul, Mode::Checked},
    {"/", 9, Op::Div, Mode::Checked},
    {"%", 9, Op::Rem},
});

std::optional<Infix> infix_spelled(std::string_view text) {
  for (Infix infix : kInfixes) {
    if (!text.starts_with(infix.symbol)) continue;
    const std::string_view rest = text.substr(infix.symbol.size());
    if (rest.empty()) return infix;
    if (infix.mode == Mode::Checked && (rest == "%" || rest == "|")) {
      infix.mode = rest == "%" ? Mode::Wrapping : Mode::Saturating;
      return infix;
    }
  }
  return std::nullopt;
}

}  // namespace

ExprId Parser::add(Expr node) {
  const auto above = [&](ExprId child) {
    if (child == kNo<ExprId>) return;
    node.height = std::max(node.height, syntax_.expressions[child].height + 1);
  };
  for (const ExprId child : node.children) above(child);
  for (const Arm& arm : node.arms) {
    above(arm.guard);
    above(arm.body);
  }
  check_nesting(node.height);
  node.span = since(node.span);
  return syntax_.expressions.add(std::move(node));
}

ExprId Parser::assignment(bool allows_record) {
  const Nested nested(*this);
  allows_record_ = allows_record;
  const Span from = peek().span;
  const ExprId target = binary(kOrLevel);
  const Token& token = peek();
  if (token.kind != TokenKind::Symbol || !token.text.ends_with('=')) return target;
  const std::optional<Infix> infix = infix_spelled(token.text.substr(0, token.text.size() - 1));
  if (!infix && !at("=")) return target;
  advance();
  Expr node{.kind = ExprKind::Assign, .span = from, .children = {target}};
  if (infix) node.operators.push_back({infix->op, infix->mode, token.span});
  node.children.push_back(assignment(allows_record));
  return add(std::move(node));
}

/// A run of operators of one level makes one node, so that a long sum is not a deep tree.
ExprId Parser::binary(int level) {
  const Span from = peek().span;
  ExprId left = cast();
  for (auto infix = infix_spelled(peek().text); infix && infix->level >= level;) {
    const int run = infix->level;
    Expr node{.kind = run == kOrLevel    ? ExprKind::Or
                      : run == kAndLevel ? ExprKind::And
                                         : ExprKind::Binary,
              .span = from,
              .children = {left}};
    for (; infix && infix->level == run; infix = infix_spelled(peek().text)) {
      if (run == kComparisonLevel && !node.operators.empty()) {
        fail("the end of the comparison",
             node.operators[0].op == Op::Lt && at(">")
                 ? "comparisons do not chain; type arguments are written `f::<T>(x)`"
                 : "comparisons do not chain: join them with `&&`");
      }
      node.operators.push_back({infix->op, infix->mode, advance().span});
      const Nested nested(*this);
      node.children.push_back(binary(run + 1));
    }
    left = add(std::move(node));
  }
  return left;
}

ExprId Parser::cast() {
  const Span from = peek().span;
  ExprId operand = unary();
  while (at("as")) {
    const Span keyword = advance().span;
    const Mode mode = accept("!") ? Mode::Checked : accept("|") ? Mode::Saturating : Mode::Wrapping;
    operand = add(Expr{.kind = ExprKind::Cast,
                       .span = from,
                       .children = {operand},
                       .type = type(false),
                       .operators = {{Op::Cast, mode, keyword}}});
  }
  return operand;
}

ExprId Parser::unary() {
  // `dynamic` may be a variable, and in a task the test of a `while` is followed by `limit`.
  const bool marks_call = peek(1).kind == TokenKind::Name && (allows_record_ || !at("limit", 1));
  if (at("static") || (at("dynamic") && (marks_call || at("static", 1)))) return marked_call();
  if (!at("!") && !at("-") && !at("-%") && !at("-|")) return postfix();
  const Nested nested(*this);
  const Token& prefix = advance();
  const ExprId operand = unary();
  Expr& inner = syntax_.expressions[operand];
  const bool is_number = inner.kind == ExprKind::Integer || inner.kind == ExprKind::Float;
  if (prefix.text == "-" && is_number && !inner.is_negative) {
    inner.is_negative = true;
    inner.span = since(prefix.span);
    return operand;
  }
  Operator applied{Op::Not, Mode::Wrapping, prefix.span};
  if (prefix.text != "!") applied = {Op::Neg, infix_spelled(prefix.text)->mode, prefix.span};
  return add(Expr{
      .kind = ExprKind::Unary, .span = prefix.span, .children = {operand}, .operators = {applied}});
}

ExprId Parser::marked_call() {
  const Nested nested(*this);
  const Token& mark = advance();
  const bool is_static = mark.text == "static";
  const ExprId operand = unary();
  Expr& inner = syntax_.expressions[operand];
  (is_static ? inner.is_static : inner.is_kept) = true;
  if (inner.kind != ExprKind::Call) {
    syntax_.sources.error("SyntaxError", fmt::format("`{}` must be followed by a call", mark.text),
                          mark.span,
                          is_static ? "to require that a value is known, write `assert_static(x)`"
                                    : "to forget what is known of a value, write `dynamic(x)`");
  } else if (inner.is_static && inner.is_kept) {
    syntax_.sources.error(
        "SyntaxError", "a call cannot be both `static` and `dynamic`", mark.span,
        "`static` runs it at specialization time, and `dynamic` keeps it for run time");
  }
  return operand;
}

ExprId Parser::postfix() {
  ExprId subject = primary();
  while (true) {
    if (accept(".")) {
      subject = member(subject);
    } else if (accept("[")) {
      const ExprId index = index_or_slice();
      expect("]");
      subject = add(Expr{ExprKind::Index, syntax_.expressions[subject].span, {subject, index}});
    } else {
      return subject;
    }
  }
}

ExprId Parser::member(ExprId subject) {
  Expr node{ExprKind::Field, syntax_.expressions[subject].span, {subject}};
  if (peek().kind == TokenKind::Integer) {
    const Token& position = advance();
    node.name = {std::string(position.text), position.span};
    return add(std::move(node));
  }
  node.name = name();
  given_type_arguments(node);
  node.is_method = at("(") || node.type != kNo<TypeExprId>;
  return node.is_method ? call(std::move(node)) : add(std::move(node));
}

ExprId Parser::call(Expr node) {
  node.kind = ExprKind::Call;
  arguments(node);
  if (node.name.text != "split" || !at("else")) return add(std::move(node));
  const Span from = node.span;
  const ExprId split = add(std::move(node));
  advance();
  return add(Expr{ExprKind::Otherwise, from, {split, block()}});
}

ExprId Parser::primary() {
  if (at_block_like()) return block_like();
  if (in_clause_ && at("leave")) return jump();
  if (peek().kind == TokenKind::Name) return named();
  if (at("(")) return parenthesized();
  if (at("[")) return array();
  if (at("break") || at("continue") || at("return") || at("raise") || at("rethrow")) return jump();
  return literal();
}

ExprId Parser::literal() {
  const Token& token = peek();
  Expr node{.span = token.span, .bits = token.bits, .suffix = token.suffix};
  switch (token.kind) {
    case TokenKind::Integer: node.kind = ExprKind::Integer; break;
    case TokenKind::Character: node.kind = ExprKind::Character; break;
    case TokenKind::Float:
    case TokenKind::String:
      node.kind = token.kind == TokenKind::Float ? ExprKind::Float : ExprKind::String;
      node.name = {token.contents, token.span};
      break;
    default:
      if (!at("true") && !at("false")) {
        fail("an expression", at("&") ? "pass `a` to be read, or `inout a` to be changed" : "");
      }
      node.kind = ExprKind::Boolean;
      node.bits = at("true") ? 1 : 0;
  }
  advance();
  return add(std::move(node));
}

Expr Parser::path() {
  Expr node = start(ExprKind::Name);
  node.name = name();
  given_type_arguments(node);
  if (accept("::")) {
    node.qualifier = std::move(node.name.text);
    node.name = name();
    if (node.type == kNo<TypeExprId>) given_type_arguments(node);
  }
  return node;
}

void Parser::refuse_task_construct() {
  const bool is_task_word = at("spawn") || at("join") || at("await") || at("uncall") ||
                            at("logged") || at("retire") || at("cell") || at("check") ||
                            at("call") || at("local") || at("swap");
  const bool is_statement = peek(1).kind == TokenKind::Name ||
                            (at("logged") && (at("if", 1) || at("while", 1))) ||
                            (at("spawn") && at("{", 1) && allows_record_);
  if (!is_task_word || !is_statement) return;
  syntax_.sources.error("TaskConstructOutsideScope",
                        fmt::format("`{}` belongs in a task scope", peek().text), peek().span,
                        "write it as a statement of a `scope` or `proc` item");
  throw SyntaxError{};
}

ExprId Parser::named() {
  refuse_task_construct();
  Expr node = path();
  if (at("(")) return call(std::move(node));
  if (allows_record_ && accept("{")) {
    node.kind = ExprKind::Record;
    list("}", [&] {
      const Name field_name = name();
      node.fields.push_back(field_name);
      node.children.push_back(
          accept(":") ? expression() : add(Expr{ExprKind::Name, field_name.span, {}, field_name}));
    });
  }
  return add(std::move(node));
}

void Parser::arguments(Expr& call) {
  expect("(");
  list(")", [&] {
    if (!at("inout")) return call.children.push_back(value_or_range(true));
    const Span keyword = advance().span;
    const ExprId place = expression();
    call.children.push_back(add(Expr{ExprKind::Inout, keyword, {place}}));
  });
}

ExprId Parser::index_or_slice() {
  Expr node = start(ExprKind::Range);
  const auto at_range = [&] { return at("..") || at("..="); };
  const ExprId low = at_range() ? add(Expr{ExprKind::Integer, peek().span}) : expression();
  if (!at_range()) return low;
  node.is_inclusive = advance().text == "..=";
  node.children = {low};
  if (node.is_inclusive || !at("]")) node.children.push_back(expression());
  return add(std::move(node));
}

ExprId Parser::value_or_range(bool allows_record) {
  Expr node = start(ExprKind::Range);
  const ExprId low = assignment(allows_record);
  if (!at("..") && !at("..=")) return low;
  node.is_inclusive = advance().text == "..=";
  node.children = {low, assignment(allows_record)};
  return add(std::move(node));
}

ExprId Parser::parenthesized() {
  Expr node = start(ExprKind::Tuple);
  advance();
  list(")", [&] { node.children.push_back(expression()); });
  if (node.children.size() == 1 && tokens_[position_ - 2].text != ",") return node.children[0];
  return add(std::move(node));
}

ExprId Parser::array() {
  Expr node = start(ExprKind::Array);
  advance();
  list("]", [&] {
    node.children.push_back(expression());
    if (node.children.size() == 1 && accept(";")) {
      node.kind = ExprKind::Repeat;
      node.children.push_back(expression());
      if (!at("]")) fail("`]`");
    }
  });
  return add(std::move(node));
}

}  // namespace stagecraft::lang
