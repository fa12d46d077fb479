// What the loader's code and its declarations are both written from.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/program.h"

namespace stagecraft::loader {

struct Entry {
  std::string name{};
  std::vector<Field> parameters{};
  TypeId result{};  ///< Without what is written back.
};

/// All that a host sees of a program, apart from its imports and its state.
struct Surface {
  std::vector<Entry> entries{};
  std::vector<Constructor> errors{};  ///< The user's.
  std::vector<TypeId> types{};        ///< All that it sees, with their parts, increasing.
};

Surface surface_of(const Program& program);

/// GuestError's `kind` for each abi::ErrorCode. A user's error goes by its own name.
inline constexpr std::array<const char*, 9> kErrorKinds{
    "",          "Overflow",   "Bounds", "DivisionByZero", "", "StackExhausted", "FuelExhausted",
    "StaleCell", "OutOfMemory"};

/// Whether the fields become the properties of an object, and not the items of an array.
bool are_named(const std::vector<Field>& fields);

/// An entry's name, with as many `_` after it as it takes to clash with nothing.
std::string member_name(const Surface& surface, std::string name, std::string_view taken_words);
/// Whether it is ASCII letters, digits and `_`, and none of the words, which have spaces around.
bool is_identifier(const std::string& name, std::string_view reserved_words);

std::string write_declarations(const Program& program, const Surface& surface);
std::string write_python_types(const Program& program, const Surface& surface);

}  // namespace stagecraft::loader
