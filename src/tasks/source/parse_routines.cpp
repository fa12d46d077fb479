// Headers, places and calls.
#include <fmt/format.h>

#include <deque>

#include "tasks/source/routine_parser.h"

namespace stagecraft::tasks {
namespace {

constexpr std::size_t kMaxRoutines = 1024;

}  // namespace

void RoutineParser::header() {
  routine_.is_scope = in_.advance().text == "scope";
  const lang::Name name = in_.name();
  const std::optional<std::size_t> earlier = names_.find_routine(name);
  if (earlier && tree_.routines[*earlier].name.span.file == name.span.file) {
    names_.reject("DuplicateName", fmt::format("`{}` is defined twice", name.text), name.span);
  }
  routine_.name = name;
  in_.expect("(");
  while (!in_.accept(")")) {
    parameter();
    if (!in_.at(")") && !in_.accept(",")) in_.fail("`,` or `)`");
  }
  routine_.parameter_count = routine_.symbols.size();
  routine_.is_disjoint = routine_.is_scope && in_.accept("disjoint");
}

void RoutineParser::body() {
  may_declare_cells_ = routine_.is_scope;
  routine_.body = block();
}

void RoutineParser::parameter() {
  Symbol symbol;
  if (in_.accept("static")) {
    symbol.role = Role::Constant;
  } else if (in_.accept("inout")) {
    symbol.role = Role::Writable;
  } else if (at_word("cell")) {
    symbol.role = Role::Cell;
    const lang::Span keyword = in_.advance().span;
    if (routine_.is_scope) {
      names_.reject("EscapingCell", "a cell lives and ends inside its scope", keyword,
                    "declare it at the top of the scope's body");
    }
  }
  symbol.name = in_.name();
  if (names_.find(symbol.name.text) != kNoSymbol) {
    names_.reject("DuplicateName", "another parameter has this name", symbol.name.span);
  }
  in_.expect(":");
  word_type(symbol, routine_.is_scope);
  names_.declare(std::move(symbol));
}

void RoutineParser::word_type(Symbol& symbol, bool needs_length) {
  symbol.is_array = symbol.role != Role::Constant && in_.accept("[");
  symbol.is_bool = in_.accept("bool");
  if (!symbol.is_bool && !in_.accept("i64")) {
    in_.fail("`i64` or `bool`", "tasks hold i64, bool and, unless static, arrays of them");
  }
  if (!symbol.is_array) return;
  if (needs_length) {
    if (!in_.accept(";")) in_.fail("`;`", "this array needs a static length, as in `[i64; 4]`");
    symbol.length = names_.static_formula(in_.expression(), false);
  }
  if (!in_.accept("]")) in_.fail("`]`", needs_length ? "" : "it takes its argument's length");
}

PlaceSyntax RoutineParser::place(bool may_slice) {
  const lang::Name name = in_.name();
  PlaceSyntax parsed{names_.find(name.text)};
  if (parsed.symbol == kNoSymbol) {
    names_.reject("UnknownName", fmt::format("no variable or cell is named `{}`", name.text),
                  name.span);
  }
  if (names_[parsed.symbol].role == Role::Handle) {
    names_.reject("EscapingHandle", "a task's handle can only be joined", name.span);
  }
  if (names_[parsed.symbol].is_array && in_.accept("[")) {
    parsed.index = may_slice ? names_.static_formula(in_.expression(), false) : formula(false);
    if (may_slice && in_.accept("..")) parsed.end = names_.static_formula(in_.expression(), false);
    in_.expect("]");
  }
  parsed.span = in_.since(name.span);
  return parsed;
}

PlaceSyntax RoutineParser::word_place(Role role, bool may_be_array) {
  const PlaceSyntax parsed = place();
  require_role(parsed, role);
  require_type(may_be_array || !names_[parsed.symbol].is_array || parsed.index != kNoFormula,
               parsed, "one element, not a whole array");
  return parsed;
}

void RoutineParser::require_role(const PlaceSyntax& place, Role role) const {
  const Symbol& symbol = names_[place.symbol];
  const std::string& name = symbol.name.text;
  if (role == Role::Cell && symbol.role != Role::Cell) {
    names_.reject("NotACell", fmt::format("`{}` is not a cell", name), place.span,
                  "only what is declared with `cell` can be shared between running tasks");
  }
  if (role != Role::Cell && symbol.role == Role::Cell) {
    names_.reject("EscapingCell", "a cell is reached only through atomic operations and await",
                  place.span, "use load, store, exchange or fetch_add, or a `cell` parameter");
  }
  if (role == Role::Writable && symbol.role != Role::Writable) {
    names_.reject("ReadOnlyPlace", fmt::format("`{}` is read-only", name), place.span,
                  "only locals and `inout` parameters can change");
  }
}

void RoutineParser::require_type(bool matches, const PlaceSyntax& place,
                                 std::string_view wanted) const {
  if (!matches) names_.reject("TypeMismatch", fmt::format("expected {}", wanted), place.span);
}

PlaceSyntax RoutineParser::handle(bool may_declare) {
  const lang::Name name = in_.name();
  PlaceSyntax parsed{names_.find(name.text)};
  if (parsed.symbol == kNoSymbol && may_declare) {
    parsed.symbol = names_.declare({name, Role::Handle});
  }
  if (parsed.symbol == kNoSymbol || names_[parsed.symbol].role != Role::Handle) {
    names_.reject("NotAHandle", fmt::format("`{}` is not the handle of a task", name.text),
                  name.span, "a handle is named by `spawn`, and joined in the same procedure");
  }
  if (in_.accept("[")) {
    parsed.index = names_.static_formula(in_.expression(), false);
    in_.expect("]");
  }
  parsed.span = in_.since(name.span);
  return parsed;
}

void RoutineParser::call(Clause& clause) {
  const lang::Name name = in_.name();
  const std::optional<std::size_t> found = names_.find_routine(name);
  if (!found) {
    names_.reject("UnknownName", fmt::format("no procedure is named `{}`", name.text), name.span,
                  "declare it with `proc`; a `fn` is called inside an expression");
  }
  clause.callee = *found;
  const Routine& callee = tree_.routines[*found];
  if (callee.is_scope) {
    names_.reject("NestedScope", "a scope cannot run inside another", name.span,
                  "move its statements into a `proc`");
  }
  in_.expect("(");
  while (!in_.at(")") && clause.arguments.size() < callee.parameter_count) {
    const Symbol parameter = callee.symbols[id_at<SymbolId>(clause.arguments.size())];
    clause.arguments.push_back(argument(parameter));
    if (!in_.at(")") && !in_.accept(",")) {
      in_.fail("`,` or `)`", "an argument is a place or a static value; put others in a local");
    }
  }
  if (!in_.accept(")") || clause.arguments.size() != callee.parameter_count) {
    names_.reject("WrongArgumentCount",
                  fmt::format("`{}` takes {} arguments", name.text, callee.parameter_count),
                  name.span);
  }
}

CallArgument RoutineParser::argument(const Symbol& parameter) {
  if (parameter.role == Role::Writable) in_.expect("inout");
  const SymbolId named = names_.find(std::string(in_.peek().text));
  const bool is_place = named != kNoSymbol && names_[named].role != Role::Constant;
  const bool takes_value = parameter.role == Role::ReadOnly && !parameter.is_array && !is_place;
  if (parameter.role == Role::Constant || takes_value) {
    return {.value = names_.static_formula(in_.expression(), parameter.is_bool)};
  }
  const PlaceSyntax given = place(/*may_slice=*/true);
  require_role(given, parameter.role);
  const bool is_array =
      names_[given.symbol].is_array && (given.index == kNoFormula || given.end != kNoFormula);
  require_type(is_array == parameter.is_array && is_bool(given) == parameter.is_bool, given,
               fmt::format("{}{} for `{}`", parameter.is_array ? "an array of " : "",
                           parameter.is_bool ? "bool" : "i64", parameter.name.text));
  return {given};
}

TaskTree parse_task_items(lang::Syntax& syntax) {
  if (syntax.task_items.size() > kMaxRoutines) {
    const lang::TaskItem item = syntax.task_items[kMaxRoutines];
    syntax.sources.fatal(
        "ScopeTooLarge",
        fmt::format("a program has at most {} scopes and procedures", kMaxRoutines),
        syntax.files[item.file].tokens[item.first_token].span);
  }
  TaskTree tree;
  tree.routines.resize(syntax.task_items.size());
  std::deque<RoutineParser> parsers;
  for (const lang::TaskItem item : syntax.task_items) {
    parsers.emplace_back(syntax, tree, tree.routines[parsers.size()], item);
  }
  for (const auto part : {&RoutineParser::header, &RoutineParser::body}) {
    syntax.sources.stop_on_errors();
    for (RoutineParser& parser : parsers) {
      try {
        (parser.*part)();
      } catch (const lang::SyntaxError&) {
        continue;  // It is recorded, and the next routine may have errors of its own.
      }
    }
  }
  return tree;
}

}  // namespace stagecraft::tasks
