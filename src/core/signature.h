// What the sorts in ops.def say of types.
#pragma once

#include "core/ops.h"

namespace stagecraft {

constexpr bool is_number(TypeId type) { return is_integer(type) || is_float(type); }

/// The type that a sort stands for, given that of the first operand. kNo if it stands for none.
constexpr TypeId type_of_sort(Sort sort, TypeId first) {
  const auto first_if = [&](bool fits) { return fits ? first : kNo<TypeId>; };
  switch (sort) {
    case Sort::Unit: return kUnit;
    case Sort::Bool: return kBool;
    case Sort::I64: return kI64;
    case Sort::Cell: return kCell;
    case Sort::Mark: return kMark;
    case Sort::Any: return first;
    case Sort::T: return first_if(is_scalar(first));
    case Sort::N: return first_if(is_number(first));
    case Sort::Z: return first_if(is_integer(first));
    case Sort::B: return first_if(is_integer(first) || first == kBool);
    case Sort::NOrBool: return first_if(is_number(first) || first == kBool);
    case Sort::F: return first_if(is_float(first));
    case Sort::Castable: return first_if(first == kU64 || first == kU32 || is_float(first));
    case Sort::Absent:
    case Sort::Own:
    case Sort::E: break;
  }
  return kNo<TypeId>;
}

/// Of a scalar operation.
constexpr bool is_unary(Op op) { return op_info(op).operands[1] == Sort::Absent; }

/// Whether the table defines the operation on a first operand of this type.
constexpr bool accepts_operand(Op op, TypeId type) {
  return type_of_sort(op_info(op).operands[0], type) == type;
}

/// The result of an operation that accepts the operand, other than Cast, which may give any number.
constexpr TypeId scalar_result(Op op, TypeId operand) {
  if (op == Op::Bitcast || op == Op::Reinterpret)
    return is_float(operand) ? unsigned_type(operand) : operand == kU64 ? kF64 : kF32;
  return type_of_sort(op_info(op).result, operand);
}

constexpr bool has_modes(Op op) {
  return has_trait(op, OpTrait::Overflow | OpTrait::SignedOverflow);
}
constexpr bool takes_mode(Op op, TypeId result) {
  return has_trait(op, OpTrait::Traps) || (has_modes(op) && (op == Op::Cast || is_integer(result)));
}

}  // namespace stagecraft
