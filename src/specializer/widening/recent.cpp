#include "specializer/widening/recent.h"

#include <algorithm>

#include "specializer/widening/emit.h"

namespace stagecraft::widening {
namespace {

/// A lifted program has its own account of memory and addresses, in linked/.
bool remembers(const Attempt& attempt) {
  return attempt.job.allowances.recent_values != 0 && !attempt.job.source.linkage;
}

Recent& recent_in(Attempt& attempt, const Path& path) {
  Recent& recent = attempt.draft.recent;
  if (std::exchange(recent.block, path.block) != path.block) {
    recent.sums.clear();
    recent.elements.clear();
    recent.unseen_store = kNone;
  }
  return recent;
}

template <class T>
void remember(const Attempt& attempt, std::vector<T>& list, const T& item) {
  if (list.size() == attempt.job.allowances.recent_values) list.erase(list.begin());
  list.push_back(item);
}

bool is_at(const Recent::Element& element, std::span<const Partial> operands) {
  return same(element.array, operands[0]) && same(element.index, operands[1]);
}

/// Two arrays may be slices of one.
bool is_apart(const Recent::Element& element, std::span<const Partial> operands) {
  const Partial& index = operands[1];
  return same(element.array, operands[0]) && !same(element.index, index) &&
         element.index.kind == index.kind &&
         (index.is_known() || element.index.local() == index.local());
}

bool may_write(const Attempt& attempt, Op op, std::span<const Partial> operands) {
  const auto is_array = [&](const Partial& each) { return attempt.types.holds_array(each.type); };
  return op == Op::HostCall ? std::ranges::any_of(operands, is_array)
                            : has_trait(op, OpTrait::Writes | OpTrait::Calls | OpTrait::Frees);
}

}  // namespace

std::optional<Partial> defer_sum(const Step& step) {
  const Instruction& sum = step.instruction;
  // The explanation of a dynamic pin goes through each step of it.
  if ((sum.op != Op::Add && sum.op != Op::Sub) || sum.mode != Mode::Wrapping ||
      !remembers(step.attempt) || step.frame.relevance.masks[sum.result] != 0) {
    return std::nullopt;
  }
  const bool is_swapped = sum.op == Op::Add && step.operands[0].is_known();
  const Partial& hole = step.operands[is_swapped ? 1 : 0];
  const Partial& constant = step.operands[is_swapped ? 0 : 1];
  if (!constant.is_known() || !is_integer(hole.type)) return std::nullopt;
  const Bits total =
      static_cast<Bits>(hole.addend()) + (sum.op == Op::Add ? constant.bits : -constant.bits);
  const unsigned spare = 64 - bit_width(hole.type);
  const std::int64_t addend = static_cast<std::int64_t>(total << spare) >> spare;
  if (!std::in_range<std::int32_t>(addend)) return std::nullopt;
  return hole.with_addend(static_cast<std::int32_t>(addend));
}

LocalId make_sum(Attempt& attempt, const Path& path, const Partial& hole) {
  auto& sums = recent_in(attempt, path).sums;
  for (const auto& [value, local] : sums) {
    if (same(value, hole)) return local;
  }
  const Operand operands[] = {
      materialize(attempt, path, hole.with_addend(0), {}),
      Operand::literal(hole.type, normalize(hole.type, static_cast<Bits>(hole.addend())))};
  const DraftLocal& root = attempt.draft.locals[hole.local()];
  const LocalId result =
      make_local(attempt, {hole.type, root.name, root.origin, Cause::Computed, hole.local()});
  append(attempt, path, {.op = Op::Add, .is_removable = true, .result = result}, operands);
  remember(attempt, sums, {hole, result});
  return result;
}

std::optional<Partial> recall_element(const Step& step) {
  for (const Recent::Element& element : recent_in(step.attempt, step.path).elements) {
    if (is_at(element, step.operands)) return element.value;
  }
  return std::nullopt;
}

void note_emitted(Attempt& attempt, const Path& path, std::span<const Partial> operands,
                  const Partial& result) {
  const std::uint32_t last = attempt.draft.blocks[path.block].last;
  const DraftInstruction& emitted = attempt.draft.instructions[last];
  if (!remembers(attempt) || (is_scalar_op(emitted.op) && emitted.is_removable)) return;
  Recent& recent = recent_in(attempt, path);
  const std::uint32_t earlier = std::exchange(recent.unseen_store, kNone);
  if (emitted.op == Op::ArrayGet && is_integer(result.type)) {
    remember(attempt, recent.elements, {operands[0], operands[1], result});
  } else if (emitted.op == Op::ArraySet && is_integer(operands[2].type)) {
    if (earlier != kNone && is_at(recent.elements.back(), operands))
      attempt.draft.instructions[earlier].is_removable = true;
    // A store that can fail stays, so that the error keeps its place in the guest.
    if (std::ranges::any_of(recent.elements,
                            [&](const auto& each) { return is_at(each, operands); }))
      recent.unseen_store = last;
    std::erase_if(recent.elements, [&](const auto& each) { return !is_apart(each, operands); });
    remember(attempt, recent.elements, {operands[0], operands[1], operands[2]});
  } else if (may_write(attempt, emitted.op, operands)) {
    recent.elements.clear();
  }
}

}  // namespace stagecraft::widening
