// Pinned values as the user knows them: "pc=12, sp=3" is a place in the guest.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "specializer/widening/attempt.h"

namespace stagecraft::widening {

/// The known pinned scalars among the first live values of a block.
std::vector<PinnedValue> pinned_values(const Attempt& attempt, const Plan& plan, BlockId block,
                                       std::span<const Partial> values);
/// The same, and those in a module's memory.
std::vector<PinnedValue> pinned_values(const Attempt& attempt, const Plan& plan, const Edge& edge);
/// The same, into a vector that is used again.
void list_pinned_values(const Attempt& attempt, const Plan& plan, const Edge& edge,
                        std::vector<PinnedValue>& pins);
std::string print_pins(const TypeTable& types, std::span<const PinnedValue> pins);

/// The pins of the innermost loop or call in progress that has any, or an empty string.
std::string current_guest_place(const Attempt& attempt);

OriginId origin_of(const Plan& plan, BlockId block);

}  // namespace stagecraft::widening
