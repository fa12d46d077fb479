// The reference VM: the meaning of CoreVM0.
#pragma once

#include <cstdint>
#include <vector>

#include "core/evaluator.h"
#include "corevm/bytecode.h"

namespace stagecraft::corevm {

/// Runs a verified program, with one step for each instruction started. Refuses arguments of
/// another number or type.
Outcome execute(const Bytecode& bytecode, const std::vector<Value>& arguments,
                std::uint64_t step_limit = 100'000'000);

}  // namespace stagecraft::corevm
