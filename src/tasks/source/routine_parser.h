#pragma once

#include <string_view>
#include <vector>

#include "lang/parser.h"
#include "tasks/source/resolver.h"

namespace stagecraft::tasks {

/// Parses one `scope` or `proc`. Every header comes before any body, so that calls can be checked.
class RoutineParser {
 public:
  RoutineParser(lang::Syntax& syntax, TaskTree& tree, Routine& routine, lang::TaskItem item)
      : tree_(tree),
        routine_(routine),
        in_(syntax, item.file, item.first_token),
        names_(syntax, tree, routine) {}

  void header();
  void body();

 private:
  using Block = std::vector<Clause>;

  // parse_routines.cpp
  void parameter();
  void word_type(Symbol& symbol, bool needs_length);
  PlaceSyntax place(bool may_slice = false);
  PlaceSyntax word_place(Role role, bool may_be_array = false);
  void require_role(const PlaceSyntax& place, Role role) const;
  void require_type(bool matches, const PlaceSyntax& place, std::string_view wanted) const;
  bool is_bool(const PlaceSyntax& place) const { return names_[place.symbol].is_bool; }
  FormulaId formula(bool is_bool) { return names_.formula(in_.expression(), is_bool); }
  PlaceSyntax handle(bool may_declare);
  void call(Clause& clause);
  CallArgument argument(const Symbol& parameter);

  // parse_clauses.cpp
  Block block();
  void statement(Block& into);
  void nested_statement(Block& into);
  void compound_statement(Clause& clause);
  void simple_statement(Clause& clause, Block& into);
  bool at_word(std::string_view word) const;
  void cell_declaration(Clause& clause);
  void constant(Clause& clause);
  void local(Clause& clause, Block& into);
  void update(Clause& clause);
  bool atomic(Clause& clause);
  void branch(Clause& clause);
  void counted_loop(Clause& clause);
  void while_loop(Clause& clause);

  TaskTree& tree_;
  Routine& routine_;
  lang::Parser in_;
  Resolver names_;
  std::size_t depth_ = 0;
  bool may_declare_cells_ = false;
};

}  // namespace stagecraft::tasks
