// The typing rules of the scalar operations in ops.def, as predicates.
#pragma once

#include "core/ops.h"

namespace stagecraft {

constexpr bool is_number(TypeId type) { return is_integer(type) || type == kF64; }

constexpr bool is_unary(Op op) {
  return op == Op::Neg || op == Op::Abs || op == Op::Not || (op >= Op::Clz && op <= Op::Popcnt) ||
         (op >= Op::Sqrt && op <= Op::Bitcast);
}

/// Whether a scalar operation is defined on operands of this type.
constexpr bool accepts_operand(Op op, TypeId type) {
  if (op == Op::Eq || op == Op::Ne) return is_scalar(type);
  if (op == Op::Cast) return type == kBool || is_number(type);
  if (op == Op::Bitcast) return type == kU64 || type == kF64;
  if (op >= Op::And && op <= Op::Not) return type == kBool || is_integer(type);
  if (op == Op::Rem || (op >= Op::Shl && op <= Op::Popcnt)) return is_integer(type);
  if (op >= Op::Sqrt && op <= Op::Nearest) return type == kF64;
  return is_number(type);
}

/// The result of a scalar operation other than Cast, which may give any number.
constexpr TypeId scalar_result(Op op, TypeId operand) {
  if (op == Op::Bitcast) return operand == kF64 ? kU64 : kF64;
  return is_comparison(op) ? kBool : operand;
}

constexpr bool takes_mode(Op op, TypeId result) {
  return op == Op::Cast ||
         (is_integer(result) && (op <= Op::Abs || op == Op::Shl || op == Op::Shr));
}

}  // namespace stagecraft
