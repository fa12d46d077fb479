// Reads the primitive forms of the binary format.
#pragma once

#include <string>

#include "lift/module.h"

namespace stagecraft::lift {

/// A refusal at a file offset. read_module turns it into a Refusal.
struct ModuleFault : std::runtime_error {
  ModuleFault(const char* fault_code, std::size_t fault_offset, const std::string& message)
      : std::runtime_error(message), code(fault_code), offset(fault_offset) {}

  const char* code;
  std::size_t offset;
};

class Cursor {
 public:
  /// `base` is the file offset of `bytes`.
  explicit Cursor(ByteSpan bytes, std::size_t base = 0) : bytes_(bytes), base_(base) {}

  bool at_end() const { return position_ == bytes_.size(); }
  std::uint32_t offset() const { return static_cast<std::uint32_t>(base_ + position_); }
  ByteSpan rest() const { return bytes_.subspan(position_); }
  /// What has been read from that file offset on.
  ByteSpan since(std::size_t start) const { return bytes_.first(position_).subspan(start - base_); }

  ByteSpan raw(std::size_t size);
  std::uint8_t byte() { return raw(1)[0]; }
  Bits little_endian(std::size_t size);
  Bits unsigned_number(unsigned width) { return number(width, false); }
  /// Sign-extended.
  Bits signed_number(unsigned width) { return number(width, true); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(unsigned_number(32)); }
  /// The length of a list, which the remaining bytes can hold.
  std::uint32_t count();
  /// A size and that many bytes.
  Cursor sized();
  std::string name();
  ValueType value_type();
  ValueType reference_type();

  /// These blame the last byte read.
  [[noreturn]] void malformed(const std::string& message) const;
  [[noreturn]] void invalid(const std::string& message) const;
  [[noreturn]] void unsupported(std::string_view feature) const;
  void limit(std::size_t found, std::size_t most, std::string_view what) const;

 private:
  Bits number(unsigned width, bool is_signed);
  std::size_t last_offset() const { return offset() - (position_ > 0 ? 1 : 0); }

  ByteSpan bytes_;
  std::size_t base_;
  std::size_t position_ = 0;
};

bool is_utf8(std::string_view text);

}  // namespace stagecraft::lift
