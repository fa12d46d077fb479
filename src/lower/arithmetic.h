#pragma once

#include "lower/runtime.h"

namespace stagecraft::flow {

/// A scalar operation of Core but FloatRem, in any mode, as wrapping operations, checks and
/// selects. A unary operation ignores `right`.
ValueId lower_scalar(Builder& builder, Op op, Mode mode, TypeId result, ValueId left,
                     ValueId right);

ValueId float_remainder(Builder& builder, Runtime& runtime, ValueId left, ValueId right);

/// The unsigned integer with its bytes in the opposite order.
ValueId swap_bytes(Builder& builder, ValueId value);

}  // namespace stagecraft::flow
