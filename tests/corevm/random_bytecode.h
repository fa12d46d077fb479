#pragma once

#include <cstdint>
#include <vector>

#include "core/value.h"
#include "corevm/bytecode.h"

namespace stagecraft::corevm {

/// A verified program with loops, irreducible ones too, swaps, values on the stack across jumps and
/// locals that only some paths store. Most halt, but not all.
Bytecode random_bytecode(std::uint64_t seed);

/// Favours the corners: empty arrays, -0.0, NaN, and negative and huge indices.
std::vector<Value> random_vm_arguments(TypeTable& types, const Bytecode& bytecode,
                                       std::uint64_t seed);

}  // namespace stagecraft::corevm
