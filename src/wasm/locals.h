#pragma once

#include <vector>

#include "wasm/image.h"
#include "wasm/trees.h"

namespace stagecraft::wasm {

struct Locals {
  std::vector<ValueType> types{};                     ///< The function's parameters come first.
  IdVector<flow::ValueId, std::uint32_t> of_value{};  ///< For those placed in a local.
};

/// Values that are never alive together share a local. Where they can, an argument and its
/// parameter do, so that the edge needs no move.
inline ValueType value_type(const flow::Instruction& value) {
  return value.is_vector ? ValueType::V128 : abi::wasm_type(value.type);
}

Locals assign_locals(const flow::Function& function, const Layout& layout, const Trees& trees);

}  // namespace stagecraft::wasm
