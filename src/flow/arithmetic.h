#pragma once

#include "flow/builder.h"

namespace stagecraft::flow {

/// The bounds of an integer type, as Bits.
constexpr Bits largest_value(TypeId type) {
  return ~Bits{0} >> (64 - 8 * byte_width(type) + (is_signed(type) ? 1 : 0));
}
constexpr Bits smallest_value(TypeId type) { return is_signed(type) ? ~largest_value(type) : 0; }

/// A scalar operation of Core in any mode, as wrapping operations, checks and selects. A unary
/// operation ignores `right`.
ValueId lower_scalar(Builder& builder, Op op, Mode mode, TypeId result, ValueId left,
                     ValueId right);

/// The unsigned integer with its bytes in the opposite order.
ValueId swap_bytes(Builder& builder, ValueId value);

}  // namespace stagecraft::flow
