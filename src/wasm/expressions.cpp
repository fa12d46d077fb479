#include "wasm/expressions.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <stdexcept>
#include <utility>

#include "core/comparisons.h"
#include "wasm/symbols.h"

namespace stagecraft::wasm {
namespace {

using flow::Kind;
using flow::ValueId;

Opcode by_sign(TypeId type, Opcode if_signed, Opcode if_unsigned) {
  return is_signed(type) ? if_signed : if_unsigned;
}

Opcode f64_opcode(Op op) {
  switch (op) {
    case Op::Add: return Opcode::F64Add;
    case Op::Sub: return Opcode::F64Sub;
    case Op::Mul: return Opcode::F64Mul;
    case Op::Div: return Opcode::F64Div;
    case Op::Neg: return Opcode::F64Neg;
    case Op::Abs: return Opcode::F64Abs;
    case Op::Min: return Opcode::F64Min;
    case Op::Max: return Opcode::F64Max;
    case Op::Eq: return Opcode::F64Eq;
    case Op::Ne: return Opcode::F64Ne;
    case Op::Lt: return Opcode::F64Lt;
    case Op::Le: return Opcode::F64Le;
    case Op::Gt: return Opcode::F64Gt;
    case Op::Ge: return Opcode::F64Ge;
    case Op::Sqrt: return Opcode::F64Sqrt;
    case Op::Floor: return Opcode::F64Floor;
    case Op::Ceil: return Opcode::F64Ceil;
    case Op::Trunc: return Opcode::F64Trunc;
    case Op::Nearest: return Opcode::F64Nearest;
    case STAGECRAFT_ANY(INTEGER):
    case STAGECRAFT_ANY(EXPANDED):
    case STAGECRAFT_ANY(CONVERSION):
    case STAGECRAFT_ANY(NON_SCALAR): break;
  }
  misrouted(op);
}

/// Those for F32 come in the same order as those for F64.
Opcode float_opcode(Op op, TypeId type) {
  const auto distance = is_comparison(op) ? index_of(Opcode::F64Eq) - index_of(Opcode::F32Eq)
                                          : index_of(Opcode::F64Abs) - index_of(Opcode::F32Abs);
  return static_cast<Opcode>(index_of(f64_opcode(op)) - (type == kF32 ? distance : 0));
}

Opcode access_opcode(TypeId type, bool is_load) {
  if (type == kF32) return is_load ? Opcode::F32Load : Opcode::F32Store;
  if (type == kF64) return is_load ? Opcode::F64Load : Opcode::F64Store;
  switch (byte_width(type)) {
    case 1:
      return is_load ? by_sign(type, Opcode::I32Load8S, Opcode::I32Load8U) : Opcode::I32Store8;
    case 2:
      return is_load ? by_sign(type, Opcode::I32Load16S, Opcode::I32Load16U) : Opcode::I32Store16;
    case 4: return is_load ? Opcode::I32Load : Opcode::I32Store;
    default: return is_load ? Opcode::I64Load : Opcode::I64Store;
  }
}

bool is_narrow(TypeId type) { return byte_width(type) < 4; }
bool is_wide(TypeId type) { return byte_width(type) == 8; }

}  // namespace

std::optional<Bits> ExpressionWriter::constant_of(ValueId value) const {
  const flow::Instruction& source = function_.values[trees_.sources[value]];
  return source.kind == Kind::Constant ? std::optional(source.bits) : std::nullopt;
}

void ExpressionWriter::push(ValueId value, unsigned bytes) {
  if (const auto bits = constant_of(value)) return out_.constant(type_of(value), *bits);
  value = trees_.sources[value];
  if (trees_.placements[value] == Placement::Inline) return compute(function_.values[value], bytes);
  out_.get_local(locals_.of_value[value]);
}

void ExpressionWriter::push_condition(ValueId value, bool wanted) {
  const flow::Instruction& test = function_.values[value];
  if (test.is_vector) {
    push(value);
    emit_vector("v128.any_true");
    if (!wanted) out_.emit(Opcode::I32Eqz);
    return;
  }
  const bool is_inline = trees_.placements[value] == Placement::Inline;
  if (is_inline && test.is_scalar(Op::Not)) return push_condition(test.inputs[0], !wanted);
  if (is_inline && test.kind == Kind::Scalar && is_comparison(test.op) &&
      !is_float(type_of(test.inputs[0]))) {
    const Op op = wanted ? test.op : opposite(test.op);
    const bool is_its_own_test =
        op == Op::Ne && !is_wide(type_of(test.inputs[0])) && constant_of(test.inputs[1]) == Bits{0};
    return is_its_own_test ? push(test.inputs[0]) : compute_scalar(test, op);
  }
  push(value);
  if (!wanted) out_.emit(Opcode::I32Eqz);
}

void ExpressionWriter::push_operands(const flow::Instruction& instruction, unsigned bytes) {
  for (unsigned index = 0; index < instruction.count; ++index)
    push(instruction.inputs[index], bytes);
}

void ExpressionWriter::apply(Opcode opcode, TypeId type, Bits right) {
  out_.constant(type, right);
  out_.emit_integer(opcode, type);
}

void ExpressionWriter::extend(TypeId type, unsigned bytes) {
  if (!is_narrow(type) || bytes <= byte_width(type)) return;
  if (!is_signed(type)) return apply(Opcode::I32And, type, largest_value(type));
  out_.emit(type == kI8 ? Opcode::I32Extend8S : Opcode::I32Extend16S);
}

void ExpressionWriter::compute(const flow::Instruction& instruction, unsigned bytes) {
  const auto plain = [&](Opcode opcode, auto... immediate) {
    push_operands(instruction);
    out_.emit(opcode, immediate...);
  };
  if (instruction.is_vector &&
      (instruction.kind == Kind::Scalar || instruction.kind == Kind::Select))
    return compute_vector(instruction);
  switch (instruction.kind) {
    case Kind::Scalar: return compute_scalar(instruction, instruction.op, bytes);
    case Kind::Select:
      push(instruction.inputs[1], bytes);
      push(instruction.inputs[2], bytes);
      push_condition(instruction.inputs[0], true);
      return out_.emit(instruction.type == kHostError ? Opcode::SelectExn : Opcode::Select);
    case Kind::Load: return access_memory(instruction, instruction.type);
    case Kind::Store: return access_memory(instruction, type_of(instruction.inputs[2]));
    case Kind::Fill: return plain(Opcode::MemoryFill);
    case Kind::Copy: return plain(Opcode::MemoryCopy);
    case Kind::MemorySize: return plain(Opcode::MemorySize);
    case Kind::MemoryGrow: return plain(Opcode::MemoryGrow);
    case Kind::GetGlobal: return plain(Opcode::GlobalGet, kFirstOwnGlobal + instruction.index);
    case Kind::SetGlobal: return plain(Opcode::GlobalSet, kFirstOwnGlobal + instruction.index);
    case Kind::Constant:
    case Kind::Parameter:
    case Kind::Check:
    case Kind::Call:
    case Kind::HostCall:
    case Kind::Result:
    case Kind::Caught: throw std::logic_error("this instruction is no part of an expression");
  }
}

// The address never wraps, so its constant parts can go into the offset.
void ExpressionWriter::access_memory(const flow::Instruction& instruction, TypeId type) {
  Bits offset = instruction.bits;
  unsigned terms = 0;
  for (const ValueId term : {instruction.inputs[0], instruction.inputs[1]}) {
    if (const auto bits = constant_of(term); bits && offset + *bits <= UINT32_MAX) {
      offset += *bits;
    } else {
      push(term);
      ++terms;
    }
  }
  if (terms == 0) out_.constant(kU32, 0);
  if (terms == 2) out_.emit(Opcode::I32Add);
  const bool is_load = instruction.kind == Kind::Load;
  Opcode opcode = access_opcode(type, is_load);
  if (instruction.is_vector) opcode = is_load ? Opcode::V128Load : Opcode::V128Store;
  if (!is_load)
    instruction.is_vector ? push_lanes(instruction.inputs[2])
                          : push(instruction.inputs[2], byte_width(type));
  out_.emit(opcode, std::countr_zero(byte_width(type)), normalize(kU32, offset));
}

void ExpressionWriter::compute_scalar(const flow::Instruction& instruction, Op op, unsigned bytes) {
  using enum Opcode;
  const TypeId type = type_of(instruction.inputs[0]);
  if (is_float(type) && op_info(op).result != Sort::Own) {
    push_operands(instruction);
    return out_.emit(float_opcode(op, type));
  }
  const auto plain = [&](Opcode opcode, unsigned wanted = 8) {
    push_operands(instruction, wanted);
    out_.emit_integer(opcode, type);
  };
  const auto wrapping = [&](Opcode opcode) {
    plain(opcode, std::min(bytes, byte_width(type)));
    extend(type, bytes);
  };
  switch (op) {
    case Op::Add: return wrapping(I32Add);
    case Op::Sub: return wrapping(I32Sub);
    case Op::Mul: return wrapping(I32Mul);
    case Op::Div: return divide(instruction, by_sign(type, I32DivS, I32DivU), bytes);
    case Op::Neg: out_.constant(type, 0); return wrapping(I32Sub);
    case Op::Abs:
    case Op::Min:
    case Op::Max: return choose_extreme(instruction, bytes);
    case Op::And: return plain(I32And, bytes);
    case Op::Or: return plain(I32Or, bytes);
    case Op::Xor: return plain(I32Xor, bytes);
    case Op::Not:
      push_operands(instruction, bytes);
      return apply(I32Xor, type, type == kBool ? 1 : normalize(type, ~Bits{0}));
    case Op::Rem: return divide(instruction, by_sign(type, I32RemS, I32RemU), bytes);
    case Op::Shl: return shift(instruction, I32Shl, bytes);
    case Op::Shr: return shift(instruction, by_sign(type, I32ShrS, I32ShrU), bytes);
    case Op::Rotl: return rotate(instruction, I32Rotl, bytes);
    case Op::Rotr: return rotate(instruction, I32Rotr, bytes);
    case Op::Clz: return count_bits(instruction, I32Clz);
    case Op::Ctz: return count_bits(instruction, I32Ctz);
    case Op::Popcnt: return count_bits(instruction, I32Popcnt);
    case Op::Eq:
      if (constant_of(instruction.inputs[1]) != Bits{0}) return plain(I32Eq);
      push(instruction.inputs[0]);
      return out_.emit_integer(I32Eqz, type);
    case Op::Ne: return plain(I32Ne);
    case Op::Lt: return plain(by_sign(type, I32LtS, I32LtU));
    case Op::Le: return plain(by_sign(type, I32LeS, I32LeU));
    case Op::Gt: return plain(by_sign(type, I32GtS, I32GtU));
    case Op::Ge: return plain(by_sign(type, I32GeS, I32GeU));
    case Op::Cast: return cast(instruction.inputs[0], instruction.type, bytes);
    case Op::Bitcast:
    case Op::Reinterpret: return reinterpret(instruction);
    case STAGECRAFT_ANY(FLOAT):
    case STAGECRAFT_ANY(EXPANDED):
    case STAGECRAFT_ANY(NON_SCALAR): misrouted(op);
  }
}

void ExpressionWriter::divide(const flow::Instruction& instruction, Opcode opcode, unsigned bytes) {
  const TypeId type = instruction.type;
  if (!may_overflow_division(function_, instruction)) {
    push_operands(instruction);
    out_.emit_integer(opcode, type);
    if (instruction.op == Op::Div && is_signed(type)) extend(type, bytes);
    return;
  }
  // a / -1 is -a / 1, which cannot trap.
  const auto select_on_minus_one = [&](ValueId otherwise) {
    push(otherwise);
    push(instruction.inputs[1]);
    apply(Opcode::I32Eq, type, ~Bits{0});
    out_.emit(Opcode::Select);
  };
  out_.constant(type, 0);
  push(instruction.inputs[0]);
  out_.emit_integer(Opcode::I32Sub, type);
  select_on_minus_one(instruction.inputs[0]);
  out_.constant(type, 1);
  select_on_minus_one(instruction.inputs[1]);
  out_.emit_integer(Opcode::I32DivS, type);
}

void ExpressionWriter::shift(const flow::Instruction& instruction, Opcode opcode, unsigned bytes) {
  const TypeId type = instruction.type;
  const Bits count_mask = 8 * byte_width(type) - 1;
  const bool is_left = instruction.op == Op::Shl;
  push(instruction.inputs[0], is_left ? std::min(bytes, byte_width(type)) : 8);
  if (const auto count = constant_of(instruction.inputs[1])) {
    out_.constant(type, *count & count_mask);
  } else {
    push(instruction.inputs[1], 1);
    if (is_narrow(type)) apply(Opcode::I32And, type, count_mask);
  }
  out_.emit_integer(opcode, type);
  if (is_left) extend(type, bytes);
}

// Wasm rotates only 32 or 64 bits. Copies of a narrower value side by side rotate as it does.
void ExpressionWriter::rotate(const flow::Instruction& instruction, Opcode opcode, unsigned bytes) {
  const TypeId type = instruction.type;
  push(instruction.inputs[0], byte_width(type));
  if (is_narrow(type)) {
    const Bits mask = largest_value(unsigned_type(type));
    apply(Opcode::I32And, kU32, mask);
    apply(Opcode::I32Mul, kU32, UINT32_MAX / mask);
  }
  push(instruction.inputs[1], 1);
  out_.emit_integer(opcode, type);
  extend(type, bytes);
}

void ExpressionWriter::count_bits(const flow::Instruction& instruction, Opcode opcode) {
  const TypeId type = instruction.type;
  const unsigned width = 8 * byte_width(type);
  push(instruction.inputs[0], byte_width(type));
  if (is_narrow(type) && instruction.op == Op::Ctz) {
    apply(Opcode::I32Or, type, Bits{1} << width);
  } else if (is_narrow(type)) {
    apply(Opcode::I32And, type, (Bits{1} << width) - 1);
  }
  out_.emit_integer(opcode, type);
  if (is_narrow(type) && instruction.op == Op::Clz) apply(Opcode::I32Sub, type, 32 - width);
}

void ExpressionWriter::choose_extreme(const flow::Instruction& instruction, unsigned bytes) {
  const TypeId type = instruction.type;
  if (instruction.op != Op::Abs) {
    push_operands(instruction);
    compute_scalar(instruction, instruction.op == Op::Min ? Op::Lt : Op::Gt);
    return out_.emit(Opcode::Select);
  }
  push_operands(instruction);
  if (!is_signed(type)) return;
  out_.constant(type, 0);
  push_operands(instruction);
  out_.emit_integer(Opcode::I32Sub, type);
  push_operands(instruction);
  apply(Opcode::I32GeS, type, 0);
  out_.emit(Opcode::Select);
  extend(type, bytes);
}

void ExpressionWriter::cast(ValueId operand, TypeId to, unsigned bytes) {
  const TypeId from = type_of(operand);
  if (is_float(from)) {
    push(operand);
    if (from == kF32) out_.emit(Opcode::F64PromoteF32);
    if (to == kF32) out_.emit(Opcode::F32DemoteF64);
    if (!is_float(to)) truncate_float(to);
  } else if (to == kF32) {
    push(operand);
    out_.emit(is_wide(from) ? by_sign(from, Opcode::F32ConvertI64S, Opcode::F32ConvertI64U)
                            : by_sign(from, Opcode::F32ConvertI32S, Opcode::F32ConvertI32U));
  } else if (to == kF64) {
    push(operand);
    out_.emit(is_wide(from) ? by_sign(from, Opcode::F64ConvertI64S, Opcode::F64ConvertI64U)
                            : by_sign(from, Opcode::F64ConvertI32S, Opcode::F64ConvertI32U));
  } else if (is_wide(to)) {
    push(operand);
    out_.emit(by_sign(from, Opcode::I64ExtendI32S, Opcode::I64ExtendI32U));
  } else {
    push(operand, std::min(bytes, byte_width(to)));
    if (is_wide(from)) out_.emit(Opcode::I32WrapI64);
    extend(to, bytes);
  }
}

// A NaN passes through the clamp, and then converts to 0.
void ExpressionWriter::truncate_float(TypeId to) {
  if (is_wide(to)) return out_.emit(by_sign(to, Opcode::I64TruncSatF64S, Opcode::I64TruncSatF64U));
  const auto clamp = [&](Opcode opcode, Bits bound) {
    out_.constant(kF64, std::bit_cast<Bits>(static_cast<double>(static_cast<std::int64_t>(bound))));
    out_.emit(opcode);
  };
  if (is_narrow(to)) {
    clamp(Opcode::F64Max, smallest_value(to));
    clamp(Opcode::F64Min, largest_value(to));
  }
  out_.emit(by_sign(to, Opcode::I32TruncSatF64S, Opcode::I32TruncSatF64U));
}

void ExpressionWriter::reinterpret(const flow::Instruction& instruction) {
  push_operands(instruction);
  if (instruction.type == kF64) return out_.emit(Opcode::F64ReinterpretI64);
  if (instruction.type == kF32) return out_.emit(Opcode::F32ReinterpretI32);
  const TypeId from = type_of(instruction.inputs[0]);
  out_.emit(from == kF64 ? Opcode::I64ReinterpretF64 : Opcode::I32ReinterpretF32);
  if (instruction.op == Op::Reinterpret) return;
  out_.constant(instruction.type, float_bits(from, std::numeric_limits<double>::quiet_NaN()));
  push_operands(instruction);
  push_operands(instruction);
  out_.emit(float_opcode(Op::Eq, from));
  out_.emit(Opcode::Select);
}

}  // namespace stagecraft::wasm
