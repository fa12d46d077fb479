#pragma once

#include "wasm/symbols.h"

namespace stagecraft::wasm {

/// The structured code of one function. Refuses one that needs more locals than engines accept.
Body write_function(Symbols& symbols, FunctionId function);

}  // namespace stagecraft::wasm
