// Scopes and procedures as written, with their names resolved and before static arguments apply.
#pragma once

#include <cstdint>
#include <vector>

#include "lang/syntax.h"
#include "tasks/image.h"

namespace stagecraft::tasks {

enum class SymbolId : std::uint32_t {};  ///< Into Routine::symbols.
enum class FormulaId : std::uint32_t {};

inline constexpr SymbolId kNoSymbol = kNo<SymbolId>;
inline constexpr FormulaId kNoFormula = kNo<FormulaId>;

enum class Role : std::uint8_t { Constant, ReadOnly, Writable, Atomic, Handle };

struct Symbol {
  lang::Name name{};
  Role role = Role::ReadOnly;
  bool is_bool = false;
  bool is_array = false;
  FormulaId length = kNoFormula;  ///< A procedure's array parameter takes that of its argument.
};

/// `name`, `name[index]` or, as an argument, `name[index..end]`.
struct PlaceSyntax {
  SymbolId symbol = kNoSymbol;
  FormulaId index = kNoFormula;
  FormulaId end = kNoFormula;
  lang::Span span{};
};

/// What one parameter of a formula's function stands for.
struct Capture {
  enum class Kind : std::uint8_t { Value, Length, Observed };

  Kind kind = Kind::Value;
  PlaceSyntax place{};
};

/// An expression of the source, wrapped in a function of the variables that it names.
struct Formula {
  std::size_t item = 0;  ///< Into Syntax::functions.
  std::vector<Capture> captures{};
  lang::Span span{};
};

/// A place, or else a static value.
struct CallArgument {
  PlaceSyntax place{};
  FormulaId value = kNoFormula;
};

/// A statement. Places and formulas are used as in the Statement that `opcode` makes.
struct Clause {
  enum class Kind : std::uint8_t { Plain, Constant, Atomic, For, Call, Uncall };

  Kind kind = Kind::Plain;
  Opcode opcode = Opcode::End;
  lang::Span span{};
  bool logged = false;
  bool is_inclusive = false;  ///< Of a For, which runs from `first` to `second`.
  PlaceSyntax target{};
  PlaceSyntax other{};
  FormulaId first = kNoFormula;
  FormulaId second = kNoFormula;  ///< Also a loop's limit.
  std::vector<Clause> body{};
  std::vector<Clause> otherwise{};
  std::size_t callee = 0;
  std::vector<CallArgument> arguments{};
};

struct Routine {
  lang::Name name{};
  bool is_scope = false;
  bool is_disjoint = false;
  std::size_t parameter_count = 0;  ///< They are the first symbols.
  IdVector<SymbolId, Symbol> symbols{};
  std::vector<Clause> body{};
  lang::Span closing_brace{};
};

struct TaskTree {
  std::vector<Routine> routines{};
  IdVector<FormulaId, Formula> formulas{};
};

/// Parses every `scope` and `proc`, and adds a function to `syntax` for each expression in them.
/// Errors are recorded in `syntax.sources`.
TaskTree parse_task_items(lang::Syntax& syntax);

}  // namespace stagecraft::tasks
