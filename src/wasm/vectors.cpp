// The part of ExpressionWriter that writes SIMD instructions. A Bool lane is all ones or all zeros.
#include <fmt/core.h>

#include "lift/instructions.h"
#include "wasm/expressions.h"

namespace stagecraft::wasm {
namespace {

std::string shape_of(TypeId lane) {
  return fmt::format("{}{}x{}", is_float(lane) ? 'f' : 'i', 8 * byte_width(lane),
                     flow::kVectorBytes / byte_width(lane));
}

/// Core spells these as Wasm does.
std::string vector_text(Op op, TypeId lane) {
  if (op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Not)
    return fmt::format("v128.{}", spelling(op));
  const bool is_ordered = is_comparison(op) && op != Op::Eq && op != Op::Ne;
  const bool minds_sign =
      is_integer(lane) && (is_ordered || op == Op::Min || op == Op::Max || op == Op::Shr);
  return fmt::format("{}.{}{}", shape_of(lane), spelling(op),
                     !minds_sign       ? ""
                     : is_signed(lane) ? "_s"
                                       : "_u");
}

}  // namespace

void ExpressionWriter::emit_vector(std::string_view text) {
  out_.emit(static_cast<Opcode>(lift::vector_opcode(text)));
}

void ExpressionWriter::push_lanes(flow::ValueId value) {
  push(value, byte_width(type_of(value)));
  if (!function_.values[value].is_vector) emit_vector(shape_of(type_of(value)) + ".splat");
}

void ExpressionWriter::compute_vector(const flow::Instruction& instruction) {
  const auto& [first, second, third] = instruction.inputs;
  if (instruction.kind == flow::Kind::Select) {
    for (const flow::ValueId operand : {second, third, first}) push_lanes(operand);
    return emit_vector("v128.bitselect");
  }
  push_lanes(first);
  if (instruction.op == Op::Cast) return;
  if (instruction.op == Op::Shl || instruction.op == Op::Shr) {
    out_.constant(kU32, *constant_of(second));
  } else if (instruction.count == 2) {
    push_lanes(second);
  }
  emit_vector(vector_text(instruction.op, type_of(first)));
}

}  // namespace stagecraft::wasm
