// The builders of memories. A load is pushed down through all that was written, so the solver
// needs no theory of arrays.
#include <algorithm>
#include <bit>

#include "prove/terms.h"

namespace stagecraft::prove {
namespace {

constexpr Bits kAddresses = Bits{1} << 32;
/// A patch of up to so many bytes becomes stores, whose values a join point can keep apart.
constexpr Bits kMostStoredPatch = 256;

bool is_aligned(Term term, Bits bytes) {
  return std::has_single_bit(bytes) && term->zeros >= std::countr_zero(bytes);
}

/// Whether no byte of the one range can lie in the other, judging by where each may start.
bool lie_apart(Term one, Bits one_size, Term other, Bits other_size) {
  const Bits one_end = one->high + one_size, other_end = other->high + other_size;
  return std::max(one_end, other_end) <= kAddresses &&
         (one_end <= other->low || other_end <= one->low);
}

}  // namespace

Term Terms::data(Bytes bytes) {
  while (!bytes.empty() && bytes.back() == 0) bytes.pop_back();
  const auto found = std::ranges::find(data_, bytes);
  const auto index = static_cast<Bits>(found - data_.begin());
  if (found == data_.end()) data_.push_back(std::move(bytes));
  return intern(Kind::Data, 0, index);
}

Term Terms::load(Term memory, Term address, unsigned width) {
  while (memory->kind == Kind::Store &&
         lie_apart(address, width / 8, memory->at(1), memory->at(2)->width / 8)) {
    memory = memory->at(0);
  }
  const Term whole = intern(Kind::Load, width, 0, {memory, address});
  if (whole->reduced == nullptr) whole->reduced = push_load(whole);
  return whole->reduced;
}

Term Terms::load_bytes(Term memory, Term address, unsigned width) {
  Term value = load(memory, address, 8);
  while (value->width < width)
    value = concat(load(memory, add(address, value->width / 8), 8), value);
  return value;
}

Term Terms::push_load(Term whole) {
  const Term memory = whole->at(0), address = whole->at(1);
  const unsigned width = whole->width, size = width / 8;
  const auto from = [&](std::size_t operand) { return load(memory->at(operand), address, width); };
  switch (memory->kind) {
    case Kind::Data: {
      const Bytes& bytes = bytes_of(memory);
      if (bytes.empty()) return number(width, 0);
      if (!address->is_constant()) return whole;
      Bits value = 0;
      for (unsigned i = 0; i < size; ++i) {
        const Bits at = (address->bits + i) % kAddresses;
        if (at < bytes.size()) value |= Bits{bytes[at]} << 8 * i;
      }
      return number(width, value);
    }
    case Kind::Ite: return ite(memory->at(0), from(1), from(2));
    case Kind::Shifted: return load(memory->at(0), add(address, memory->at(1)), width);
    case Kind::Repeat: {
      const Term within = divide(Kind::Urem, address, number(32, memory->bits));
      const bool may_wrap = !std::has_single_bit(memory->bits) && address->high + size > kAddresses;
      if (size > 1 && (may_wrap || within->high + size > memory->bits)) break;
      return load(memory->at(0), within, width);
    }
    case Kind::Store: {
      const Term value = memory->at(2), gap = sub(address, memory->at(1));
      const unsigned stored = value->width / 8;
      if (gap->low >= stored && gap->high + size <= kAddresses) return from(0);
      if (gap->is_constant() && gap->bits + size <= stored)
        return extract(value, static_cast<unsigned>(8 * gap->bits), width);
      if (stored == size && is_aligned(gap, size))
        return ite(equal(address, memory->at(1)), value, from(0));
      if (size > 1) break;
      const Term byte = shift(Kind::Lshr, value, scale(resize(gap, value->width), 8));
      return ite(below(gap, number(32, stored)), resize(byte, 8), from(0));
    }
    case Kind::Patch: {
      const Term count = memory->at(2), gap = sub(address, memory->at(1));
      if (gap->high + size <= count->low) return from(3);
      if (gap->low >= count->high && gap->high + size <= kAddresses) return from(0);
      if (!is_aligned(gap, size) || !is_aligned(count, size)) break;
      return ite(below(gap, count), from(3), from(0));
    }
    default: return whole;
  }
  return load_bytes(memory, address, width);
}

Term Terms::carve(Term memory, Bits first, Bits end, std::vector<std::pair<Bits, Term>>& above) {
  for (; is_cell(memory); memory = memory->at(0)) {
    const Term value = memory->at(2);
    const Bits start = memory->at(1)->bits, stop = start + value->width / 8;
    if (stop <= first) break;
    const auto piece = [&](Bits from, Bits to) {
      return extract(value, static_cast<unsigned>(8 * (from - start)),
                     static_cast<unsigned>(8 * (to - from)));
    };
    if (stop > end) above.emplace_back(std::max(start, end), piece(std::max(start, end), stop));
    if (start < first)
      return intern(Kind::Store, 0, 0, {memory->at(0), memory->at(1), piece(start, first)});
  }
  return memory;
}

Term Terms::stack_up(Term memory, const std::vector<std::pair<Bits, Term>>& above) {
  for (auto cell = above.rbegin(); cell != above.rend(); ++cell)
    memory = intern(Kind::Store, 0, 0, {memory, number(32, cell->first), cell->second});
  return memory;
}

Term Terms::store(Term memory, Term address, Term value) {
  if (!address->is_constant()) {
    const bool replaces = memory->kind == Kind::Store && memory->at(1) == address &&
                          memory->at(2)->width <= value->width;
    return intern(Kind::Store, 0, 0, {replaces ? memory->at(0) : memory, address, value});
  }
  const Bits end = address->bits + value->width / 8;
  if (end > kAddresses) {
    const Term lowest = store(memory, address, extract(value, 0, 8));
    return store(lowest, add(address, 1), extract(value, 8, value->width - 8U));
  }
  std::vector<std::pair<Bits, Term>> above;
  memory = carve(memory, address->bits, end, above);
  above.emplace_back(address->bits, value);
  return stack_up(memory, above);
}

Term Terms::patch(Term memory, Term first, Term count, Term other) {
  if (count->is(0) || memory == other) return memory;
  if (!first->is_constant() || !count->is_constant() || first->bits + count->bits > kAddresses)
    return intern(Kind::Patch, 0, 0, {memory, first, count, other});
  std::vector<std::pair<Bits, Term>> cells;
  const Bits end = first->bits + count->bits;
  memory = carve(memory, first->bits, end, cells);
  if (count->bits <= kMostStoredPatch && other->kind != Kind::Data) {
    for (Bits at = first->bits; at < end; at += 8) {
      const Term address = number(32, at);
      const auto width = static_cast<unsigned>(8 * std::min<Bits>(8, end - at));
      memory = store(memory, address, load(other, address, width));
    }
    return stack_up(memory, cells);
  }
  memory = carve(memory, 0, 0, cells);
  if (memory->kind == Kind::Patch && memory->at(1) == first && memory->at(2) == count)
    memory = memory->at(0);
  return stack_up(intern(Kind::Patch, 0, 0, {memory, first, count, other}), cells);
}

Term Terms::shifted(Term memory, Term distance) {
  if (memory->kind == Kind::Shifted) return shifted(memory->at(0), add(memory->at(1), distance));
  if (distance->is(0) || memory == zeros()) return memory;
  return intern(Kind::Shifted, 0, 0, {memory, distance});
}

Term Terms::repeat(Term memory, Bits period) {
  Term rest = memory;
  while (is_cell(rest) && rest->at(2)->is(0)) rest = rest->at(0);
  return rest == zeros() ? rest : intern(Kind::Repeat, 0, period, {memory});
}

}  // namespace stagecraft::prove
