// What the loader's code and its declarations are both written from.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/program.h"

namespace stagecraft::loader {

/// All that a host sees of a program, apart from its imports.
struct Surface {
  std::vector<Field> parameters{};
  TypeId result{};
  std::vector<Constructor> errors{};  ///< The user's.
  std::vector<TypeId> types{};        ///< Those above, the imports' and their parts, increasing.
};

/// GuestError's `kind` for each abi::ErrorCode. A user's error goes by its own name.
inline constexpr std::array<const char*, 9> kErrorKinds{
    "",          "Overflow",   "Bounds", "DivisionByZero", "", "StackExhausted", "FuelExhausted",
    "StaleCell", "OutOfMemory"};

/// Whether the fields become the properties of an object, and not the items of an array.
bool are_named(const std::vector<Field>& fields);

/// Safe also inside an HTML script element.
std::string string_literal(const std::string& text);

std::string write_declarations(const Program& program, const Surface& surface);

}  // namespace stagecraft::loader
