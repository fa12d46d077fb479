#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "lang/parser.h"
#include "tasks/source/resolver.h"

namespace stagecraft::tasks {
namespace {

constexpr std::size_t kMaxRoutines = 1024;

struct Spelling {
  std::string_view text;
  Opcode opcode;
};

constexpr auto kAtomics = std::to_array<Spelling>({{"load", Opcode::Load},
                                                   {"store", Opcode::Store},
                                                   {"exchange", Opcode::Exchange},
                                                   {"fetch_add", Opcode::FetchAdd},
                                                   {"fetch_sub", Opcode::FetchSub},
                                                   {"fetch_xor", Opcode::FetchXor},
                                                   {"compare_exchange", Opcode::CompareExchange}});

constexpr auto kUpdates = std::to_array<Spelling>({{"+=", Opcode::Add},
                                                   {"+%=", Opcode::Add},
                                                   {"-=", Opcode::Sub},
                                                   {"-%=", Opcode::Sub},
                                                   {"^=", Opcode::Xor},
                                                   {"<=>", Opcode::Swap},
                                                   {"=", Opcode::Overwrite}});

std::optional<Opcode> opcode_spelled(std::span<const Spelling> table, std::string_view text) {
  const auto found = std::ranges::find(table, text, &Spelling::text);
  return found == table.end() ? std::nullopt : std::optional(found->opcode);
}

/// Parses one `scope` or `proc`. Every header comes before any body, so that calls can be checked.
class RoutineParser {
 public:
  RoutineParser(lang::Syntax& syntax, TaskTree& tree, Routine& routine, lang::TaskItem item)
      : tree_(tree),
        routine_(routine),
        in_(syntax, item.file, item.first_token),
        names_(syntax, tree, routine) {}

