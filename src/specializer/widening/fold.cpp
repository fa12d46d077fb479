#include "specializer/widening/fold.h"

#include "specializer/widening/emit.h"
#include "specializer/widening/refusals.h"

namespace stagecraft::widening {
namespace {

Folded fold_scalar(const Step& step) {
  const Partial& left = step.operands.front();
  const Partial& right = step.operands.back();
  if (left.has_holes || right.has_holes) return {};
  const TypeId type = step.result_type();
  const ScalarResult result = apply_scalar(step.instruction.op, step.instruction.mode, left.type,
                                           type, left.bits, right.bits);
  return result.error ? Folded::raised(*result.error)
                      : Folded::done(Partial::known(type, result.bits));
}

/// Records where a dynamic value was assigned, for the chain that explains a refusal.
Partial assign(const Step& step) {
  const Partial& value = step.operands[0];
  const NameId name = step.frame.plan.function.locals[step.instruction.result].name;
  if (!value.is_hole() || name == NameId{}) return value;
  const LocalId holder = materialize(step.attempt, step.path, value, {}).local_id();
  return Partial::hole(value.type,
                       make_local(step.attempt, {value.type, name, step.instruction.origin,
                                                 Cause::Assigned, value.local(), holder}));
}

}  // namespace

Folded fold(const Step& step) {
  const Instruction& instruction = step.instruction;
  if (is_scalar_op(instruction.op)) return fold_scalar(step);
  if (is_cell_op(instruction.op)) return fold_cell_op(step);
  switch (instruction.op) {
    case Op::AssertStatic:
      if (step.operands[0].has_holes) {
        refuse_not_static(step.attempt, step.operands[0], instruction.origin, "this value");
      }
      return Folded::done(step.operands[0]);
    case Op::Use: return Folded::done(assign(step));
    case Op::Tuple:
    case Op::Construct:
      return Folded::done(make_aggregate(step.attempt, step.result_type(),
                                         instruction.op == Op::Tuple ? 0 : instruction.index,
                                         step.operands));
    case Op::Project:
      if (step.operands[0].is_hole()) return {};
      return Folded::done(step.attempt.store.field(step.operands[0], instruction.index));
    case Op::HostCall: return {};
    default: return fold_array_op(step);
  }
}

}  // namespace stagecraft::widening
