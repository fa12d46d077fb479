#pragma once

#include <functional>

#include "core/diagnostic.h"
#include "flow/ir.h"

namespace stagecraft::flow {

/// Where a value is written, or without one the terminator of the block.
using Locate = std::function<Place(FunctionId, BlockId, ValueId)>;

/// Refuses with InvalidFlowGraph at the first broken rule of ir.h in what the exports reach. It
/// checks types, arities, dominance, the placing of call outputs and protected regions. It cannot
/// check alias classes, or that addresses and divisors are guarded.
void verify(const Module& module, const Locate& locate = {});

}  // namespace stagecraft::flow
