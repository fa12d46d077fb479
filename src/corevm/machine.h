// The reference VM: the meaning of CoreVM0.
#pragma once

#include <cstdint>
#include <vector>

#include "core/evaluator.h"
#include "corevm/bytecode.h"

namespace stagecraft::corevm {

struct Execution {
  Digest program{};
  Outcome outcome{};                   ///< Its steps count the instructions started.
  std::uint32_t last_instruction = 0;  ///< The one that returned, failed or found no step left.
};

/// Runs a verified program. Refuses arguments of another number or type.
Execution execute(const Bytecode& bytecode, const std::vector<Value>& arguments,
                  std::uint64_t step_limit = 100'000'000);

}  // namespace stagecraft::corevm
