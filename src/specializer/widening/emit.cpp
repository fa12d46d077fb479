#include "specializer/widening/emit.h"

#include <algorithm>

#include "core/effects.h"
#include "specializer/widening/guest_place.h"
#include "specializer/widening/linked/addresses.h"
#include "specializer/widening/recent.h"
#include "specializer/widening/refusals.h"

namespace stagecraft::widening {
namespace {

Operand constant_operand(Attempt& attempt, const Partial& table) {
  std::vector<Partial>& constants = attempt.draft.constants;
  const auto [found, is_new] = attempt.draft.constant_indices.try_emplace(
      {table.bits, table.type}, static_cast<std::uint32_t>(constants.size()));
  if (is_new) constants.push_back(table);
  return Operand::constant(found->second);
}

Operand build_aggregate(Attempt& attempt, const Path& path, const Partial& value, OriginId origin) {
  std::vector<Operand> fields;
  for (std::uint32_t at = 0; at < attempt.store.count(value); ++at) {
    fields.push_back(materialize(attempt, path, attempt.store.field(value, at), origin));
  }
  const LocalId result = make_local(attempt, {.type = value.type, .origin = origin});
  const Op op = attempt.types[value.type].kind == TypeKind::Sum ? Op::Construct : Op::Tuple;
  append(
      attempt, path,
      {.op = op, .is_removable = true, .result = result, .index = attempt.store.constructor(value)},
      fields);
  return Operand::local(result);
}

/// The residual must free what it allocates, so it needs every mark that is open around it.
void note_allocation(Attempt& attempt, const Path& path) {
  ++attempt.storage.allocations;
  if (path.open_mark == kNone) return;
  if (const ArenaMark& mark = attempt.storage.marks[path.open_mark];
      mark.residual == kNo<LocalId>) {
    evict(attempt, mark.site, mark.enclosing, {});
  }
}

DraftLocal describe_result(const Attempt& attempt, const Frame& frame,
                           const Instruction& instruction, std::span<const Partial> operands) {
  const Local& source = frame.plan.function.locals[instruction.result];
  DraftLocal local{source.type, source.name, instruction.origin, Cause::Memory};
  const auto dynamic = std::ranges::find_if(operands, &Partial::has_holes);
  if (instruction.op == Op::Call || instruction.op == Op::Foreign) {
    local.cause = Cause::Call;
  } else if (instruction.op == Op::HostCall) {
    local.cause = Cause::Host;
  } else if (instruction.op == Op::StateGet) {
    local.cause = Cause::State;
  } else if (instruction.op == Op::Dynamic) {
    local.cause = Cause::Asked;
  } else if (dynamic != operands.end()) {
    local.cause = Cause::Computed;
    local.source = first_hole(attempt.store, *dynamic);
  }
  return local;
}

}  // namespace

void append(Attempt& attempt, const Path& path, DraftInstruction instruction,
            std::span<const Operand> operands) {
  if (attempt.job.source.linkage) {
    const auto is_marked = [&](const Operand& operand) {
      return operand.is_local() && attempt.tracking.note(operand.local_id()).may_reach_registers;
    };
    const bool is_derived =
        is_scalar_op(instruction.op) && std::ranges::any_of(operands, is_marked);
    HoleNote& note = attempt.tracking.edit_note(instruction.result);
    note.definition = static_cast<std::uint32_t>(attempt.draft.instructions.size());
    note.may_reach_registers = is_derived;
  }
  if (attempt.job.notes_guest)
    attempt.draft.guests_of_results[instruction.result] = current_guest_place(attempt);
  instruction.operands = attempt.draft.operands.add(operands);
  attempt.draft.append(path.block, instruction);
  ++attempt.speculation.now.emitted;
}

LocalId make_local(Attempt& attempt, const DraftLocal& local) {
  attempt.charge(Counter::PartialValueNodes);
  return attempt.draft.locals.add(local);
}

Partial make_aggregate(Attempt& attempt, TypeId type, std::uint32_t constructor,
                       std::span<const Partial> fields) {
  const std::size_t before = attempt.store.size();
  const Partial value = attempt.store.aggregate(type, constructor, fields);
  attempt.charge(Counter::PartialValueNodes, attempt.store.size() - before);
  if (attempt.store.open_size(value) > attempt.job.allowances.open_value_size)
    refuse_large_value(attempt, type);
  return value;
}

LocalId first_hole(const Store& store, Partial value) {
  while (!value.is_hole()) {
    std::uint32_t at = 0;
    while (!store.field(value, at).has_holes) ++at;
    value = store.field(value, at);
  }
  return value.local();
}

Partial evict(Attempt& attempt, const Site& site, std::uint32_t open_mark,
              std::string_view reason) {
  if (attempt.types.holds_tree(site.type)) {
    refuse_dynamic_tree(attempt, site.type, site.origin, kNo<LocalId>, reason);
  }
  const bool is_new = !attempt.job.placement.is_moving(site);
  attempt.job.placement.move_to_memory(site, reason);
  for (std::uint32_t mark = open_mark; mark != kNone;
       mark = attempt.storage.marks[mark].enclosing) {
    attempt.job.placement.move_to_memory(attempt.storage.marks[mark].site, {});
  }
  const std::uint64_t search = attempt.job.allowances.search_after_move;
  if (search == 0) throw Restart{};
  // Decoding the guest, or running it in vain, would pay for a search through all of it.
  const Speculation& clock = attempt.speculation;
  const std::uint64_t paid =
      clock.static_depth > 0 ? 0
                             : std::min(clock.now.ticks, clock.static_ticks + clock.wasted_ticks);
  if (is_new) attempt.storage.restart_at = paid + search * (clock.now.ticks - paid);
  return Partial::hole(site.type, make_local(attempt, {.type = site.type, .cause = Cause::Memory}));
}

Partial evict(Attempt& attempt, const HeapArray& array, std::string_view reason) {
  return evict(attempt, array.site, array.open_mark, reason);
}

void escape(Attempt& attempt, const Site& site, std::uint32_t open_mark, std::string_view reason) {
  evict(attempt, site, open_mark, reason);
  throw Restart{};
}

void escape(Attempt& attempt, const HeapArray& array, std::string_view reason) {
  escape(attempt, array.site, array.open_mark, reason);
}

Operand materialize(Attempt& attempt, const Path& path, const Partial& value, OriginId origin) {
  if (region_of(attempt, value) != kAbsolute) {
    lose_track(attempt, path, value);
    return borrow(attempt, path, value);
  }
  if (value.is_hole()) {
    if (value.addend() != 0) return Operand::local(make_sum(attempt, path, value));
    const DraftLocal& local = attempt.draft.locals[value.local()];
    return Operand::local(local.cause == Cause::Assigned ? local.holder : value.local());
  }
  if (attempt.types.holds_tree(value.type)) {
    refuse_dynamic_tree(attempt, value.type, origin, kNo<LocalId>, "it is needed at run time");
  }
  switch (value.kind) {
    case Partial::Kind::Aggregate: return build_aggregate(attempt, path, value, origin);
    case Partial::Kind::Table: return constant_operand(attempt, value);
    case Partial::Kind::Slot:
      return Operand::local(
          evict(attempt, array_at(*path.heap, value), "the array itself is needed at run time")
              .local());
    case Partial::Kind::Mark: {
      const ArenaMark& mark = attempt.storage.marks[value.bits];
      return Operand::local(mark.residual != kNo<LocalId>
                                ? mark.residual
                                : evict(attempt, mark.site, mark.enclosing, {}).local());
    }
    case Partial::Kind::Address:
    case Partial::Kind::Hole:
    case Partial::Kind::Known: break;
  }
  if (value.type == kCell) escape(attempt, kCellSite, kNone, "a cell is chosen at run time");
  return Operand::literal(value.type, value.bits);
}

std::vector<Operand> materialize(Attempt& attempt, const Path& path,
                                 std::span<const Partial> values, OriginId origin) {
  std::vector<Operand> operands;
  operands.reserve(values.size());
  for (const Partial& value : values) operands.push_back(materialize(attempt, path, value, origin));
  return operands;
}

Partial emit_instruction(Attempt& attempt, const Frame& frame, const Path& path,
                         const Instruction& instruction, std::span<const Partial> operands,
                         std::uint32_t index) {
  const Op op = instruction.op;
  const DraftLocal local = describe_result(attempt, frame, instruction, operands);
  if (attempt.types.holds_tree(local.type)) {
    refuse_dynamic_tree(attempt, local.type, instruction.origin, local.source,
                        op == Op::Call ? "a call that runs at run time returns it"
                                       : "it depends on a dynamic value");
  }
  if (has_trait(op, OpTrait::Allocates) ||
      (op == Op::Call &&
       attempt.job.analyses.calls(id_at<FunctionId>(instruction.index)).allocates)) {
    note_allocation(attempt, path);
  }
  const std::vector<Operand> residual = materialize(attempt, path, operands, instruction.origin);
  const LocalId result = make_local(attempt, local);
  const bool removable = is_removable(attempt.job.source, frame.plan.function, instruction);
  append(attempt, path, {op, instruction.mode, removable, result, index}, residual);
  note_emitted(attempt, path, operands, Partial::hole(local.type, result));
  return Partial::hole(local.type, result);
}

}  // namespace stagecraft::widening
