#pragma once

#include "flow/ir.h"

namespace stagecraft::flow {

/// Refuses with InvalidFlowGraph at the first broken rule of ir.h in what the exports reach. It
/// checks types, arities, dominance, the placing of call outputs and protected regions. It cannot
/// check alias classes, or that addresses and divisors are guarded.
void verify(const Module& module);

}  // namespace stagecraft::flow
