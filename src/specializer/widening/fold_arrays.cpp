#include <array>
#include <utility>

#include "specializer/widening/emit.h"
#include "specializer/widening/fold.h"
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
      length > allowances.snapshot_length || !may_freeze(value.type) ||
      attempt.job.placement.is_moving(array.site)) {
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
  return *table;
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
  if (array.kind == Partial::Kind::Slot) {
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

Folded read(const Step& step) {
  const Partial& array = step.operands[0];
  const Partial& index = step.operands[1];
  if (array.is_hole() || index.is_hole()) return read_at_run_time(step, 0, kDynamicIndex);
  const Op op = step.instruction.op;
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

Folded write(const Step& step) {
  Attempt& attempt = step.attempt;
  const Partial& array = step.operands[0];
  const Partial& index = step.operands[1];
  const Partial& value = step.operands[2];
  if (array.is_hole()) return {};
  if (array.kind == Partial::Kind::Table) refuse_write_to_static(attempt, step.instruction.origin);
  const HeapArray& before = array_at(*step.path.heap, array);
  const auto write_at_run_time = [&](std::string_view reason) {
    step.operands[0] = evict(attempt, before, reason);
    return Folded{};
  };
  if (index.is_hole()) return write_at_run_time(kDynamicIndex);
  const Op op = step.instruction.op;
  const unsigned width = op == Op::ArraySet ? 1 : byte_width(value.type);
  if (!is_in_bounds(step, width)) return Folded::raised(ErrorTag::Bounds);
  const bool is_state = before.epoch != attempt.storage.epoch;
  if ((is_state || value.has_holes) && is_large(attempt, before.elements.length())) {
    return write_at_run_time("it is too large to hold in variables");
  }
  if (op != Op::ArraySet && value.is_hole()) {
    return write_at_run_time("a dynamic number is stored in it as bytes");
  }

  Heap& heap = unshare(step.path.heap);
  heap.may_have_holes |= value.has_holes;
  HeapArray& target = heap.arrays[array.bits];
  target.is_state |= is_state;
  target.writes = target.snapshot ? 1 : target.writes + 1;
  target.snapshot.reset();
  const auto first = static_cast<std::uint32_t>(index.bits);
  if (op == Op::ArraySet) {
    target.elements.set(first, value);
    return Folded::done();
  }
  std::array<std::uint8_t, 8> bytes{};
  store_scalar(value.type, value.bits, bytes.data(), op == Op::StoreBe);
  for (unsigned at = 0; at < width; ++at)
    target.elements.set(first + at, Partial::known(kU8, bytes[at]));
  return Folded::done();
}

}  // namespace

Folded read_at_run_time(const Step& step, std::size_t position, std::string_view reason) {
  // For a tree, the refusal about the element says more than one about the array would.
  if (!step.attempt.types.holds_tree(step.result_type())) {
    step.operands[position] = freeze(step.attempt, *step.path.heap, step.operands[position], reason,
                                     [](TypeId) { return true; });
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
  switch (step.instruction.op) {
    case Op::ArrayNew: return new_array(step);
    case Op::ArrayCopy: return copy_array(step);
    case Op::ArrayLen:
      if (step.operands[0].is_hole()) return {};
      return Folded::done(Partial::known(kI64, length_of(step, step.operands[0])));
    case Op::ArrayView:
      if (step.operands[0].is_hole()) return {};
      return Folded::done({step.operands[0].bits, step.result_type(), step.operands[0].kind});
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
  return freeze(attempt, heap, value, "a call that runs at run time uses it", [&](TypeId type) {
    return attempt.types.holds_tree(type) ||
           (!returns_array && !facts.written_arrays.contains(type));
  });
}

}  // namespace stagecraft::widening
