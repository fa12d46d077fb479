// Lays out the arguments of a call as a module's `main` takes them.
#pragma once

#include <cstdint>
#include <vector>

#include "core/program.h"

namespace stagecraft::engines {

struct PlacedArray {
  TypeId type{};
  std::uint32_t address = 0;
  std::uint32_t length = 0;
};

struct ArgumentLayout {
  std::vector<Bits> leaves{};
  Bytes image{};  ///< Every array, as it lies in memory from the base address on.
  bool has_arrays = false;
  std::vector<PlacedArray> unique_arrays{};  ///< Left to right.
};

std::vector<TypeId> entry_parameter_types(const Program& program);

ArgumentLayout lay_out_arguments(const Program& program, const std::vector<Value>& arguments,
                                 std::uint32_t base);

}  // namespace stagecraft::engines
