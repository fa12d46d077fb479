#pragma once

#include "lower/runtime.h"

namespace stagecraft::flow {

/// One of Core's operations on transactions and cells. Gives its result, if it has one.
Values lower_cell_op(Builder& builder, Runtime& runtime, Op op, const Values& operands);

}  // namespace stagecraft::flow
