// Which calls of a lifted program are unfolded. Most of a module is no part of its interpreter, and
// is best left as its compiler wrote it.
#pragma once

#include "specializer/widening/calls.h"

namespace stagecraft::widening {

/// As `unfold_call`. A helper is unfolded if it reads the guest, or comes out small.
std::optional<std::vector<Edge>> unfold_lifted_call(Attempt& attempt, const CallSite& site,
                                                    Path& path);

/// The Call that a Foreign comes to, if it calls through a known place in the table.
std::optional<Instruction> as_direct_call(const Attempt& attempt, const Instruction& instruction,
                                          std::span<const Partial> operands);

/// The foreign instruction for a call that stays. Nothing if the callee is an interpreter that
/// calls itself, and so gets residual functions.
std::optional<std::uint32_t> original_for(const Attempt& attempt, const CallSite& site,
                                          const Path& path);

}  // namespace stagecraft::widening
