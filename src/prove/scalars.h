// The meaning of Core's scalar operations and of Wasm's numeric instructions, as terms.
#pragma once

#include <string_view>

#include "prove/terms.h"

namespace stagecraft::prove {

constexpr unsigned width_of(TypeId leaf) { return leaf == kBool ? 1 : 8 * byte_width(leaf); }

struct Computed {
  Term value = nullptr;  ///< Null if the operation is not modelled.
  /// In order: the first condition that holds raises its error. In Wasm it traps.
  std::vector<std::pair<Term, ErrorTag>> faults{};
  bool is_rounded = false;  ///< In Wasm: if the value is a NaN, the engine chooses which.
};

/// As `apply_scalar`.
Computed encode_scalar(Terms& terms, Op op, Mode mode, TypeId operand, TypeId result, Term left,
                       Term right);

/// Takes a name such as "i32.add". One that has a single operand ignores `right`.
Computed encode_instruction(Terms& terms, std::string_view name, Term left, Term right);

}  // namespace stagecraft::prove
