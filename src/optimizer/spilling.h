// Passing values between the parts of a function through globals, so that the parts can become
// functions with no parameters and no results.
#pragma once

#include <cstdint>
#include <vector>

#include "optimizer/cfg.h"

namespace stagecraft::optimizer {

/// Afterwards no border has parameters, and no block reads a value from before the last border on
/// its way. Each loop must have a preheader. The only new blocks stand on edges, and end in a jump.
void spill_across(Module& module, FunctionId function, const Cfg& cfg,
                  const std::vector<BlockId>& borders);

/// If the piece uses only a few of the globals from `first` on, it loads them on entry, keeps them
/// in values, and stores them when it returns.
void hold_few_globals(const Module& module, Function& piece, std::uint32_t first);

/// Moves the function's body to a new one, and makes it call that and then restore the globals from
/// `first` on, so that it may recur. With `errors_are_caught` it does so on an error too.
void preserve_globals(Module& module, FunctionId function, std::uint32_t first,
                      bool errors_are_caught);

}  // namespace stagecraft::optimizer
