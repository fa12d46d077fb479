// What the printer and the parser must agree on. parser.h has the grammar.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flow/ir.h"

namespace stagecraft::flow {

inline constexpr auto kKindNames = std::to_array<std::string_view>(
    {"const", "parameter", "scalar", "select", "check", "load", "store", "fill", "copy",
     "memory_size", "memory_grow", "get", "set", "call", "host", "result", "caught"});
static_assert(kKindNames.size() == static_cast<std::size_t>(Kind::Caught) + 1);

inline constexpr auto kExitNames = std::to_array<std::string_view>(
    {"jump", "branch", "switch", "try", "return", "raise", "unreachable"});
static_assert(kExitNames.size() == static_cast<std::size_t>(Exit::Unreachable) + 1);

std::string type_name(TypeId type);
/// Kept to the bit, and without a suffix.
std::string print_constant(TypeId type, Bits bits);
std::optional<Bits> parse_constant(TypeId type, std::string_view text);

std::vector<TypeId> parameter_types(const Function& function, BlockId block = kEntry);
/// Empty for the errors that no handler catches.
std::vector<TypeId> payload_types(const Module& module, ErrorTag error);

/// The types that the first operands must have, or Unit where that is open. An integer constant is
/// written with a suffix unless its type is implied.
std::vector<TypeId> implied_types(const Module& module, const Function& function,
                                  const Instruction& instruction);
std::vector<TypeId> implied_types(const Module& module, const Function& function,
                                  const Terminator& exit);

}  // namespace stagecraft::flow