  void header() {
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

  void body() {
    may_declare_atomics_ = routine_.is_scope;
    routine_.body = block();
  }

 private:
  using Block = std::vector<Clause>;

  // Headers, places and calls.

  void parameter() {
    Symbol symbol;
    if (in_.accept("static")) {
      symbol.role = Role::Constant;
    } else if (in_.accept("inout")) {
      symbol.role = Role::Writable;
    } else if (at_word("cell")) {
      symbol.role = Role::Atomic;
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

  void word_type(Symbol& symbol, bool needs_length) {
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

  PlaceSyntax place(bool may_slice = false) {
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
      if (may_slice && in_.accept(".."))
        parsed.end = names_.static_formula(in_.expression(), false);
      in_.expect("]");
    }
    parsed.span = in_.since(name.span);
    return parsed;
  }

  PlaceSyntax word_place(Role role, bool may_be_array = false) {
    const PlaceSyntax parsed = place();
    require_role(parsed, role);
    require_type(may_be_array || !names_[parsed.symbol].is_array || parsed.index != kNoFormula,
                 parsed, "one element, not a whole array");
    return parsed;
  }

  void require_role(const PlaceSyntax& place, Role role) const {
    const Symbol& symbol = names_[place.symbol];
    const std::string& name = symbol.name.text;
    if (role == Role::Atomic && symbol.role != Role::Atomic) {
      names_.reject("NotACell", fmt::format("`{}` is not a cell", name), place.span,
                    "only what is declared with `cell` can be shared between running tasks");
    }
    if (role != Role::Atomic && symbol.role == Role::Atomic) {
      names_.reject("EscapingCell", "a cell is reached only through atomic operations and await",
                    place.span, "use load, store, exchange or fetch_add, or a `cell` parameter");
    }
    if (role == Role::Writable && symbol.role != Role::Writable) {
      names_.reject("ReadOnlyPlace", fmt::format("`{}` is read-only", name), place.span,
                    "only locals and `inout` parameters can change");
    }
  }

  void require_type(bool matches, const PlaceSyntax& place, std::string_view wanted) const {
    if (!matches) names_.reject("TypeMismatch", fmt::format("expected {}", wanted), place.span);
  }

  bool is_bool(const PlaceSyntax& place) const { return names_[place.symbol].is_bool; }
  FormulaId formula(bool is_bool) { return names_.formula(in_.expression(), is_bool); }

  PlaceSyntax handle(bool may_declare) {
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

  void call(Clause& clause) {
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

  CallArgument argument(const Symbol& parameter) {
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

  // Statements. Forms that cannot be undone parse too: the loader refuses them, from the image.

  Block block() {
    Block clauses;
    const std::size_t opened = names_.open_block();
    in_.expect("{");
    while (!in_.at("}")) nested_statement(clauses);
    routine_.closing_brace = in_.advance().span;
    names_.close_block(opened);
    return clauses;
  }

  void statement(Block& into) {
    Clause clause{.span = in_.peek().span};
    may_declare_atomics_ &= at_word("cell");
    clause.logged = at_word("logged") && in_.accept("logged");
    if (in_.at("if") || in_.at("while") || in_.at("loop") || in_.at("for")) {
      compound_statement(clause);
    } else {
      simple_statement(clause, into);
      clause.span = in_.since(clause.span);
      in_.expect(";");
    }
    const Opcode opcode = clause.opcode;
    if (clause.logged && opcode != Opcode::Overwrite && opcode != Opcode::Drop &&
        opcode != Opcode::If && opcode != Opcode::Loop) {
      names_.reject("SyntaxError", "this statement needs no log", clause.span, "remove `logged`");
    }
    into.push_back(std::move(clause));
  }

  void nested_statement(Block& into) {
    if (++depth_ > lang::kMaxNesting) {
      names_.reject("NestingTooDeep",
                    fmt::format("this nests more than {} levels deep", lang::kMaxNesting),
                    in_.peek().span);
    }
    statement(into);
    --depth_;
  }

  void compound_statement(Clause& clause) {
    if (in_.accept("if")) return branch(clause);
    if (in_.accept("for")) return counted_loop(clause);
    if (in_.accept("while")) return while_loop(clause);
    names_.reject("LoopWithoutLimit", "every loop of a task needs a limit", clause.span,
                  "write `logged while TEST limit N`");
  }

  void simple_statement(Clause& clause, Block& into) {
    const auto take = [&](std::string_view word, Opcode opcode) {
      if (!at_word(word)) return false;
      in_.advance();
      clause.opcode = opcode;
      return true;
    };
    if (take("local", Opcode::Local)) return local(clause, into);
    if (take("cell", Opcode::End)) return atomic_declaration(clause);
    if (take("const", Opcode::End)) return constant(clause);
    if (take("retire", Opcode::Retire)) {
      clause.target = word_place(Role::Writable, /*may_be_array=*/true);
      in_.expect("=");
      clause.first = formula(is_bool(clause.target));
    } else if (take("drop", Opcode::Drop)) {
      clause.target = word_place(Role::Writable, /*may_be_array=*/true);
    } else if (take("check", Opcode::Check)) {
      clause.first = formula(true);
    } else if (take("await", Opcode::Await)) {
      clause.first = names_.predicate(in_.expression(), clause.other);
    } else if (take("spawn", Opcode::Spawn)) {
      clause.target = handle(/*may_declare=*/true);
      in_.expect("=");
      call(clause);
    } else if (take("join", Opcode::Join)) {
      clause.target = handle(/*may_declare=*/false);
    } else if (at_word("call") || at_word("uncall")) {
      clause.kind = in_.advance().text == "call" ? Clause::Kind::Call : Clause::Kind::Uncall;
      call(clause);
    } else if (at_word("scope")) {
      names_.reject("NestedScope", "a scope cannot stand inside another", clause.span);
    } else if (in_.at("let")) {
      in_.fail("a statement of a task", "a task's variables are declared with `local`");
    } else if (!take("return", Opcode::End) && !take("break", Opcode::End) &&
               !take("continue", Opcode::End) && !atomic(clause)) {
      update(clause);
    }
  }

  /// The task words are not reserved, so `check += 1` updates a variable named `check`.
  bool at_word(std::string_view word) const {
    return in_.at(word) && !in_.at(":", 1) && !in_.at("[", 1) &&
           !opcode_spelled(kUpdates, in_.peek(1).text);
  }

  void atomic_declaration(Clause& clause) {
    if (!may_declare_atomics_) {
      names_.reject("EscapingCell", "cells are declared at the top of a scope's body", clause.span,
                    "declare it there, and pass it to procedures as a `cell` parameter");
    }
    Symbol symbol{in_.name(), Role::Atomic};
    if (routine_.is_disjoint) {
      names_.reject("CellInDisjointScope", "the tasks of a disjoint scope share no cells",
                    symbol.name.span, "remove `disjoint`, or give each task its own place");
    }
    in_.expect(":");
    word_type(symbol, /*needs_length=*/true);
    if (in_.accept("=")) clause.first = names_.static_formula(in_.expression(), symbol.is_bool);
    clause.kind = Clause::Kind::Atomic;
    clause.target.symbol = names_.declare(std::move(symbol));
  }

  void constant(Clause& clause) {
    Symbol symbol{in_.name(), Role::Constant};
    const bool is_typed = in_.accept(":");
    if (is_typed) word_type(symbol, /*needs_length=*/false);
    in_.expect("=");
    const lang::ExprId value = in_.expression();
    if (!is_typed) symbol.is_bool = names_.looks_boolean(value);
    clause.kind = Clause::Kind::Constant;
    clause.first = names_.static_formula(value, symbol.is_bool);
    clause.target.symbol = names_.declare(std::move(symbol));
  }

  void local(Clause& clause, Block& into) {
    Symbol symbol{in_.name(), Role::Writable};
    const bool is_typed = in_.accept(":");
    if (is_typed) word_type(symbol, /*needs_length=*/true);
    in_.expect("=");
    clause.target.span = symbol.name.span;
    if (!atomic(clause)) {
      const lang::ExprId value = in_.expression();
      if (!is_typed) symbol.is_bool = names_.looks_boolean(value);
      clause.first = names_.formula(value, symbol.is_bool);
      clause.target.symbol = names_.declare(std::move(symbol));
      return;
    }
    // `local x = load(c)` is `local x = 0` and then `x = load(c)`.
    if (!is_typed) symbol.is_bool = is_bool(clause.other);
    require_type(!symbol.is_array && symbol.is_bool == is_bool(clause.other) &&
                     clause.opcode != Opcode::Store,
                 clause.target, "the type that the operation gives");
    clause.target.symbol = names_.declare(std::move(symbol));
    into.push_back(
        {.opcode = Opcode::Local, .span = in_.since(clause.span), .target = clause.target});
  }

  void update(Clause& clause) {
    if (in_.peek().kind != lang::TokenKind::Name) in_.fail("a statement");
    if (in_.at("(", 1)) in_.fail("a statement", "run a procedure with `call` or `spawn`");
    clause.target = word_place(Role::Writable);
    const std::optional<Opcode> opcode = opcode_spelled(kUpdates, in_.peek().text);
    if (!opcode) in_.fail("`+=`, `-=`, `^=`, `<=>` or `=`", "other updates cannot be undone");
    in_.advance();
    clause.opcode = *opcode;
    if (*opcode == Opcode::Swap) {
      clause.other = word_place(Role::Writable);
    } else if (*opcode != Opcode::Overwrite || !atomic(clause)) {
      const bool is_sum = *opcode == Opcode::Add || *opcode == Opcode::Sub;
      require_type(!is_sum || !is_bool(clause.target), clause.target, "an i64");
      clause.first = formula(is_bool(clause.target));
      return;
    }
    require_type(is_bool(clause.target) == is_bool(clause.other) && clause.opcode != Opcode::Store,
                 clause.target, "the same type on both sides");
  }

  bool atomic(Clause& clause) {
    const std::optional<Opcode> opcode = opcode_spelled(kAtomics, in_.peek().text);
    if (!opcode || !in_.at("(", 1)) return false;
    in_.advance();
    in_.advance();
    clause.opcode = *opcode;
    clause.other = word_place(Role::Atomic);
    const bool is_sum = *opcode == Opcode::FetchAdd || *opcode == Opcode::FetchSub;
    require_type(!is_sum || !is_bool(clause.other), clause.other, "an i64 cell");
    const auto operand = [&] {
      in_.expect(",");
      return formula(is_bool(clause.other));
    };
    if (*opcode != Opcode::Load) clause.first = operand();
    if (*opcode == Opcode::CompareExchange) clause.second = operand();
    in_.expect(")");
    if (!in_.at(";") && in_.peek().kind == lang::TokenKind::Symbol && !in_.at("}")) {
      in_.fail("`;`",
               "an atomic operation is a statement of its own; compute with its result next");
    }
    return true;
  }

  void branch(Clause& clause) {
    clause.opcode = Opcode::If;
    clause.first = names_.formula(in_.condition(), true);
    clause.span = in_.since(clause.span);
    clause.body = block();
    if (in_.accept("else")) {
      if (in_.at("if") || (in_.at("logged") && in_.at("if", 1))) {
        nested_statement(clause.otherwise);
      } else {
        clause.otherwise = block();
      }
    }
    if (!at_word("ensure")) return;
    if (clause.logged) in_.fail("a statement", "a logged branch needs no exit assertion");
    in_.advance();
    clause.second = formula(true);
    in_.expect(";");
  }

  void counted_loop(Clause& clause) {
    const lang::Name counter = in_.name();
    in_.expect("in");
    clause.kind = Clause::Kind::For;
    clause.first = names_.static_formula(in_.condition(), false);
    clause.is_inclusive = in_.accept("..=");
    if (!clause.is_inclusive) in_.expect("..");
    clause.second = names_.static_formula(in_.condition(), false);
    clause.span = in_.since(clause.span);
    const std::size_t opened = names_.open_block();
    clause.target.symbol = names_.declare({counter, Role::Constant});
    clause.body = block();
    names_.close_block(opened);
  }

  void while_loop(Clause& clause) {
    clause.opcode = Opcode::Loop;
    clause.first = names_.formula(in_.condition(), true);
    if (in_.accept("limit")) clause.second = names_.static_formula(in_.condition(), false);
    clause.span = in_.since(clause.span);
    clause.body = block();
  }

  TaskTree& tree_;
  Routine& routine_;
  lang::Parser in_;
  Resolver names_;
  std::size_t depth_ = 0;
  bool may_declare_atomics_ = false;
};

}  // namespace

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
