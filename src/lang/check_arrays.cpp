// Slices, and the built-in functions that change arrays and vectors.
#include <fmt/format.h>

#include "lang/checker.h"

namespace stagecraft::lang {

Ty Checker::check_index(const Expr& access) {
  const Ty element = element_of(access.children[0]);
  const Expr& position = node(access.children[1]);
  if (position.kind != ExprKind::Range) {
    check_integer(access.children[1]);
    return element;
  }
  for (const ExprId end : position.children) check_integer(end);
  return types_.array(element);
}

/// So that `fn push(inout vm: Vm, x: i64)` can call `vm.stack.push(x)`.
bool Checker::is_vector_method(const Expr& call) {
  const std::optional<Builtin> builtin = find_builtin(call.name.text);
  if (!call.is_method || !builtin || builtin->parameters.empty()) return false;
  if (builtin->parameters[0] != Builtin::Takes::Vector) return false;
  const ExprId receiver = call.children[0];
  if (node(receiver).kind != ExprKind::Name && !is_projection(node(receiver))) return false;
  check_early(receiver, kAny);
  if (!types_[facts(receiver).type].is_vector()) return false;
  const std::optional<std::uint32_t> own = function_names_.find(call.name.text, call.name.span);
  if (!own || syntax_.functions[*own].parameters.empty()) return true;
  return syntax_.type_expressions[syntax_.functions[*own].parameters[0].type].name != "Vec";
}

/// Gives the type of the elements.
Ty Checker::check_written_array(ExprId argument, Builtin::Takes takes) {
  const Ty element = element_of(argument);
  if (types_.is_vacuous(element)) return element;
  const Ty type = facts(argument).type;
  const Span span = node(argument).span;
  if (takes == Builtin::Takes::Vector && !types_[type].is_vector()) {
    return error("TypeMismatch", fmt::format("expected a `Vec`, found {}", types_.describe(type)),
                 span, "only a `Vec<T>` changes its length: `let mut v: Vec<i64> = [];`");
  }
  if (takes == Builtin::Takes::FlatArray && types_[element].holds_array) {
    return error("NestedArray", "elements that hold arrays are not copied implicitly", span,
                 "assign each in a loop: `a[i] = copy(x);`");
  }
  require_writable(argument, true);
  return element;
}

}  // namespace stagecraft::lang
