// Writes the primitive forms of the binary format.
#pragma once

#include "lift/instructions.h"
#include "lift/module.h"

namespace stagecraft::lift {

class Encoder {
 public:
  Encoder& byte(auto value) {
    bytes.push_back(static_cast<std::uint8_t>(value));
    return *this;
  }
  Encoder& raw(ByteSpan more);
  Encoder& number(std::uint64_t value);
  Encoder& signed_number(std::int64_t value);
  Encoder& little_endian(Bits value, std::size_t size);
  Encoder& sized(ByteSpan more) { return number(more.size()).raw(more); }
  Encoder& name(std::string_view text) { return sized(as_bytes(text)); }
  Encoder& op(Opcode opcode);
  Encoder& op(Opcode opcode, std::uint64_t index) { return op(opcode).number(index); }
  /// The instruction that gives the value.
  Encoder& constant(const Initializer& value);
  Encoder& i32(std::uint32_t value) { return constant({.bits = value}); }
  /// The declarations at the start of a function's body.
  Encoder& locals(std::span<const ValueType> types);

  Bytes bytes;
};

}  // namespace stagecraft::lift
