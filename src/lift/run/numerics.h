// The numeric instructions, as the specification defines them. They share no code with Core's
// operations, so that each is a check on the other.
#pragma once

#include <functional>
#include <stdexcept>

#include "lift/instructions.h"

namespace stagecraft::lift {

/// A number, zero-extended, or a vector. A reference is 0 for null, or else 1 more than an index.
struct Slot {
  Bits low = 0;
  Bits high = 0;

  bool operator==(const Slot&) const = default;
};

struct Trap : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// One that has a single operand ignores the second.
using ScalarOperation = Bits (*)(Bits, Bits);
/// Takes a name such as "i32.add", in which the type may also be i8 or i16. Null if it has none.
ScalarOperation scalar_operation(std::string_view text);

/// A load has the bytes that it read in place of its address. A store gives the bytes to write.
using VectorOperation = std::function<Slot(const Slot* operands, Slot immediate)>;
const VectorOperation& vector_operation(Opcode opcode);

}  // namespace stagecraft::lift
