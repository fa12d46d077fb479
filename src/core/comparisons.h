// How the comparisons of ops.def relate to each other.
#pragma once

#include "core/ops.h"

// clang-format off
#define STAGECRAFT_NON_COMPARISON_OPS(FIRST, OP) \
  STAGECRAFT_NUMBER_OPS(FIRST, OP) STAGECRAFT_INTEGER_OPS(OP, OP) STAGECRAFT_FLOAT_OPS(OP, OP) \
  STAGECRAFT_EXPANDED_OPS(OP, OP) \
  STAGECRAFT_CONVERSION_OPS(OP, OP) STAGECRAFT_NON_SCALAR_OPS(OP, OP)
// clang-format on

namespace stagecraft {

/// The comparison that holds of the swapped operands. Any other operation is given back.
constexpr Op mirrored(Op op) {
  switch (op) {
    case Op::Lt: return Op::Gt;
    case Op::Le: return Op::Ge;
    case Op::Gt: return Op::Lt;
    case Op::Ge: return Op::Le;
    case Op::Eq:
    case Op::Ne:
    case STAGECRAFT_ANY(NON_COMPARISON): break;
  }
  return op;
}

/// The comparison that holds when this one fails. On floats that is so only for Eq and Ne.
constexpr Op opposite(Op op) {
  switch (op) {
    case Op::Eq: return Op::Ne;
    case Op::Ne: return Op::Eq;
    case Op::Lt: return Op::Ge;
    case Op::Le: return Op::Gt;
    case Op::Gt: return Op::Le;
    case Op::Ge: return Op::Lt;
    case STAGECRAFT_ANY(NON_COMPARISON): break;
  }
  misrouted(op);
}

}  // namespace stagecraft
