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

inline constexpr std::size_t kMaxEffects = 128;

enum class VariableId : std::uint32_t {};
enum class HandlerId : std::uint32_t {};

struct Variable {
  Name name{};
  Ty type{};
  bool is_mutable = false;
  bool is_inout = false;
  bool is_pinned = false;
  /// A handler assigns it, so it is the one element of an array, where no error undoes a write.
  bool is_boxed = false;
  std::optional<std::uint32_t> state{};  ///< The item, if it is a `state`.
};

/// A part of the state, with a field or else an index for each step on the way down.
struct StatePlace {
  VariableId variable{};
  std::vector<std::optional<std::uint32_t>> steps{};

  auto operator<=>(const StatePlace&) const = default;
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

/// A call of a function or an operation, or a `handle`.
struct Site {
  ExprId id{};
  ExprId within = kNo<ExprId>;  ///< The innermost `handle` of this body whose block holds it.
};

/// What `pass_handlers` decides for one instance of a function or of a clause.
struct Handling {
  /// Those that it can reach. The variables that they use follow its own parameters.
  std::vector<HandlerId> received{};
  /// Those of them whose blocks it may leave. If there are any, its result is an enum with one
  /// variant for a return and then one for each of these.
  std::vector<HandlerId> exits{};
  HandlerId own = kNo<HandlerId>;             ///< Of a clause.
  std::map<ExprId, std::uint32_t> callees{};  ///< Where they differ from those written.
  std::map<ExprId, HandlerId> installed{};
};

struct FunctionFacts {
  std::vector<Ty> parameter_types{};
  Ty result{};
  std::vector<VariableId> parameters{};
  std::uint32_t definition = 0;  ///< The item itself, or the one that an `extern fn` stands for.
  std::vector<Use> uses{};
  std::optional<Span> bare_cell_operation{};  ///< One outside any `atomically` of this function.
  std::vector<SpanNote> context{};  ///< Of an instance: the calls that ask for it, innermost first.
  std::vector<Site> sites{};
  Handling handling{};
  VariableId variable = kNo<VariableId>;           ///< Of a `state`.
  std::map<std::size_t, StatePlace> lent_state{};  ///< The parameters that stand for state.
};

struct ClauseFacts {
  ExprId id = kNo<ExprId>;
  FunctionFacts function{};
};

struct HandleFacts {
  std::uint32_t effect = 0;
  std::uint32_t function = 0;          ///< In which it stands.
  ExprId within = kNo<ExprId>;         ///< As in Site.
  std::vector<ClauseFacts> clauses{};  ///< In the order of the operations.
  /// The variables from outside its clauses that they use, and whether they change each.
  std::map<VariableId, bool> captures{};
  bool leaves = false;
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
  std::map<ExprId, HandleFacts> handles{};
  IdVector<HandlerId, ExprId> handlers{};  ///< The `handle` that each one comes from.
};

/// Resolves names and infers types, or refuses with the errors found.
Semantics check_program(Syntax& syntax, TypeTable& table);

/// Whether a parameter's final value is an extra result. An `inout` array is written in place, and
/// so is state.
inline bool is_written_back(const Syntax& syntax, const Semantics& semantics, std::uint32_t item,
                            std::size_t parameter) {
  const FunctionFacts& function = semantics.functions[item];
  return syntax.functions[item].parameters[parameter].is_inout &&
         semantics.types[function.parameter_types[parameter]].kind != TyNode::Kind::Array &&
         !function.lent_state.contains(parameter);
}

/// Infers which effects each function performs, refuses those that nothing handles, and adds an
/// instance of a function for each choice of handlers that it is called with.
void pass_handlers(Syntax& syntax, Semantics& semantics);

/// The context of an instance that `call` asks for. Of a long chain it keeps the two ends.
inline std::vector<SpanNote> called_from(SpanNote call, std::vector<SpanNote> outer) {
  if (outer.size() == 3) outer.erase(outer.begin() + 1);
  outer.insert(outer.begin(), std::move(call));
  return outer;
}

inline bool is_projection(const Expr& node) {
  return node.kind == ExprKind::Field || node.kind == ExprKind::Index;
}

inline bool is_slice(const Syntax& syntax, const Expr& node) {
  return node.kind == ExprKind::Index &&
         syntax.expressions[node.children[1]].kind == ExprKind::Range;
}

/// The place in an argument `inout place`, and any other argument as it is.
inline ExprId without_inout(const Syntax& syntax, ExprId argument) {
  const Expr& node = syntax.expressions[argument];
  return node.kind == ExprKind::Inout ? node.children[0] : argument;
}

}  // namespace stagecraft::lang
