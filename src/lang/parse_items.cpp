// The parser's token cursor, types and top-level items.
#include <fmt/format.h>

#include <algorithm>

#include "lang/parser.h"

namespace stagecraft::lang {

const Token& Parser::peek(std::size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

const Token& Parser::advance() {
  const Token& token = peek();
  if (token.kind != TokenKind::End) ++position_;
  return token;
}

bool Parser::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

Span Parser::expect(std::string_view text) {
  if (at(text)) return advance().span;
  if (text != ";") fail(fmt::format("`{}`", text));
  const Span last = tokens_[position_ - 1].span;
  syntax_.sources.error("SyntaxError", "expected `;`", {file_, last.offset + last.length, 1});
  throw SyntaxError{};
}

Name Parser::name() {
  if (peek().kind != TokenKind::Name) {
    fail("a name", peek().kind == TokenKind::Keyword ? "this word is reserved" : "");
  }
  const Token& token = advance();
  return {std::string(token.text), token.span};
}

void Parser::fail(const std::string& wanted, std::string remedy) {
  const std::string found =
      peek().kind == TokenKind::End ? "the end of the file" : fmt::format("`{:.40}`", peek().text);
  syntax_.sources.error("SyntaxError", fmt::format("expected {}, found {}", wanted, found),
                        peek().span, std::move(remedy));
  throw SyntaxError{};
}

void Parser::check_nesting(std::size_t depth) {
  if (depth <= kMaxNesting) return;
  syntax_.sources.fatal("NestingTooDeep",
                        fmt::format("this nests more than {} levels deep", kMaxNesting),
                        peek().span, "move a part into a variable or a function");
}

void Parser::note_extension(std::string what, Span span) {
  if (syntax_.extension.text.empty()) syntax_.extension = {std::move(what), span};
}

/// Takes one token, or a whole group in braces.
void Parser::skip_group() {
  std::size_t open = 0;
  do {
    if (at("{")) ++open;
    if (at("}") && open > 0) --open;
    advance();
  } while (open > 0 && peek().kind != TokenKind::End);
}

TypeExprId Parser::type(bool takes_arguments) {
  const Nested nested(*this);
  TypeExpr node{.span = peek().span};
  if (accept("(")) {
    node.kind = TypeExpr::Kind::Tuple;
    list(")", [&] { node.children.push_back(type()); });
    if (node.children.size() == 1 && tokens_[position_ - 2].text != ",") return node.children[0];
  } else if (accept("[")) {
    node.kind = TypeExpr::Kind::Array;
    node.children.push_back(type());
    if (at(";")) fail("`]`", "an array's length is not part of its type: write `[T]`");
    expect("]");
  } else if (peek().kind == TokenKind::Name) {
    node.name = name().text;
    if (takes_arguments && at("<")) node.children = type_arguments();
  } else {
    const bool is_reference = at("&") || at("inout");
    fail("a type",
         is_reference ? "write `a: T` to read an argument, `inout a: T` to change it" : "");
  }
  node.span = since(node.span);
  return syntax_.type_expressions.add(std::move(node));
}

std::vector<Parameter> Parser::parameters() {
  std::vector<Parameter> all;
  expect("(");
  list(")", [&] {
    Parameter parameter;
    while (true) {
      if (accept("static")) {
        parameter.is_static = true;
      } else if (accept("pin")) {
        parameter.is_pinned = true;
      } else if (accept("mut")) {
        parameter.is_mutable = true;
      } else if (accept("inout")) {
        parameter.is_inout = true;
      } else {
        break;
      }
    }
    parameter.name = name();
    expect(":");
    parameter.type = type();
    all.push_back(std::move(parameter));
  });
  return all;
}

void Parser::items() {
  while (peek().kind != TokenKind::End) {
    const std::size_t from = position_;
    try {
      item();
    } catch (const SyntaxError&) {
      if (position_ == from) skip_group();
      while (peek().kind != TokenKind::End && !at_item()) skip_group();
    }
  }
}

bool Parser::at_item() const {
  if (at("fn") || at("const") || at("struct") || at("enum") || at_named_group("effect"))
    return true;
  if (at("host") || at("extern") || at("static") || at("dynamic")) return at("fn", 1);
  if (at("import") && at("std", 1)) return true;
  if (at("export")) return at("fn", 1) || at("fn", 2);
  if (at("state")) return peek(1).kind == TokenKind::Name && at(":", 2);
  if (at("import") || at("policy")) return peek(1).kind == TokenKind::String;
  return (at("type") || at("error") || at("scope") || at("proc")) &&
         peek(1).kind == TokenKind::Name;
}

void Parser::item() {
  using Kind = FunctionItem::Kind;
  if (at("fn") || at("static") || at("dynamic")) return function(Kind::Defined);
  if (accept("host")) return function(Kind::Host);
  if (accept("extern")) return function(Kind::External);
  if (accept("const")) return constant(false);
  if (accept("state")) return constant(true);
  if (accept("export")) {
    if (!at("fn") && !at("fn", 1)) fail("`fn`", "the host sees all state without `export`");
    function(Kind::Defined);
    syntax_.functions.back().is_exported = true;
    return;
  }
  if (accept("struct")) return type_item(TypeItem::Kind::Struct);
  if (accept("enum")) return type_item(TypeItem::Kind::Enum);
  if (accept("type")) return type_item(TypeItem::Kind::Alias);
  if (accept("effect")) return effect_item();
  if (at("scope") || at("proc")) return task_item();
  if (accept("error")) {
    if (at("{", 1)) {
      advance();
      fail("`(` or `;`", "an error's payload stands in parentheses");
    }
    syntax_.errors.push_back(variant());
  } else if (accept("import")) {
    import_item();
  } else if (accept("policy")) {
    policy_item();
  } else {
    refuse_task_construct();
    fail("an item",
         "items start with fn, export fn, host fn, const, state, struct, enum, type, error, "
         "effect, import or policy");
  }
  expect(";");
}

void Parser::import_item() {
  if (accept("std")) {
    expect("::");
    syntax_.files[file_].library_imports.push_back(name());
    return note_extension("the standard library", tokens_[position_ - 1].span);
  }
  if (peek().kind != TokenKind::String) fail("a path in quotes", "or write `import std::name;`");
  const Token& path = advance();
  syntax_.files[file_].imports.push_back({path.contents, path.span});
}

void Parser::policy_item() {
  if (peek().kind != TokenKind::String || peek().contents.empty()) {
    fail("a policy's name in quotes", R"(write `policy "r1-s6";`)");
  }
  const Token& given = advance();
  Name& policy = syntax_.files[file_].policy;
  if (!policy.text.empty()) {
    syntax_.sources.error("DuplicatePolicy", "a file names at most one policy", given.span, {},
                          {{policy.span, "the other one"}});
  }
  policy = {given.contents, given.span};
}

void Parser::function(FunctionItem::Kind kind) {
  FunctionItem node{.kind = kind};
  if (kind == FunctionItem::Kind::Defined) {
    node.is_static = accept("static");
    node.is_kept = !node.is_static && accept("dynamic");
  }
  if (!accept("fn")) {
    fail("`fn`", at("static") || at("dynamic")
                     ? "only a function with a body is marked, as either `static` or `dynamic`"
                     : "");
  }
  function_name(node);
  node.parameters = parameters();
  if (accept("->")) node.result = type();
  if (kind == FunctionItem::Kind::Defined) {
    node.body = block();
  } else {
    expect(";");
  }
  syntax_.functions.push_back(std::move(node));
}

void Parser::constant(bool is_state) {
  if (at("mut")) fail("a name", "what changes is written `state count: i64 = 0;`, without `mut`");
  FunctionItem node{.kind = FunctionItem::Kind::Constant, .name = name(), .is_state = is_state};
  if (!accept(":")) {
    fail("`:`", is_state ? "state has a written type: `state count: i64 = 0;`"
                         : "a constant has a written type: `const N: i64 = 1;`");
  }
  node.result = type();
  expect("=");
  node.body = expression();
  expect(";");
  syntax_.functions.push_back(std::move(node));
}

void Parser::type_item(TypeItem::Kind kind) {
  TypeItem node{.kind = kind, .name = name()};
  if (kind != TypeItem::Kind::Alias) node.type_parameters = type_parameters();
  if (kind == TypeItem::Kind::Alias) {
    if (at("<")) fail("`=`", "another name for a type has no type parameters: declare a struct");
    expect("=");
    node.variants.push_back({node.name, {{.type = type()}}});
    expect(";");
  } else if (kind == TypeItem::Kind::Struct) {
    node.variants.push_back({node.name});
    expect("{");
    list("}", [&] { node.variants[0].fields.push_back(field(true)); });
  } else {
    expect("{");
    if (at("}")) fail("a variant");
    list("}", [&] { node.variants.push_back(variant()); });
  }
  syntax_.types.push_back(std::move(node));
}

void Parser::task_item() {
  syntax_.task_items.push_back({file_, position_});
  while (!at("{")) {
    if (advance().kind == TokenKind::End) fail("`{`");
  }
  skip_group();
}

VariantItem Parser::variant() {
  VariantItem node{name()};
  if (accept("(")) {
    list(")", [&] { node.fields.push_back(field(false)); });
  } else if (accept("{")) {
    list("}", [&] { node.fields.push_back(field(true)); });
  }
  return node;
}

FieldItem Parser::field(bool is_named) {
  FieldItem node{.is_pinned = accept("pin")};
  if (is_named || at(":", 1)) {
    node.name = name();
    expect(":");
  }
  node.type = type();
  return node;
}

}  // namespace stagecraft::lang
