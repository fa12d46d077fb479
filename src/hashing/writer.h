#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <utility>

#include "hashing/digest.h"

namespace stagecraft {

struct Version {
  std::uint16_t major = 0;
  std::uint16_t minor = 0;
  std::uint16_t patch = 0;

  bool operator==(const Version&) const = default;
};

inline constexpr std::uint64_t kCanonicalNan = 0x7ff8000000000000;

/// The bits of `value`, with every NaN mapped to one pattern.
inline std::uint64_t canonical_bits(double value) {
  return std::isnan(value) ? kCanonicalNan : std::bit_cast<std::uint64_t>(value);
}

/// Builds canonical bytes: big-endian, unpadded, and led by a domain so that two kinds of record
/// never share a hash.
class Writer {
 public:
  Writer() = default;
  explicit Writer(std::string_view domain) { raw(as_bytes(domain)).u8(0); }

  Writer& u8(std::uint8_t value) { return big_endian(value, 1); }
  Writer& u16(std::uint16_t value) { return big_endian(value, 2); }
  Writer& u32(std::uint32_t value) { return big_endian(value, 4); }
  Writer& u64(std::uint64_t value) { return big_endian(value, 8); }
  Writer& boolean(bool value) { return u8(value ? 1 : 0); }
  Writer& f64(double value) { return u64(canonical_bits(value)); }
  Writer& count(std::size_t size) { return u32(static_cast<std::uint32_t>(size)); }
  Writer& blob(ByteSpan bytes) { return count(bytes.size()).raw(bytes); }
  Writer& str(std::string_view text) { return blob(as_bytes(text)); }
  Writer& version(Version value) { return u16(value.major).u16(value.minor).u16(value.patch); }
  Writer& hash(const Digest& digest) { return raw(digest); }

  Writer& raw(ByteSpan bytes) {
    for (const std::uint8_t byte : bytes) bytes_.push_back(byte);
    return *this;
  }

  const Bytes& bytes() const { return bytes_; }
  Bytes take() { return std::move(bytes_); }
  Digest digest() const { return sha256(bytes_); }

 private:
  Writer& big_endian(std::uint64_t value, int width) {
    for (int shift = 8 * (width - 1); shift >= 0; shift -= 8) {
      bytes_.push_back(static_cast<std::uint8_t>(value >> shift));
    }
    return *this;
  }

  Bytes bytes_;
};

}  // namespace stagecraft
