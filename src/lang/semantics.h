// What the checker finds out about a syntax tree, as side tables.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "lang/syntax.h"
#include "lang/type_system.h"

namespace stagecraft::lang {

enum class VariableId : std::uint32_t {};

struct Variable {
  Name name{};
  Ty type{};
  bool is_mutable = false;
  bool is_inout = false;
  bool is_pinned = false;
};

/// What an expression's name stands for.
enum class Meaning : std::uint8_t {
  None,
  Variable,
  Function,  ///< An item of Syntax::functions, which may be a constant.
  Variant,   ///< Also a struct and an error.
  Builtin,
  Literal,
  Field,
  Loop,  ///< The ExprId that a `break` or `continue` is about.
};

struct ExprFacts {
  Ty type = kPoison;
  Meaning meaning = Meaning::None;
  std::uint32_t index = 0;
  Bits literal = 0;
  bool rethrows = false;          ///< On the body of a `catch` clause.
  bool is_checked_early = false;  ///< Its type was needed to choose the function that takes it.
};

struct PatternFacts {
  enum class Kind : std::uint8_t {
    Any,  ///< Stands for its part, if it has one.
    Value,
    Range,
    Variant,  ///< Also a tuple and a struct.
    Or,
  };

  Kind kind = Kind::Any;
  VariableId variable = kNo<VariableId>;
  std::uint32_t variant = 0;
  /// A variant's are in the order of its fields, with kNo for those left out.
  std::vector<PatternId> parts{};
  std::vector<VariableId> bound{};  ///< On a whole pattern: all that it names.
};

/// A call, or the mention of a constant.
struct Use {
  std::uint32_t function = 0;
  Span span{};
  bool in_transaction = false;
};

struct FunctionFacts {
  std::vector<Ty> parameter_types{};
  Ty result{};
  std::vector<VariableId> parameters{};
  std::uint32_t definition = 0;  ///< The item itself, or the one that an `extern fn` stands for.
  std::vector<Use> uses{};
  std::optional<Span> bare_cell_operation{};  ///< One outside any `atomically` of this function.
  std::vector<SpanNote> context{};  ///< Of an instance: the calls that ask for it, innermost first.
};

struct Semantics {
  explicit Semantics(TypeTable& table) : types(table) {}

  TypeSystem types;
  Ty error_type{};
  IdVector<ExprId, ExprFacts> expressions{};
  IdVector<PatternId, PatternFacts> patterns{};
  IdVector<VariableId, Variable> variables{};
  std::vector<FunctionFacts> functions{};
  /// For each loop, the variables from before it that it assigns.
  std::map<ExprId, std::set<VariableId>> assigned_in_loop{};
};

/// Resolves names and infers types, or refuses with the errors found.
Semantics check_program(Syntax& syntax, TypeTable& table, std::size_t entry);

/// The context of an instance that `call` asks for. Of a long chain it keeps the two ends.
inline std::vector<SpanNote> called_from(SpanNote call, std::vector<SpanNote> outer) {
  if (outer.size() == 3) outer.erase(outer.begin() + 1);
  outer.insert(outer.begin(), std::move(call));
  return outer;
}

inline bool is_projection(const Expr& node) {
  return node.kind == ExprKind::Field || node.kind == ExprKind::Index;
}

/// The place in an argument `inout place`, and any other argument as it is.
inline ExprId without_inout(const Syntax& syntax, ExprId argument) {
  const Expr& node = syntax.expressions[argument];
  return node.kind == ExprKind::Inout ? node.children[0] : argument;
}

}  // namespace stagecraft::lang
