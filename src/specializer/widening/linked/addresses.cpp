#include "specializer/widening/linked/addresses.h"

#include <algorithm>

#include "core/comparisons.h"
#include "specializer/widening/emit.h"

namespace stagecraft::widening {
namespace {

/// The C ABI for Wasm aligns frames to this, and compilers use it to write `or` for `add`.
constexpr std::uint32_t kFrameAlignment = 16;

Operand offset_literal(Bits offset) { return Operand::literal(kU32, normalize(kU32, offset)); }

const Window& window_of(const Path& path, std::uint32_t region) {
  const Window* window = path.heap->memory.find(region);
  if (window == nullptr) refuse("NotStatic", "a pointer is used outside the region that it is in");
  return *window;
}

Partial as_partial(const Operand& operand, TypeId type) {
  return operand.is_local() ? Partial::hole(type, operand.local_id())
                            : Partial::known(type, operand.bits);
}

/// The pointer, moved by adding or subtracting a number.
Partial moved(const Step& step, const Partial& pointer, Op op, const Partial& distance) {
  Attempt& attempt = step.attempt;
  const std::uint32_t region = region_of(attempt, pointer);
  if (!pointer.is_hole() && distance.is_known()) {
    const auto by = static_cast<std::uint32_t>(op == Op::Add ? distance.bits : 0 - distance.bits);
    return Word{region, Word::of(pointer).offset + by}.address();
  }
  const Operand from = pointer.is_hole()
                           ? Operand::local(attempt.tracking.note(pointer.local()).offset)
                           : offset_literal(Word::of(pointer).offset);
  const LocalId offset =
      emit_pure(attempt, step.path, op, kU32, {from, borrow(attempt, step.path, distance)}).local();
  const Operand base = borrow(attempt, step.path, window_of(step.path, region).base);
  const Partial result =
      emit_pure(attempt, step.path, Op::Add, kU32, {base, Operand::local(offset)});
  HoleNote& note = attempt.tracking.edit_note(result.local());
  note.region = region;
  note.offset = offset;
  return result;
}

/// Of two addresses in one region.
std::optional<Partial> fold_offsets(const Step& step, const Word& left, const Word& right) {
  const Op op = step.instruction.op;
  const Window& window = window_of(step.path, left.region);
  const bool may_wrap =
      window.kind() == RegionKind::Pointee || std::max(left.offset, right.offset) > window.size();
  if (may_wrap && op != Op::Sub && op != Op::Eq && op != Op::Ne) return std::nullopt;
  const TypeId type = step.result_type();
  return Partial::known(
      type, apply_scalar(op, Mode::Wrapping, kU32, type, left.offset, right.offset).bits);
}

struct Definition {
  Op op = Op::Use;
  std::span<const Operand> operands{};
};

Definition definition_of(const Attempt& attempt, LocalId hole) {
  const std::uint32_t at = attempt.tracking.note(hole).definition;
  if (at == kNone) return {};
  const DraftInstruction& instruction = attempt.draft.instructions[at];
  return {instruction.op, attempt.draft.operands[instruction.operands]};
}

/// The most that the hole can be, if the condition is as given.
std::uint64_t bound_under(const Attempt& attempt, LocalId hole, LocalId condition, bool holds) {
  const auto [op, operands] = definition_of(attempt, condition);
  if (op == Op::Not && operands[0].is_local())
    return bound_under(attempt, hole, operands[0].local_id(), !holds);
  if (!is_comparison(op) || !is_integer(attempt.draft.locals[hole].type)) return UINT64_MAX;
  const bool is_left = operands[0] == Operand::local(hole);
  const Operand& limit = operands[is_left ? 1 : 0];
  if (operands[is_left ? 0 : 1] != Operand::local(hole) || limit.is_local() ||
      is_signed(limit.type))
    return UINT64_MAX;
  const Op own = is_left ? op : mirrored(op);
  const Op test = holds ? own : opposite(own);
  return test == Op::Lt                     ? limit.bits - 1
         : test == Op::Le || test == Op::Eq ? limit.bits
                                            : UINT64_MAX;
}

Extent wrapped(std::uint64_t low, std::uint64_t high) {
  if (low >> 32 != high >> 32) return {};
  return {normalize(kU32, low), normalize(kU32, high)};
}

Extent extent_within(const Attempt& attempt, BlockId block, const Operand& value,
                     std::uint64_t depth);

Extent computed_extent(const Attempt& attempt, BlockId block, LocalId hole, std::uint64_t depth) {
  const TypeId type = attempt.draft.locals[hole].type;
  if (type == kBool || type == kU8 || type == kU16)
    return {0, type == kBool ? 1 : largest_value(type)};
  const Definition made = definition_of(attempt, hole);
  if (depth == 0 || !is_scalar_op(made.op) || (type != kU32 && type != kU64)) return {};
  const Extent left = extent_within(attempt, block, made.operands.front(), depth - 1);
  if (made.op == Op::Cast) return left;
  const Extent right = extent_within(attempt, block, made.operands.back(), depth - 1);
  const bool is_shift = right.low == right.high && right.high < 32;
  switch (made.op) {
    case Op::Add: return wrapped(left.low + right.low, left.high + right.high);
    case Op::Sub: return wrapped(left.low - right.high, left.high - right.low);
    case Op::Mul: return wrapped(left.low * right.low, left.high * right.high);
    case Op::And: return {0, std::min(left.high, right.high)};
    case Op::Shl:
      return is_shift ? wrapped(left.low << right.low, left.high << right.low) : Extent{};
    case Op::Shr: return is_shift && type == kU32 ? Extent{0, left.high >> right.low} : Extent{};
    case Op::Rem: return type == kU32 && right.high != 0 ? Extent{0, right.high - 1} : Extent{};
    default: return {};
  }
}

Extent extent_within(const Attempt& attempt, BlockId block, const Operand& value,
                     std::uint64_t depth) {
  if (!value.is_local()) return is_integer(value.type) ? wrapped(value.bits, value.bits) : Extent{};
  Extent extent = computed_extent(attempt, block, value.local_id(), depth);
  for (std::uint64_t steps = 0; steps < attempt.job.allowances.traced_definitions; ++steps) {
    const auto found = attempt.tracking.guards.find(block);
    if (found == attempt.tracking.guards.end()) break;
    const Guard& guard = found->second;
    extent.high =
        std::min(extent.high, bound_under(attempt, value.local_id(), guard.condition, guard.holds));
    block = guard.from;
  }
  return {std::min(extent.low, extent.high), extent.high};
}

void add_terms(const Attempt& attempt, const Operand& term, std::uint32_t scale,
               std::uint64_t depth, bool is_exact, Sum& sum) {
  if (!term.is_local()) {
    sum.bias += scale * static_cast<std::uint32_t>(term.bits);
    return;
  }
  const Definition made = definition_of(attempt, term.local_id());
  const Op op = made.op;
  const std::span<const Operand> in = made.operands;
  const bool is_sum = op == Op::Add || op == Op::Sub;
  const bool is_multiple = (op == Op::Mul || op == Op::Shl) && !in[1].is_local();
  if (depth == 0 || !is_scalar_op(op) || (is_exact && !is_sum && !is_multiple)) {
    sum.scales[term.local_id()] += scale;
    return;
  }
  const auto add = [&](const Operand& part, std::uint32_t factor) {
    add_terms(attempt, part, scale * factor, depth - 1, is_exact, sum);
  };
  const auto constant = static_cast<std::uint32_t>(in.back().bits);
  if (is_sum) {
    add(in[0], 1);
    add(in[1], op == Op::Add ? 1 : UINT32_MAX);
  } else if (is_multiple) {
    add(in[0], op == Op::Mul ? constant : 1U << constant % 32);
  } else {
    sum.is_linear &= op == Op::Cast;
    for (const Operand& part : in) {
      if (part.is_local()) add(part, 1);
    }
  }
}

}  // namespace

Sum sum_of(const Attempt& attempt, const Partial& hole, std::uint32_t offset, bool is_exact) {
  Sum sum{.bias = offset};
  add_terms(attempt, Operand::local(hole.local()), 1, attempt.job.allowances.traced_definitions,
            is_exact, sum);
  return sum;
}

Partial emit_extra(Attempt& attempt, const Path& path, DraftInstruction instruction, TypeId result,
                   std::initializer_list<Operand> operands) {
  DraftLocal local{.type = result};
  const auto* source = std::ranges::find_if(operands, &Operand::is_local);
  if (source != operands.end()) local.source = source->local_id();
  instruction.result = make_local(attempt, local);
  append(attempt, path, instruction, operands);
  return Partial::hole(result, instruction.result);
}

Partial emit_pure(Attempt& attempt, const Path& path, Op op, TypeId result,
                  std::initializer_list<Operand> operands) {
  return emit_extra(attempt, path, {.op = op, .is_removable = true}, result, operands);
}

std::uint32_t region_of(const Attempt& attempt, const Partial& value) {
  if (value.kind == Partial::Kind::Address) return Word::of(value).region;
  return value.is_hole() ? attempt.tracking.note(value.local()).region : kAbsolute;
}

bool may_reach_registers(const Attempt& attempt, const Partial& value) {
  return region_of(attempt, value) == kRegisters ||
         (value.is_hole() && attempt.tracking.note(value.local()).may_reach_registers);
}

Operand borrow(Attempt& attempt, const Path& path, const Partial& value) {
  if (value.is_hole()) return Operand::local(value.local());
  if (value.is_known()) return Operand::literal(value.type, value.bits);
  const Word word = Word::of(value);
  const Partial& base = window_of(path, word.region).base;
  if (base.is_known())
    return Operand::literal(value.type, normalize(kU32, base.bits + word.offset));
  Operand sum = Operand::local(base.local());
  if (word.offset != 0) {
    sum = Operand::local(
        emit_pure(attempt, path, Op::Add, kU32, {sum, offset_literal(word.offset)}).local());
  }
  if (value.type == kU32) return sum;
  return Operand::local(emit_pure(attempt, path, Op::Cast, value.type, {sum}).local());
}

Site site_of_region(std::uint32_t region) {
  const Trail name{region, UINT64_MAX};
  return {.instruction = name, .call_path = name, .type = kU32};
}

void lose_track(Attempt& attempt, const Path& path, const Partial& value) {
  const std::uint32_t region = region_of(attempt, value);
  if (kind_of_region(region) != RegionKind::Frame || !window_of(path, region).is_private) return;
  Site site = site_of_region(region);
  const DraftLocal& start = attempt.tracking.region_starts.at(region);
  site.name = start.name;
  site.origin = start.origin;
  evict(attempt, site, kNone, "a pointer into it goes where it cannot be followed");
}

Partial hand_over(Attempt& attempt, const Path& path, const Partial& value) {
  const std::uint32_t region = region_of(attempt, value);
  if (region == kAbsolute) return value;
  lose_track(attempt, path, value);
  const Operand operand = borrow(attempt, path, value);
  if (!value.is_hole()) return as_partial(operand, value.type);
  return emit_pure(attempt, path, Op::Use, value.type, {operand});
}

Partial as_number(Attempt& attempt, const Path& path, const Partial& value) {
  const Partial number = hand_over(attempt, path, value);
  if (region_of(attempt, value) != kRegisters) return number;
  const Partial marked =
      emit_pure(attempt, path, Op::Use, value.type, {borrow(attempt, path, number)});
  attempt.tracking.edit_note(marked.local()).may_reach_registers = true;
  return marked;
}

std::optional<Partial> fold_pointers(const Step& step) {
  Attempt& attempt = step.attempt;
  const Op op = step.instruction.op;
  const Partial& left = step.operands.front();
  const Partial& right = step.operands.back();
  const std::uint32_t of_left = region_of(attempt, left);
  const std::uint32_t of_right = region_of(attempt, right);
  if (of_left == kAbsolute && of_right == kAbsolute) return std::nullopt;
  const TypeId type = step.result_type();
  const Word word = Word::of(left);
  // weval's registers are 64 bits wide, and hold pointers into buffers.
  if (op == Op::Cast && !left.is_hole() && (type == kU32 || type == kU64) &&
      !is_unset(window_of(step.path, of_left).contents)) {
    return word.address(type);
  }
  if (left.type != kU32 || step.operands.size() != 2) return std::nullopt;

  // A parameter may be a number, so it counts as a pointer only beside a constant.
  const auto leads = [](std::uint32_t region, std::uint32_t other, const Partial& distance) {
    return kind_of_region(region) == RegionKind::Pointee
               ? region != kAbsolute && distance.is_known()
               : kind_of_region(other) == RegionKind::Pointee;
  };
  if ((op == Op::Add || op == Op::Sub) && leads(of_left, of_right, right))
    return moved(step, left, op, right);
  if (op == Op::Add && leads(of_right, of_left, left)) return moved(step, right, op, left);
  if (is_comparison(op) || (op == Op::Sub && of_left == of_right)) {
    if (of_left == of_right && !left.is_hole() && !right.is_hole()) {
      if (const auto folded = fold_offsets(step, word, Word::of(right))) return folded;
    }
    return emit_pure(attempt, step.path, op, type,
                     {borrow(attempt, step.path, left), borrow(attempt, step.path, right)});
  }
  if (!left.is_hole() && kind_of_region(of_left) == RegionKind::Frame && right.is_known() &&
      right.bits < kFrameAlignment && window_of(step.path, of_left).size() % kFrameAlignment == 0) {
    const auto bits = static_cast<std::uint32_t>(right.bits);
    if (op == Op::Or) return Word{of_left, word.offset | bits}.address();
    if (op == Op::And) return Partial::known(kU32, word.offset & bits);
  }
  return std::nullopt;
}

Extent extent_of(const Attempt& attempt, BlockId block, const Operand& value) {
  return extent_within(attempt, block, value, attempt.job.allowances.traced_definitions);
}

}  // namespace stagecraft::widening
