// Statements. Forms that cannot be undone parse too: the loader refuses them, from the image.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "tasks/source/routine_parser.h"

namespace stagecraft::tasks {
namespace {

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

}  // namespace

RoutineParser::Block RoutineParser::block() {
  Block clauses;
  const std::size_t opened = names_.open_block();
  in_.expect("{");
  while (!in_.at("}")) nested_statement(clauses);
  routine_.closing_brace = in_.advance().span;
  names_.close_block(opened);
  return clauses;
}

void RoutineParser::nested_statement(Block& into) {
  if (++depth_ > lang::kMaxNesting) {
    names_.reject("NestingTooDeep",
                  fmt::format("this nests more than {} levels deep", lang::kMaxNesting),
                  in_.peek().span);
  }
  statement(into);
  --depth_;
}

/// The task words are not reserved, so `check += 1` updates a variable named `check`.
bool RoutineParser::at_word(std::string_view word) const {
  return in_.at(word) && !in_.at(":", 1) && !in_.at("[", 1) &&
         !opcode_spelled(kUpdates, in_.peek(1).text);
}

void RoutineParser::statement(Block& into) {
  Clause clause{.span = in_.peek().span};
  may_declare_cells_ &= at_word("cell");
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

void RoutineParser::compound_statement(Clause& clause) {
  if (in_.accept("if")) return branch(clause);
  if (in_.accept("for")) return counted_loop(clause);
  if (in_.accept("while")) return while_loop(clause);
  names_.reject("LoopWithoutLimit", "every loop of a task needs a limit", clause.span,
                "write `logged while TEST limit N`");
}

void RoutineParser::simple_statement(Clause& clause, Block& into) {
  const auto take = [&](std::string_view word, Opcode opcode) {
    if (!at_word(word)) return false;
    in_.advance();
    clause.opcode = opcode;
    return true;
  };
  if (take("local", Opcode::Local)) return local(clause, into);
  if (take("cell", Opcode::End)) return cell_declaration(clause);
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

void RoutineParser::cell_declaration(Clause& clause) {
  if (!may_declare_cells_) {
    names_.reject("EscapingCell", "cells are declared at the top of a scope's body", clause.span,
                  "declare it there, and pass it to procedures as a `cell` parameter");
  }
  Symbol symbol{in_.name(), Role::Cell};
  if (routine_.is_disjoint) {
    names_.reject("CellInDisjointScope", "the tasks of a disjoint scope share no cells",
                  symbol.name.span, "remove `disjoint`, or give each task its own place");
  }
  in_.expect(":");
  word_type(symbol, /*needs_length=*/true);
  if (in_.accept("=")) clause.first = names_.static_formula(in_.expression(), symbol.is_bool);
  clause.kind = Clause::Kind::Cell;
  clause.target.symbol = names_.declare(std::move(symbol));
}

void RoutineParser::constant(Clause& clause) {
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

void RoutineParser::local(Clause& clause, Block& into) {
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
  require_type(
      !symbol.is_array && symbol.is_bool == is_bool(clause.other) && clause.opcode != Opcode::Store,
      clause.target, "the type that the operation gives");
  clause.target.symbol = names_.declare(std::move(symbol));
  into.push_back(
      {.opcode = Opcode::Local, .span = in_.since(clause.span), .target = clause.target});
}

void RoutineParser::update(Clause& clause) {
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

bool RoutineParser::atomic(Clause& clause) {
  const std::optional<Opcode> opcode = opcode_spelled(kAtomics, in_.peek().text);
  if (!opcode || !in_.at("(", 1)) return false;
  in_.advance();
  in_.advance();
  clause.opcode = *opcode;
  clause.other = word_place(Role::Cell);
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
    in_.fail("`;`", "an atomic operation is a statement of its own; compute with its result next");
  }
  return true;
}

void RoutineParser::branch(Clause& clause) {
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

void RoutineParser::counted_loop(Clause& clause) {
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

void RoutineParser::while_loop(Clause& clause) {
  clause.opcode = Opcode::Loop;
  clause.first = names_.formula(in_.condition(), true);
  if (in_.accept("limit")) clause.second = names_.static_formula(in_.condition(), false);
  clause.span = in_.since(clause.span);
  clause.body = block();
}

}  // namespace stagecraft::tasks
