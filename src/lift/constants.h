// What the two ways of making requests have in common.
#pragma once

#include "lift/instructions.h"
#include "lift/request.h"

namespace stagecraft::lift {

bool has_instruction(const Module& module, auto matches) {
  for (const WasmFunction& function : module.functions) {
    for (Cursor code = code_of(function); !code.at_end();) {
      if (matches(read_instruction(code))) return true;
    }
  }
  return false;
}

/// The segments that the name section calls `.rodata`, in order. Nothing else in a module shows
/// that data is never written, so a stripped one has none.
std::vector<ConstantMemory> read_only_data(const Module& module);

/// For Requests::table. Empty if the module or its host can change what the table holds.
std::vector<std::optional<std::uint32_t>> fixed_table(const Module& module);

}  // namespace stagecraft::lift
