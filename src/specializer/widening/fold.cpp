#include "specializer/widening/fold.h"

#include "specializer/widening/emit.h"
#include "specializer/widening/linked/accesses.h"
#include "specializer/widening/linked/addresses.h"
#include "specializer/widening/recent.h"
#include "specializer/widening/refusals.h"

namespace stagecraft::widening {
namespace {

Folded fold_scalar(const Step& step) {
  if (step.attempt.job.source.linkage) {
    if (const std::optional<Partial> pointer = fold_pointers(step)) return Folded::done(*pointer);
    for (Partial& operand : step.operands) operand = as_number(step.attempt, step.path, operand);
  }
  const Partial& left = step.operands.front();
  const Partial& right = step.operands.back();
  if (left.has_holes || right.has_holes) {
    const std::optional<Partial> sum = defer_sum(step);
    return sum ? Folded::done(*sum) : Folded{};
  }
  const TypeId type = step.result_type();
  const ScalarResult result = apply_scalar(step.instruction.op, step.instruction.mode, left.type,
                                           type, left.bits, right.bits);
  if (is_nan(type, result.bits) &&
      (step.instruction.op == Op::Reinterpret || step.attempt.job.source.linkage)) {
    return {};
  }
  return result.error ? Folded::raised(*result.error)
                      : Folded::done(Partial::known(type, result.bits));
}

/// Records where a dynamic value was assigned, for the chain that explains a refusal.
Partial assign(const Step& step, const Partial& value) {
  const NameId name = step.frame.plan.function.locals[step.instruction.result].name;
  if (!value.is_hole() || value.addend() != 0 || name == NameId{}) return value;
  const LocalId holder = materialize(step.attempt, step.path, value, {}).local_id();
  return Partial::hole(value.type,
                       make_local(step.attempt, {value.type, name, step.instruction.origin,
                                                 Cause::Assigned, value.local(), holder}));
}

/// A read that is given a name is an assignment too, but only one that feeds a pin is worth noting.
Folded assign_part(const Step& step, Folded read) {
  if (read.kind == Folded::Kind::Done && read.value.is_hole() &&
      step.frame.relevance.masks[step.instruction.result] != 0) {
    read.value = assign(step, read.value);
  }
  return read;
}

/// Looks into arrays that are held as variables too, but not within a tree, whose parts may be
/// shared too often to walk.
void require_static(const Step& step, const Partial& value) {
  Attempt& attempt = step.attempt;
  if (value.has_holes) refuse_not_static(attempt, value, step.instruction.origin, "this value");
  const Heap& heap = *step.path.heap;
  if (!attempt.store.has_slots(value) || attempt.types.holds_tree(value.type)) return;
  if (value.kind == Partial::Kind::Slot && !array_at(heap, value).elements.has_holes()) return;
  for (std::uint32_t at = 0; at < part_count(attempt.store, heap, value); ++at) {
    require_static(step, part_at(attempt.store, heap, value, at));
  }
}

/// Of the arrays in the value. The Plan pins those of variables.
void pin_variants(const Step& step, const Partial& value) {
  const Store& store = step.attempt.store;
  if (!store.has_slots(value) || step.attempt.types.holds_tree(value.type)) return;
  if (value.kind != Partial::Kind::Slot) {
    for (std::uint32_t at = 0; at < store.count(value); ++at) {
      pin_variants(step, store.field(value, at));
    }
  } else if (!array_at(*step.path.heap, value).pins_variants) {
    unshare(step.path.heap).arrays[slot_index(value)].pins_variants = true;
  }
}

}  // namespace

Folded fold(const Step& step) {
  const Instruction& instruction = step.instruction;
  switch (instruction.op) {
    case STAGECRAFT_ANY(SCALAR): return fold_scalar(step);
    case STAGECRAFT_ANY(CELL): return fold_cell_op(step);
    case STAGECRAFT_ANY(ARRAY):
      return instruction.op == Op::ArrayGet ? assign_part(step, fold_array_op(step))
                                            : fold_array_op(step);
    case Op::ArenaMark: return take_mark(step);
    case Op::ArenaRelease: return release(step);
    case STAGECRAFT_ANY(MEMORY): return fold_memory_op(step);
    case Op::Dynamic:
      step.operands[0] = hand_over(step.attempt, step.path, step.operands[0]);
      return step.operands[0].is_hole() ? Folded::done(step.operands[0]) : Folded{};
    case Op::Variant: pin_variants(step, step.operands[0]); return Folded::done(step.operands[0]);
    case Op::AssertStatic:
      if (kind_of_region(region_of(step.attempt, step.operands[0])) == RegionKind::Pointee)
        step.operands[0] = as_number(step.attempt, step.path, step.operands[0]);
      require_static(step, step.operands[0]);
      return Folded::done(step.operands[0]);
    case Op::Use: return Folded::done(assign(step, step.operands[0]));
    case Op::Tuple:
    case Op::Construct:
      return Folded::done(make_aggregate(step.attempt, step.result_type(),
                                         instruction.op == Op::Tuple ? 0 : instruction.index,
                                         step.operands));
    case Op::Project:
      if (step.operands[0].is_hole()) return {};
      return assign_part(
          step, Folded::done(step.attempt.store.field(step.operands[0], instruction.index)));
    case Op::HostCall: return {};
    case STAGECRAFT_ANY(STATE):
    case Op::Split: return {};
    case Op::Among: return read_at_run_time(step, 1, "it is the set of a split");
    case Op::Call: break;
  }
  misrouted(instruction.op);
}

}  // namespace stagecraft::widening
