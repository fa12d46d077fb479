// What comes from the host is not trusted to be a value of its type.
#pragma once

#include "lower/runtime.h"
#include "lower/shapes.h"

namespace stagecraft::flow {

/// The type under which the host hands over a leaf: all 32 bits count until it is normalized.
TypeId host_type(TypeId leaf);
ValueId normalize_from_host(Builder& builder, TypeId leaf, ValueId raw);

/// Adds the parameters of `main` that stand for one Core parameter, and gives its leaves. Raises
/// Bounds on a sum's tag that is out of range and on an array that is not within memory.
Values accept_argument(Builder& main, Runtime& runtime, Shapes& shapes, TypeId type);

}  // namespace stagecraft::flow
