#include <algorithm>
#include <array>
#include <utility>

#include "specializer/widening/emit.h"
#include "specializer/widening/fold.h"
#include "specializer/widening/recent.h"
#include "specializer/widening/refusals.h"

namespace stagecraft::widening {
namespace {

constexpr std::string_view kDynamicIndex = "it is indexed by a value known only at run time";

Site site_of(const Step& step) {
  const LocalId result = step.instruction.result;
  const Local& local = step.frame.plan.function.locals[result];
  const bool is_needed =
      step.frame.relevance.masks[result] != 0 || step.attempt.speculation.static_depth > 0;
  return {Trail{index_of(step.frame.plan.source)}.then(index_of(result)),
          step.frame.call_path.then(index_of(result)),
          local.type,
          local.name,
          step.instruction.origin,
          is_needed && step.attempt.job.allowances.spares_needed_arrays != 0};
}

bool is_in_memory(const Attempt& attempt, const Site& site) {
  return attempt.job.placement.is_in_memory(
      site, attempt.speculation.static_depth > 0 || attempt.types.holds_tree(site.type));
}

bool is_large(const Attempt& attempt, std::uint64_t length) {
  return length > attempt.job.allowances.register_array_length;
}

std::uint32_t length_of(const Step& step, const Partial& array) {
  return part_count(step.attempt.store, *step.path.heap, array);
}

Partial element_of(const Step& step, const Partial& array, Bits index) {
  return part_at(step.attempt.store, *step.path.heap, array, static_cast<std::uint32_t>(index));
}

/// Replaces each Slot by a Table of its present contents, or else sends the array to memory.
/// `may_freeze` is asked last.
template <class MayFreeze>
Partial freeze(Attempt& attempt, const Heap& heap, const Partial& value, std::string_view reason,
               const MayFreeze& may_freeze, std::uint32_t depth = 0) {
  if (!attempt.store.has_slots(value)) return value;
  attempt.store.check_depth(depth);
  std::vector<Partial> parts;
  if (value.kind == Partial::Kind::Aggregate) {
    attempt.count_bookkeeping(attempt.store.count(value));
    for (std::uint32_t at = 0; at < attempt.store.count(value); ++at) {
      parts.push_back(
          freeze(attempt, heap, attempt.store.field(value, at), reason, may_freeze, depth + 1));
    }
    return make_aggregate(attempt, value.type, attempt.store.constructor(value), parts);
  }
  const HeapArray& array = array_at(heap, value);
  const std::uint32_t length = array.elements.length();
  const Allowances& allowances = attempt.job.allowances;
  const bool is_blank = array.elements.is_untouched() && is_large(attempt, length);
  const bool is_sparse =
      !array.site.is_needed && length > (array.writes + 1) * allowances.snapshot_elements_per_write;
  if (array.elements.has_holes() || array.is_state || is_blank || is_sparse ||
      length > allowances.snapshot_length || attempt.job.placement.is_moving(array.site) ||
      !may_freeze(value.type, array.site)) {
    return {evict(attempt, array, reason).bits, value.type, Partial::Kind::Hole, true};
  }
  std::optional<Partial> table = array.snapshot;
  if (!table) {
    attempt.charge(Counter::PartialValueNodes, length);
    bool is_nested = false;
    for (std::uint32_t at = 0; at < length; ++at) {
      is_nested |= attempt.store.has_slots(array.elements.get(at));
      parts.push_back(freeze(attempt, heap, array.elements.get(at), reason, may_freeze, depth + 1));
    }
    if (is_nested && attempt.job.placement.has_changed())
      throw Restart{};  // A part may be a stand-in.
    table = attempt.store.table(value.type, std::move(parts));
    if (!is_nested) array.snapshot = table;
  }
  table->type = value.type;
  return attempt.store.slice(*table, attempt.store.window(value, length));
}

Folded allocate(const Step& step, const Site& site, Elements elements, std::uint64_t writes) {
  Heap& heap = unshare(step.path.heap);
  heap.may_have_holes |= elements.has_holes();
  heap.arrays.push_back(
      {site, std::move(elements), step.path.open_mark, step.attempt.storage.epoch, writes});
  return Folded::done({heap.arrays.size() - 1, site.type, Partial::Kind::Slot});
}

Folded new_array(const Step& step) {
  const Partial& length = step.operands[0];
  const Partial& fill = step.operands[1];
  if (length.is_hole()) return {};
  if (length.bits > static_cast<Bits>(kMaxArrayLength)) return Folded::raised(ErrorTag::Bounds);
  const Site site = site_of(step);
  if (is_in_memory(step.attempt, site) || (fill.has_holes && is_large(step.attempt, length.bits))) {
    return {};
  }
  Elements elements(static_cast<std::uint32_t>(length.bits),
                    fill.has_holes ? Partial::unset() : fill);
  if (fill.has_holes) {
    step.attempt.count_bookkeeping(length.bits);
    for (std::uint32_t at = 0; at < length.bits; ++at) elements.set(at, fill);
  }
  return allocate(step, site, std::move(elements), 0);
}

Folded copy_array(const Step& step) {
  const Partial& array = step.operands[0];
  const Site site = site_of(step);
  if (array.is_hole() || is_in_memory(step.attempt, site)) {
    return read_at_run_time(step, 0, "it is copied to an array that lives in memory");
  }
  if (array.kind == Partial::Kind::Slot && array.bits == slot_index(array)) {
    const HeapArray& original = array_at(*step.path.heap, array);
    return allocate(step, site, original.elements, original.writes);
  }
  const std::uint32_t length = length_of(step, array);
  step.attempt.charge(Counter::PartialValueNodes, length);
  Elements elements(length, Partial::unset());
  for (std::uint32_t at = 0; at < length; ++at) elements.set(at, element_of(step, array, at));
  return allocate(step, site, std::move(elements), length);
}

/// Whether `width` elements from the second operand lie within the first.
bool is_in_bounds(const Step& step, std::uint32_t width) {
  const Bits length = length_of(step, step.operands[0]);
  return step.operands[1].bits <= length && width <= length - step.operands[1].bits;
}

Folded write_at_run_time(const Step& step, std::string_view reason) {
  if (Partial& array = step.operands[0]; array.kind == Partial::Kind::Slot) {
    array = {evict(step.attempt, array_at(*step.path.heap, array), reason).bits, array.type,
             Partial::Kind::Hole, true};
  }
  return {};
}

Folded slice(const Step& step) {
  const Partial& array = step.operands[0];
  const Partial& first = step.operands[1];
  const Partial& end = step.operands[2];
  if (array.is_hole() || first.is_hole() || end.is_hole()) {
    constexpr std::string_view kReason = "it is sliced at a position known only at run time";
    return step.attempt.types[array.type].mutability == Mutability::Read
               ? read_at_run_time(step, 0, kReason)
               : write_at_run_time(step, kReason);
  }
  if (first.bits > end.bits || end.bits > length_of(step, array))
    return Folded::raised(ErrorTag::Bounds);
  step.attempt.charge(Counter::PartialValueNodes);
  return Folded::done(step.attempt.store.slice(
      array,
      {static_cast<std::uint32_t>(first.bits), static_cast<std::uint32_t>(end.bits - first.bits)}));
}

Folded read(const Step& step) {
  const Partial& array = step.operands[0];
  const Partial& index = step.operands[1];
  const Op op = step.instruction.op == Op::ArrayOpen ? Op::ArrayGet : step.instruction.op;
  if (array.is_hole() && op == Op::ArrayGet) {
    if (const std::optional<Partial> element = recall_element(step)) return Folded::done(*element);
  }
  if (array.is_hole() || index.is_hole()) {
    return op == step.instruction.op ? read_at_run_time(step, 0, kDynamicIndex)
                                     : write_at_run_time(step, kDynamicIndex);
  }
  const TypeId type = step.result_type();
  const unsigned width = op == Op::ArrayGet ? 1 : byte_width(type);
  if (!is_in_bounds(step, width)) return Folded::raised(ErrorTag::Bounds);
  step.attempt.storage.fetch.note(array, index.bits, width);
  if (op == Op::ArrayGet) return Folded::done(element_of(step, array, index.bits));
  std::array<std::uint8_t, 8> bytes{};
  for (unsigned at = 0; at < width; ++at) {
    const Partial byte = element_of(step, array, index.bits + at);
    if (byte.is_hole())
      return read_at_run_time(step, 0, "dynamic bytes of it are loaded as a number");
    bytes[at] = static_cast<std::uint8_t>(byte.bits);
  }
  return Folded::done(Partial::known(type, load_scalar(type, bytes.data(), op == Op::LoadBe)));
}

/// Gives `count` elements of the first operand, a Slot, from `first` the values `part(0)` on.
template <class Part>
Folded put(const Step& step, Bits first, std::uint32_t count, bool has_holes, const Part& part) {
  Attempt& attempt = step.attempt;
  const Partial array = step.operands[0];
  const HeapArray& before = array_at(*step.path.heap, array);
  const bool is_state = before.epoch != attempt.storage.epoch;
  if ((is_state || has_holes) && is_large(attempt, before.elements.length()))
    return write_at_run_time(step, "it is too large to hold in variables");
  if (attempt.storage.lent.contains(before.site.call_path))
    return write_at_run_time(step, "it is written after a part of it was chosen at run time");
  const Op op = step.instruction.op;
  if (has_holes && (op == Op::StoreLe || op == Op::StoreBe))
    return write_at_run_time(step, "a dynamic number is stored in it as bytes");

  Heap& heap = unshare(step.path.heap);
  heap.may_have_holes |= has_holes;
  HeapArray& target = heap.arrays[slot_index(array)];
  target.is_state |= is_state;
  target.writes = (target.snapshot ? 0 : target.writes) +
                  (op == Op::ArrayFill || op == Op::ArrayMove ? count : 1);
  target.snapshot.reset();
  const auto start = static_cast<std::uint32_t>(attempt.store.window(array, 0).first + first);
  for (std::uint32_t at = 0; at < count; ++at) target.elements.set(start + at, part(at));
  return Folded::done();
}

Folded write(const Step& step) {
  const Partial& array = step.operands[0];
  const Partial& index = step.operands[1];
  const Partial value = step.operands[2];
  if (array.is_hole()) return {};
  if (index.is_hole()) return write_at_run_time(step, kDynamicIndex);
  const Op op = step.instruction.op;
  const unsigned width = op == Op::ArraySet ? 1 : byte_width(value.type);
  if (!is_in_bounds(step, width)) return Folded::raised(ErrorTag::Bounds);
  std::array<std::uint8_t, 8> bytes{};
  if (op != Op::ArraySet) store_scalar(value.type, value.bits, bytes.data(), op == Op::StoreBe);
  return put(step, index.bits, width, value.has_holes, [&](std::uint32_t at) {
    return op == Op::ArraySet ? value : Partial::known(kU8, bytes[at]);
  });
}

/// A Fill or a Move.
Folded write_all(const Step& step) {
  Attempt& attempt = step.attempt;
  const Partial source = step.operands[1];
  const bool is_move = step.instruction.op == Op::ArrayMove;
  const auto residual = [&](std::string_view reason) {
    write_at_run_time(step, reason);
    return is_move ? read_at_run_time(step, 1, "it is copied to an array that lives in memory")
                   : Folded{};
  };
  if (step.operands[0].is_hole() || (is_move && source.is_hole()))
    return residual("an array that lives in memory is copied to it");
  const std::uint32_t count = length_of(step, step.operands[0]);
  if (is_move && count != length_of(step, source)) return Folded::raised(ErrorTag::Bounds);
  if (count > attempt.job.allowances.snapshot_length && attempt.speculation.static_depth == 0)
    return residual("it is too large to hold in variables");
  attempt.charge(Counter::PartialValueNodes, count);
  std::vector<Partial> parts(count, source);
  for (std::uint32_t at = 0; is_move && at < count; ++at) parts[at] = element_of(step, source, at);
  return put(step, 0, count, std::ranges::any_of(parts, &Partial::has_holes),
             [&](std::uint32_t at) { return parts[at]; });
}

}  // namespace

Folded read_at_run_time(const Step& step, std::size_t position, std::string_view reason) {
  // For a tree, the refusal about the element says more than one about the array would.
  if (!step.attempt.types.holds_tree(step.result_type())) {
    // A slice or an inner array would go on showing the constant after a write.
    const bool lends =
        step.instruction.op != Op::ArrayCopy && step.attempt.types.holds_array(step.result_type());
    step.operands[position] = freeze(step.attempt, *step.path.heap, step.operands[position], reason,
                                     [&](TypeId, const Site& site) {
                                       if (lends) step.attempt.storage.lent.insert(site.call_path);
                                       return true;
                                     });
  }
  return {};
}

Folded take_mark(const Step& step) {
  Attempt& attempt = step.attempt;
  ArenaMark mark{site_of(step), static_cast<std::uint32_t>(step.path.heap->arrays.size()),
                 step.path.open_mark, attempt.storage.allocations};
  if (is_in_memory(attempt, mark.site)) {
    mark.residual =
        emit_instruction(attempt, step.frame, step.path, step.instruction, {}, 0).local();
  }
  attempt.charge(Counter::PartialValueNodes, 4);
  step.path.open_mark = static_cast<std::uint32_t>(attempt.storage.marks.size());
  attempt.storage.marks.push_back(mark);
  return Folded::done({step.path.open_mark, kMark, Partial::Kind::Mark});
}

Folded release(const Step& step) {
  if (step.operands[0].is_hole()) return {};
  const ArenaMark& mark = step.attempt.storage.marks[step.operands[0].bits];
  step.path.open_mark = mark.enclosing;
  if (step.path.heap->arrays.size() > mark.height) {
    std::vector<HeapArray>& arrays = unshare(step.path.heap).arrays;
    arrays.erase(arrays.begin() + mark.height, arrays.end());
  }
  return mark.allocations == step.attempt.storage.allocations && mark.residual == kNo<LocalId>
             ? Folded::done()
             : Folded{};
}

Folded fold_array_op(const Step& step) {
  if (Partial& array = step.operands[0];
      array.kind == Partial::Kind::Slot && step.attempt.job.placement.has_changed()) {
    const HeapArray& held = array_at(*step.path.heap, array);
    if (step.attempt.job.placement.is_moving(held.site)) array = evict(step.attempt, held, {});
  }
  if (has_trait(step.instruction.op, OpTrait::Writes) &&
      step.operands[0].kind == Partial::Kind::Table) {
    refuse_write_to_static(step.attempt, step.instruction.origin);
  }
  switch (step.instruction.op) {
    case Op::ArraySlice: return slice(step);
    case Op::ArrayFill:
    case Op::ArrayMove: return write_all(step);
    case Op::ArrayNew: return new_array(step);
    case Op::ArrayCopy: return copy_array(step);
    case Op::ArrayLen:
      if (step.operands[0].is_hole()) return {};
      return Folded::done(Partial::known(kI64, length_of(step, step.operands[0])));
    case Op::ArrayOwn:
    case Op::ArrayView:
      if (step.operands[0].is_hole()) return {};
      return Folded::done({step.operands[0].bits, step.result_type(), step.operands[0].kind});
    case Op::ArrayOpen:
    case Op::ArrayGet:
    case Op::LoadLe:
    case Op::LoadBe: return read(step);
    case Op::ArraySet:
    case Op::StoreLe:
    case Op::StoreBe: return write(step);
    case STAGECRAFT_ANY(NON_ARRAY): break;
  }
  misrouted(step.instruction.op);
}

Partial freeze_argument(Attempt& attempt, const Heap& heap, const Partial& value,
                        FunctionId callee) {
  const CallFacts& facts = attempt.job.analyses.calls(callee);
  // A callee that returns an array may return this one, and the caller may then write to it.
  const bool returns_array = attempt.types.holds_array(attempt.job.source.functions[callee].result);
  return freeze(attempt, heap, value, "a call that runs at run time uses it",
                [&](TypeId type, const Site&) {
                  return attempt.types.holds_tree(type) ||
                         (!returns_array && !facts.written_arrays.contains(type));
                });
}

}  // namespace stagecraft::widening
