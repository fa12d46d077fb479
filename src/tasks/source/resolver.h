#pragma once

#include <map>
#include <string>
#include <vector>

#include "tasks/source/tree.h"

namespace stagecraft::tasks {

/// Knows which names are in sight within one routine, and turns its expressions into formulas.
class Resolver {
 public:
  Resolver(lang::Syntax& syntax, TaskTree& tree, Routine& routine)
      : syntax_(syntax), tree_(tree), routine_(routine) {}

  /// Records an error and throws lang::SyntaxError.
  [[noreturn]] void reject(std::string code, std::string message, lang::Span span,
                           std::string remedy = {}) const;

  /// A handle stays in sight to the end of its routine, and any other name to the end of its block.
  SymbolId declare(Symbol symbol);
  SymbolId find(const std::string& name) const;
  const Symbol& operator[](SymbolId id) const { return routine_.symbols[id]; }
  std::size_t open_block() const { return block_names_.size(); }
  void close_block(std::size_t opened);

  /// The scope or procedure that a name means from its file.
  std::optional<std::size_t> find_routine(const lang::Name& name) const;

  FormulaId formula(lang::ExprId root, bool is_bool);
  /// The same for an expression that must not depend on the state.
  FormulaId static_formula(lang::ExprId root, bool is_bool);
  /// The predicate of an await, which names one atomic. That is given in `atomic`.
  FormulaId predicate(lang::ExprId root, PlaceSyntax& atomic);
  /// Goes by the outermost operator, variable or function alone.
  bool looks_boolean(lang::ExprId root) const;

 private:
  struct Draft;

  FormulaId wrap(lang::ExprId root, bool is_bool, PlaceSyntax* atomic);
  void capture_in(lang::ExprId id, bool may_lift, Draft& draft);
  bool lift(lang::ExprId id, Draft& draft);
  void add_capture(const lang::Name& name, Capture capture, Draft& draft);
  SymbolId symbol_named_by(lang::ExprId id) const;
  SymbolId measured_array(lang::ExprId id) const;
  bool is_static(lang::ExprId id) const;
  lang::TypeExprId type_expression(bool is_bool, bool is_array, lang::Span span);

  lang::Syntax& syntax_;
  TaskTree& tree_;
  Routine& routine_;
  std::map<std::string, std::vector<SymbolId>> in_sight_;  ///< The innermost last.
  std::vector<std::string> block_names_;
};

}  // namespace stagecraft::tasks
