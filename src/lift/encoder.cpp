#include "lift/encoder.h"

namespace stagecraft::lift {

Encoder& Encoder::raw(ByteSpan more) {
  bytes.insert(bytes.end(), more.begin(), more.end());
  return *this;
}

Encoder& Encoder::number(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) byte(value | 0x80);
  return byte(value);
}

Encoder& Encoder::signed_number(std::int64_t value) {
  for (; value < -0x40 || value >= 0x40; value >>= 7) byte(value | 0x80);
  return byte(value & 0x7f);
}

Encoder& Encoder::little_endian(Bits value, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) byte(value >> (8 * i));
  return *this;
}

Encoder& Encoder::op(Opcode opcode) {
  const auto code = static_cast<unsigned>(opcode);
  return code > 0xff ? byte(code >> 8).number(code & 0xff) : byte(code);
}

Encoder& Encoder::constant(const Initializer& value) {
  using enum Initializer::Kind;
  if (value.kind == Global) return op(Opcode::GlobalGet, value.bits);
  if (value.kind == Function) return op(Opcode::RefFunc, value.bits);
  switch (value.type) {
    case ValueType::I32:
      return op(Opcode::I32Const).signed_number(static_cast<std::int32_t>(value.bits));
    case ValueType::I64:
      return op(Opcode::I64Const).signed_number(static_cast<std::int64_t>(value.bits));
    case ValueType::F32: return op(Opcode::F32Const).little_endian(value.bits, 4);
    case ValueType::F64: return op(Opcode::F64Const).little_endian(value.bits, 8);
    case ValueType::V128:
      return op(Opcode::V128Const).little_endian(value.bits, 8).little_endian(value.high_bits, 8);
    default: return op(Opcode::RefNull).byte(value.type);
  }
}

Encoder& Encoder::locals(std::span<const ValueType> types) {
  Encoder groups;
  std::size_t count = 0;
  for (std::size_t start = 0, stop = 0; start < types.size(); start = stop, ++count) {
    while (stop < types.size() && types[stop] == types[start]) ++stop;
    groups.number(stop - start).byte(types[start]);
  }
  return number(count).raw(groups.bytes);
}

}  // namespace stagecraft::lift
