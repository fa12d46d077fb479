// What `pass_handlers` leaves of effects: hidden parameters for the handlers' variables, and a
// result that says whether a clause has left its block. Being no error, that needs no exceptions,
// and no `catch` can stop it.
#include <algorithm>

#include "lang/lowering.h"

namespace stagecraft::lang {

const HandleFacts& Lowering::handler(HandlerId id) const {
  return semantics_.handles.at(semantics_.handlers[id]);
}

std::uint32_t Lowering::callee_of(ExprId call) const {
  const auto instance = handling().callees.find(call);
  return instance == handling().callees.end() ? facts(call).index : instance->second;
}

Operand Lowering::box(const Operand& operand, Span span) {
  const Operand element = aggregates_.freeze(operand, span);
  const TypeId type = module_.program.types.array(builder_.type_of(element), Mutability::Unique);
  return builder_.emit(Op::ArrayNew, {Operand::literal(kI64, 1), element}, type, span);
}

Operand Lowering::unbox(const Operand& boxed, Span span) {
  return step_into(boxed, {0, Operand::literal(kI64, 0), span}, true);
}

void Lowering::rebox(std::size_t slot, const Operand& operand, Span span) {
  builder_.slot(slot).moved_at.reset();
  builder_.emit(
      Op::ArraySet,
      {builder_.slot(slot).value, Operand::literal(kI64, 0), aggregates_.view(operand, span)},
      kUnit, span);
}

void Lowering::receive_handlers() {
  TypeSystem& types = semantics_.types;
  bool never_opens = false;
  for (const HandlerId id : handling().received) {
    std::vector<Binding>& bindings = received_[id];
    for (const auto& [captured, is_changed] : handler(id).captures) {
      const Variable& variable = semantics_.variables[captured];
      TypeId type = is_changed ? types.owned(variable.type) : types.view(variable.type);
      if (variable.is_boxed) {
        type = module_.program.types.array(types.view(variable.type), Mutability::Unique);
      }
      Binding binding{
          builder_.add_parameter(type, variable.name.span), {}, variable.is_boxed, true};
      builder_.label(binding.value, variable.name.text);
      if (is_changed || variable.is_boxed) {
        binding.slot = builder_.add_slot(binding.value, variable.name, false);
      }
      bindings.push_back(binding);
      if (id == handling().own) module_.bindings[captured] = binding;
      never_opens |= variable.type == kNever;
    }
  }
  if (never_opens) builder_.leave_function(Exit::Unreachable, 0, {}, {});
}

void Lowering::pass_handlers(std::uint32_t item, std::vector<Operand>& operands, Span span) {
  for (const HandlerId id : semantics_.functions[item].handling.received) {
    std::size_t position = 0;
    for (const auto& [captured, is_changed] : handler(id).captures) {
      const Variable& variable = semantics_.variables[captured];
      const bool is_received = received_.contains(id);
      const Binding binding = is_received ? received_[id][position++] : module_.bindings[captured];
      if (!is_received && binding.slot && builder_.slot(*binding.slot).moved_at) {
        root({.variable = captured, .span = span});  // This reports the move.
      }
      Operand operand = binding.slot ? builder_.slot(*binding.slot).value : binding.value;
      // A guard sees its pattern's variables before they are boxed.
      if (variable.is_boxed && !binding.is_boxed)
        operand = box(aggregates_.copy(operand, span), span);
      operands.push_back(is_changed || variable.is_boxed ? operand
                                                         : aggregates_.view(operand, span));
      const TyNode& type = semantics_.types[variable.type];
      if (is_changed && module_.items[item].storage.replaces &&
          (type.holds_array || type.holds_tree)) {
        builder_.note_escape(*binding.slot);
      }
    }
  }
}

void Lowering::handle(ExprId id, Target& target) {
  const Expr& written = node(id);
  builder_.open_scope(FunctionBuilder::ScopeKind::Block, written.span);
  for (const ExprId part : written.children) {
    if (node(part).kind == ExprKind::Let) value(part);
  }
  handled_[handling().installed.at(id)] = &target;
  into(written.children.back(), target);
  handled_.erase(handling().installed.at(id));
  builder_.close_scope(written.span);
}

void Lowering::leave_block(HandlerId left, const Operand& operand, Span span) {
  if (builder_.is_dead()) return;
  if (facts(semantics_.handlers[left]).type == kNever) {
    return builder_.leave_function(Exit::Unreachable, 0, {}, span);
  }
  if (handled_.contains(left)) return deliver(*handled_[left], operand, span);
  const std::vector<HandlerId>& exits = handling().exits;
  const auto position = static_cast<std::uint32_t>(std::ranges::find(exits, left) - exits.begin());
  return_with(outcome(1 + position, operand, span), span);
}

Operand Lowering::outcome(std::uint32_t variant, const Operand& operand, Span span) {
  if (handling().exits.empty()) return operand;
  const TypeId type = semantics_.types.owned(semantics_.functions[item_].result);
  return aggregates_.construct(type, variant, {aggregates_.own(operand, span)}, span);
}

Operand Lowering::resumed(std::uint32_t item, const Operand& result, Span span) {
  const std::vector<HandlerId>& exits = semantics_.functions[item].handling.exits;
  if (exits.empty() || builder_.is_dead()) return result;
  // With its variant pinned, the specializer joins no path that leaves to one that goes on.
  const Operand pinned = builder_.emit(Op::Variant, {result}, builder_.type_of(result), span);
  std::vector<Edge> edges = builder_.fork(Exit::Case, {pinned}, 1 + exits.size(), span);
  for (std::size_t i = 0; i < exits.size(); ++i) {
    leave_block(exits[i], builder_.resume(std::move(edges[1 + i]))[0], span);
  }
  return builder_.resume(std::move(edges[0]))[0];
}

/// Whether this is a call whose outcome can be returned unread, which keeps it a tail call.
bool Lowering::forwards_outcome(ExprId id) const {
  if (handling().exits.empty() || !handling().callees.contains(id)) return false;
  const FunctionFacts& callee = semantics_.functions[callee_of(id)];
  return callee.handling.exits == handling().exits &&
         semantics_.types.owned(callee.result) ==
             semantics_.types.owned(semantics_.functions[item_].result);
}

}  // namespace stagecraft::lang
