// Writes the input module again, with new functions in it.
#pragma once

#include "lift/module.h"
#include "lift/preparation.h"

namespace stagecraft::lift {

struct AddedFunction {
  std::string name{};
  std::uint32_t signature = 0;
  Bytes body{};  ///< As in the code section, without the size: locals, code and `end`.
};

/// Written in the input's index spaces, in which new items follow the module's own. The globals
/// also follow those of intrinsics.h. The code may call intrinsics, which then act as they do in
/// code that is not specialized.
struct Additions {
  std::vector<FunctionType> signatures{};
  std::vector<WasmGlobal> globals{};
  std::vector<AddedFunction> functions{};  ///< The first ones answer the requests, in order.
};

struct CustomSection {
  std::string name{};
  Bytes contents{};
};

/// No intrinsic stays an import, and legacy exceptions become try_table. A function that the module
/// defines keeps its index. `custom` takes the place of any sections of the same names.
Bytes link(const Module& module, const Preparation& preparation, const Additions& additions,
           const std::vector<CustomSection>& custom = {});

}  // namespace stagecraft::lift
