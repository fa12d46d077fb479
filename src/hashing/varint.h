// LEB128 numbers, for the formats in which most numbers are small.
#pragma once

#include <cstdint>

#include "hashing/reader.h"
#include "hashing/writer.h"

namespace stagecraft {

inline void write_varint(Writer& writer, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) writer.u8(static_cast<std::uint8_t>(value | 0x80));
  writer.u8(static_cast<std::uint8_t>(value));
}

/// Accepts only the shortest form.
inline std::uint64_t read_varint(Reader& reader) {
  std::uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const std::uint8_t byte = reader.u8();
    if (shift == 63 && byte > 1) reader.fail("a number exceeds 64 bits");
    if (shift > 0 && byte == 0) reader.fail("a number is not in its shortest form");
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
}

inline std::uint32_t read_varint32(Reader& reader) {
  const std::uint64_t value = read_varint(reader);
  if (value > UINT32_MAX) reader.fail("a number exceeds 32 bits");
  return static_cast<std::uint32_t>(value);
}

inline std::uint32_t read_varint_count(Reader& reader, std::size_t least_bytes = 1) {
  return reader.checked_count(read_varint32(reader), least_bytes);
}

/// Maps 0, -1, 1, -2 ... to 0, 1, 2, 3 ..., so that small negative numbers stay short.
constexpr std::uint64_t zigzag(std::uint64_t bits) { return (bits << 1) ^ (0 - (bits >> 63)); }
constexpr std::uint64_t unzigzag(std::uint64_t code) { return (code >> 1) ^ (0 - (code & 1)); }

}  // namespace stagecraft
