#pragma once

#include "flow/ir.h"

namespace stagecraft::wasm {

/// The bytes of native stack that a call of the function may take, in any tier of any engine.
/// It counts no more than `max_computed` bytes of the values that an optimizer might keep alive.
std::uint32_t frame_weight(const flow::Module& module, FunctionId id, std::uint32_t max_computed);

}  // namespace stagecraft::wasm
