// Variables, their parts, and moves.
#include <fmt/format.h>

#include "lang/lowering.h"

namespace stagecraft::lang {

void Lowering::bind(VariableId id, Operand operand, Span span) {
  if (builder_.is_dead()) return;
  const Variable& variable = semantics_.variables[id];
  if (variable.is_mutable) operand = aggregates_.own(operand, span);
  if (variable.is_pinned && variable.is_mutable &&
      module_.program.types[builder_.type_of(operand)].kind == TypeKind::Array) {
    module_.syntax.sources.error(
        "InvalidPin", "the elements of an array cannot be pinned", variable.name.span,
        "pin the index; where an element becomes the program counter, `split` it");
  }
  builder_.label(operand, variable.name.text, variable.is_pinned);
  if (variable.is_boxed) operand = box(operand, span);
  Binding binding{.value = operand, .is_boxed = variable.is_boxed};
  if (variable.is_mutable || aggregates_.owns_arrays(operand)) {
    binding.slot = builder_.add_slot(operand, variable.name, variable.is_pinned);
  }
  module_.bindings[id] = binding;
}

/// Evaluates the indices, but reads no variable yet.
Lowering::Path Lowering::resolve(ExprId id) {
  const Expr& expression = node(id);
  if (facts(id).meaning == Meaning::Variable) {
    const VariableId variable{facts(id).index};
    Path path = lent_state_.contains(variable) ? lent_state_[variable] : Path{variable};
    path.span = expression.span;
    return path;
  }
  if (!is_projection(expression)) return {.temporary = value(id), .span = expression.span};
  Path path = resolve(expression.children[0]);
  path.steps.push_back({.field = facts(id).index, .span = expression.span});
  if (expression.kind != ExprKind::Index) return path;
  Path::Step& step = path.steps.back();
  const Expr& range = node(expression.children[1]);
  step.is_slice = range.kind == ExprKind::Range;
  step.index = index(step.is_slice ? range.children[0] : expression.children[1]);
  if (step.is_slice && range.children.size() == 2) step.end = index(range.children[1]);
  if (step.is_slice && range.is_inclusive)
    step.end = builder_.emit(Op::Add, {*step.end, Operand::literal(kI64, 1)}, kI64, range.span);
  return path;
}

Operand Lowering::root(const Path& path) {
  if (path.variable == kNo<VariableId>) return path.temporary;
  const Binding& binding = module_.bindings[path.variable];
  if (!binding.slot) return binding.value;
  const Slot& slot = builder_.slot(*binding.slot);
  if (slot.moved_at) {
    module_.syntax.sources.error("UseAfterMove",
                                 fmt::format("`{}` is used after its arrays were moved",
                                             semantics_.variables[path.variable].name.text),
                                 path.span,
                                 "an array has one owner: move a `copy(...)` to keep this one",
                                 {{*slot.moved_at, "it is moved here"}});
  }
  return binding.is_boxed ? unbox(slot.value, path.span) : slot.value;
}

Operand Lowering::step_into(const Operand& whole, const Path::Step& step, bool writes) {
  if (!step.index) return aggregates_.project(whole, step.field, step.span);
  Operand array = aggregates_.elements(whole, writes, step.span);
  if (!step.is_slice) return aggregates_.element(array, *step.index, writes, step.span);
  if (!writes) array = aggregates_.view(array, step.span);
  if (!step.end && *step.index == Operand::literal(kI64, 0)) return array;
  const Operand end = step.end ? *step.end : aggregates_.length(array, step.span);
  return builder_.emit(Op::ArraySlice, {array, *step.index, end}, builder_.type_of(array),
                       step.span);
}

Operand Lowering::load(Path path, bool writes) {
  if (builder_.is_dead()) return {};
  if (const StatePart* state = enter_state(path)) path.temporary = read_state(*state, path.span);
  Operand part = root(path);
  for (const Path::Step& step : path.steps) part = step_into(part, step, writes);
  return part;
}

/// Loads a place, and moves its variable if the value owns arrays.
Operand Lowering::take(ExprId id) {
  const Path path = resolve(id);
  const Operand part = load(path);
  if (path.variable == kNo<VariableId> || !aggregates_.owns_arrays(part)) return part;
  const Variable& variable = semantics_.variables[path.variable];
  if (variable.is_inout || module_.bindings[path.variable].is_captured) {
    module_.syntax.sources.error(
        "ImplicitCopy",
        fmt::format("the arrays of `{}` {} and cannot be moved", variable.name.text,
                    variable.state ? "are state" : "belong to the caller"),
        node(id).span, "use it in place, or write `copy(...)`");
  } else {
    builder_.slot(*module_.bindings[path.variable].slot).moved_at = node(id).span;
  }
  return part;
}

/// Reads down the path, then rebuilds each tuple on the way up until an array takes the change.
void Lowering::store(Path path, const Operand& operand, bool may_be_new_storage) {
  if (builder_.is_dead()) return;
  const TypeTable& types = module_.program.types;
  const TypeId stored = builder_.type_of(operand);
  if (const StatePart* state = enter_state(path)) {
    if (path.steps.empty()) return write_state(*state, operand, path.span);
    path.temporary = read_state(*state, path.span);
  } else if (may_be_new_storage && (types.holds_array(stored) || types.holds_tree(stored))) {
    note_escape(path);
  }
  std::vector<Operand> wholes;
  for (std::size_t i = 0; i < path.steps.size(); ++i) {
    wholes.push_back(i == 0 ? root(path) : step_into(wholes.back(), path.steps[i - 1], true));
  }
  Operand part = operand;
  for (std::size_t i = wholes.size(); i-- > 0;) {
    const Path::Step& step = path.steps[i];
    if (!aggregates_.owns_arrays(wholes[i])) part = aggregates_.view(part, step.span);
    if (!step.index) {
      part = aggregates_.with_field(wholes[i], step.field, part, step.span);
      continue;
    }
    if (!aggregates_.owns_arrays(wholes[i])) {
      module_.syntax.sources.error("NotAssignable",
                                   "an array in an element that holds a tree is read-only",
                                   step.span, "replace the whole element");
    }
    const Operand array = aggregates_.elements(wholes[i], true, step.span);
    const Operand element = aggregates_.view(part, step.span);
    builder_.emit(Op::ArraySet, {array, *step.index, element}, kUnit, step.span);
    return;
  }
  const Variable& variable = semantics_.variables[path.variable];
  builder_.label(part, variable.name.text, variable.is_pinned);
  const std::size_t slot = *module_.bindings[path.variable].slot;
  if (module_.bindings[path.variable].is_boxed) return rebox(slot, part, path.span);
  builder_.slot(slot) = {part};
}

void Lowering::note_escape(const Path& path) {
  if (!semantics_.variables[path.variable].state)
    builder_.note_escape(*module_.bindings[path.variable].slot);
}

void Lowering::assign(const Expr& assignment) {
  Operand operand = owned(assignment.children[1]);
  const Path path = resolve(assignment.children[0]);
  if (!assignment.operators.empty()) {
    operand = operate(assignment.operators[0], load(path), operand, assignment.span);
  }
  store(path, builder_.unnamed(operand, assignment.span), true);
}

}  // namespace stagecraft::lang
