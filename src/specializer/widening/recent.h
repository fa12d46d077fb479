// Emits less for the straight code that an interpreter leaves: `p + 1 + 1` is one sum, made where
// it is used; an element that was just read or set is not read again; and of two stores in a row to
// one element only the second stays.
#pragma once

#include "specializer/widening/fold.h"

namespace stagecraft::widening {

/// A hole plus or minus a constant, without an instruction.
std::optional<Partial> defer_sum(const Step& step);
/// The local that holds a hole with an addend.
LocalId make_sum(Attempt& attempt, const Path& path, const Partial& hole);

/// The result of an ArrayGet on an array in memory, if the block has it.
std::optional<Partial> recall_element(const Step& step);
/// Takes in the instruction that was just emitted.
void note_emitted(Attempt& attempt, const Path& path, std::span<const Partial> operands,
                  const Partial& result);

}  // namespace stagecraft::widening
