// Pointers into regions. One whose offset is known is an Address, and costs no code until it is
// used. A frame is private only while every pointer into it is known for what it is.
#pragma once

#include <map>
#include <optional>

#include "specializer/widening/fold.h"

namespace stagecraft::widening {

/// Appends an instruction that the source does not have, and gives its hole.
Partial emit_extra(Attempt& attempt, const Path& path, DraftInstruction instruction, TypeId result,
                   std::initializer_list<Operand> operands);
Partial emit_pure(Attempt& attempt, const Path& path, Op op, TypeId result,
                  std::initializer_list<Operand> operands);

/// kAbsolute unless the value is a pointer into a region.
std::uint32_t region_of(const Attempt& attempt, const Partial& value);
bool may_reach_registers(const Attempt& attempt, const Partial& value);
/// The value at run time, for a use that cannot keep a pointer.
Operand borrow(Attempt& attempt, const Path& path, const Partial& value);
/// For a use that loses track of it. A private frame is public from the next attempt on.
void lose_track(Attempt& attempt, const Path& path, const Partial& value);
/// Known, or a plain hole, for the module's own code. Registers stay private, as they promise.
Partial hand_over(Attempt& attempt, const Path& path, const Partial& value);
/// Known, or a plain hole, for any other use.
Partial as_number(Attempt& attempt, const Path& path, const Partial& value);
Site site_of_region(std::uint32_t region);

/// A scalar instruction, if it works on pointers without losing track of them.
std::optional<Partial> fold_pointers(const Step& step);

struct Extent {
  std::uint64_t low = 0;
  std::uint64_t high = UINT32_MAX;
};

/// Bounds the low 32 bits of a value in a block, by how it was computed and by the branches there.
Extent extent_of(const Attempt& attempt, BlockId block, const Operand& value);

/// An address as `bias` plus multiples of holes that no arithmetic made.
struct Sum {
  std::map<LocalId, std::uint32_t> scales{};
  std::uint32_t bias = 0;
  bool is_linear = true;  ///< If not, masks and the like have been ignored.
};

/// With `is_exact` it stops at whatever is not linear in 32 bits.
Sum sum_of(const Attempt& attempt, const Partial& hole, std::uint32_t offset,
           bool is_exact = false);

}  // namespace stagecraft::widening
