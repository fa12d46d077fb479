#pragma once

#include "flow/ir.h"

namespace stagecraft::wasm {

/// Three quarters of Wasmtime's 512 KiB, which is the smallest stack among the engines.
inline constexpr std::uint32_t kDefaultStackBudget = 384 * 1024;

/// Makes a call raise StackExhausted if the weights of the frames would pass the budget.
/// Only functions that can lead to a deep stack pay anything.
void add_stack_budget(flow::Module& module, std::uint32_t budget);

}  // namespace stagecraft::wasm
