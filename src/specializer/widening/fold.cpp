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
      [[fallthrough]];
    case Op::Use: return Folded::done(step.operands[0]);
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
