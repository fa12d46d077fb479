#pragma once

#include "flow/ir.h"

namespace stagecraft::optimizer {

/// Makes each call of `main` fail with kOutOfFuel after that many loop iterations and calls.
void add_fuel(flow::Module& module, std::uint64_t fuel);

}  // namespace stagecraft::optimizer
