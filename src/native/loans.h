// Finds which of the caller's arrays an address points into, so that most accesses need no search.
#pragma once

#include <vector>

#include "flow/ir.h"

namespace stagecraft::native {

/// The position of an array among those that the running entry was given, or one of these two.
using Lender = std::uint32_t;
inline constexpr Lender kOwnMemory = UINT32_MAX, kAnyLender = UINT32_MAX - 1;

using Lenders = IdVector<FunctionId, IdVector<flow::ValueId, Lender>>;

/// `addresses` has for each export the positions of its parameters that are addresses. With
/// `are_nested`, the arrays hold more of them.
Lenders find_lenders(const flow::Module& module,
                     const std::vector<std::vector<std::size_t>>& addresses, bool are_nested);

}  // namespace stagecraft::native
