// The refusals of the widening strategy. Each gives the source line, the place in the guest and,
// where a value is at fault, the chain of assignments that made it dynamic.
#pragma once

#include <span>
#include <string_view>

#include "specializer/widening/attempt.h"

namespace stagecraft::widening {

void check_pinned_values(const Attempt& attempt, const Plan& plan, BlockId block,
                         std::span<const Partial> values, OriginId origin);

/// Refuses if a pinned parameter of the block is given a dynamic value.
inline void check_pins(const Attempt& attempt, const Plan& plan, BlockId block,
                       std::span<const Partial> values, OriginId origin) {
  if (plan.blocks[block].has_pins) check_pinned_values(attempt, plan, block, values, origin);
}

[[noreturn]] void refuse_not_static(const Attempt& attempt, const Partial& value, OriginId origin,
                                    std::string_view what);
[[noreturn]] void refuse_dynamic_tree(const Attempt& attempt, TypeId type, OriginId origin,
                                      LocalId culprit, std::string_view reason);
/// `earlier` and `latest` are two of the edges that each needed a version of their own.
[[noreturn]] void refuse_endless_pin(const Attempt& attempt, const Plan& plan, const Edge& earlier,
                                     const Edge& latest);
[[noreturn]] void refuse_guest(const Attempt& attempt, ErrorTag tag,
                               std::span<const Partial> payload, OriginId origin);
[[noreturn]] void refuse_wide_split(const Attempt& attempt, std::uint64_t cases, OriginId origin);
[[noreturn]] void refuse_multiplied_split(const Attempt& attempt, OriginId origin);
[[noreturn]] void refuse_write_to_static(const Attempt& attempt, OriginId origin);
[[noreturn]] void refuse_large_value(const Attempt& attempt, TypeId type);

}  // namespace stagecraft::widening
