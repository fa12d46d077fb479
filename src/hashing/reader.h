#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "hashing/digest.h"
#include "hashing/writer.h"

namespace stagecraft {

/// Bytes that no Writer gives. This layer is below Refusal, so decoders translate it.
class MalformedBytes : public std::runtime_error {
 public:
  MalformedBytes(std::size_t offset, const std::string& message)
      : std::runtime_error(message), offset_(offset) {}

  std::size_t offset() const { return offset_; }

 private:
  std::size_t offset_;
};

bool has_domain(ByteSpan bytes, std::string_view domain);

/// The strict inverse of Writer. Every method throws MalformedBytes rather than guess.
class Reader {
 public:
  explicit Reader(ByteSpan bytes) : bytes_(bytes) {}
  Reader(ByteSpan bytes, std::string_view domain);

  std::uint8_t u8() { return raw(1)[0]; }
  std::uint16_t u16() { return static_cast<std::uint16_t>(big_endian(2)); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(big_endian(4)); }
  std::uint64_t u64() { return big_endian(8); }
  bool boolean();
  double f64();
  /// A list's length, which the remaining bytes can hold if each element takes `least_bytes`.
  std::uint32_t count(std::size_t least_bytes = 1) { return checked_count(u32(), least_bytes); }
  ByteSpan blob() { return raw(count()); }
  std::string str();
  Version version() { return {u16(), u16(), u16()}; }

  ByteSpan raw(std::size_t size) {
    if (size > remaining()) fail_short(size);
    offset_ += size;
    return bytes_.subspan(offset_ - size, size);
  }

  /// Skips `expected` if it comes next.
  bool accept(ByteSpan expected);
  std::uint32_t checked_count(std::uint32_t count, std::size_t least_bytes) const;
  void expect_end() const;

  std::size_t offset() const { return offset_; }
  std::size_t remaining() const { return bytes_.size() - offset_; }
  /// Blames the last `width` bytes read.
  [[noreturn]] void fail(const std::string& message, std::size_t width = 1) const;

 private:
  std::uint64_t big_endian(std::size_t width);
  [[noreturn]] void fail_short(std::size_t size) const;

  ByteSpan bytes_;
  std::size_t offset_ = 0;
};

}  // namespace stagecraft
