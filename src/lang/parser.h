#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lang/syntax.h"

namespace stagecraft::lang {

/// Thrown once a syntax error is recorded, to unwind to a place where parsing can go on.
struct SyntaxError {};

/// A recursive-descent parser over the tokens of one file. It adds nodes to the Syntax.
class Parser {
 public:
  Parser(Syntax& syntax, std::uint32_t file, std::size_t position = 0)
      : syntax_(syntax), file_(file), tokens_(syntax.files[file].tokens), position_(position) {}

  /// Parses the whole file, and goes on after each error.
  void items();
  ExprId expression() { return assignment(true); }
  /// An expression before a `{`, in which `Name {` does not start a struct.
  ExprId condition() { return assignment(false); }
  /// In a cast, a `<` after the name compares, and so starts no type arguments.
  TypeExprId type(bool takes_arguments = true);
  /// `(a: T, inout b: U)`.
  std::vector<Parameter> parameters();

  const Token& peek(std::size_t ahead = 0) const;
  const Token& advance();
  /// Whether the next token is this symbol, keyword or name.
  bool at(std::string_view text, std::size_t ahead = 0) const { return peek(ahead).text == text; }
  bool accept(std::string_view text);
  Span expect(std::string_view text);
  Name name();
  /// From `start` to the last token taken.
  Span since(Span start) const { return cover(start, tokens_[position_ - 1].span); }
  /// Reports "expected `wanted`, found ..." at the next token.
  [[noreturn]] void fail(const std::string& wanted, std::string remedy = {});

 private:
  class Nested;

  /// Calls `element` for each item of a comma-separated list, and takes the closing symbol.
  template <class Element>
  void list(std::string_view close, Element element) {
    while (!accept(close)) {
      element();
      if (!at(close) && !accept(",")) fail("`,` or `" + std::string(close) + "`");
    }
  }

  void skip_group();
  void check_nesting(std::size_t depth);
  void note_extension(std::string what, Span span);

  // parse_generics.cpp
  bool accept_closing_angle();
  std::vector<Name> type_parameters();
  std::vector<TypeExprId> type_arguments();
  void given_type_arguments(Expr& use);
  void function_name(FunctionItem& function);

  // parse_items.cpp
  bool at_item() const;
  void item();
  void function(FunctionItem::Kind kind);
  void import_item();
  void policy_item();
  void constant(bool is_state);
  void type_item(TypeItem::Kind kind);
  void task_item();
  VariantItem variant();
  FieldItem field(bool is_named);

  // parse_effects.cpp
  bool at_named_group(std::string_view word) const;
  void effect_item();
  FunctionItem operation_signature();
  ExprId handle();
  ExprId clause();

  // parse_patterns.cpp
  PatternId pattern();
  PatternId single_pattern();
  PatternId named_pattern();
  PatternId range_pattern(Span from, ExprId low);
  ExprId pattern_value();
  void subpatterns(Pattern& parent, std::string_view close);
  PatternId add(Pattern node);

  // parse_expressions.cpp
  ExprId assignment(bool allows_record);
  ExprId binary(int level);
  ExprId cast();
  ExprId unary();
  ExprId marked_call();
  ExprId postfix();
  ExprId member(ExprId subject);
  ExprId primary();
  ExprId literal();
  Expr path();
  ExprId named();
  ExprId parenthesized();
  ExprId array();
  ExprId index_or_slice();
  ExprId value_or_range(bool allows_record);
  ExprId call(Expr node);
  void arguments(Expr& call);
  void refuse_task_construct();
  Expr start(ExprKind kind) const { return {.kind = kind, .span = peek().span}; }
  ExprId add(Expr node);

  // parse_control.cpp
  bool at_block_like() const;
  ExprId block_like();
  bool lacks_closing_brace() const;
  ExprId block();
  void statement(Expr& parent);
  void skip_statement(std::size_t from);
  ExprId let();
  ExprId conditional();
  Expr match_let(Span from);
  void add_otherwise(Expr& node, ExprId body);
  ExprId match();
  ExprId loop();
  ExprId try_catch();
  ExprId jump();

  Syntax& syntax_;
  std::uint32_t file_;
  const std::vector<Token>& tokens_;
  std::size_t position_;
  std::size_t depth_ = 0;
  bool allows_record_ = true;
  bool in_clause_ = false;  ///< Only there is `leave` a keyword.
};

/// Counts one level of nesting against kMaxNesting, and restores the parser's context on leaving.
class Parser::Nested {
 public:
  explicit Nested(Parser& parser)
      : parser_(parser), allows_record_(parser.allows_record_), in_clause_(parser.in_clause_) {
    parser_.check_nesting(++parser_.depth_);
  }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() {
    --parser_.depth_;
    parser_.allows_record_ = allows_record_;
    parser_.in_clause_ = in_clause_;
  }

 private:
  Parser& parser_;
  bool allows_record_;
  bool in_clause_;
};

}  // namespace stagecraft::lang
