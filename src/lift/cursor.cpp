#include "lift/cursor.h"

#include <fmt/core.h>

#include <boost/locale/utf.hpp>

namespace stagecraft::lift {

ByteSpan Cursor::raw(std::size_t size) {
  if (size > bytes_.size() - position_) {
    throw ModuleFault("MalformedModule", offset(),
                      fmt::format("unexpected end: {} more bytes are needed, and {} are left", size,
                                  bytes_.size() - position_));
  }
  position_ += size;
  return bytes_.subspan(position_ - size, size);
}

Bits Cursor::little_endian(std::size_t size) {
  Bits bits = 0;
  for (unsigned shift = 0; const std::uint8_t part : raw(size)) {
    bits |= Bits{part} << shift;
    shift += 8;
  }
  return bits;
}

Bits Cursor::number(unsigned width, bool is_signed) {
  Bits bits = 0;
  for (unsigned shift = 0;; shift += 7) {
    const unsigned part = byte();
    if (shift + 7 >= width) {
      if (part >= 0x80) malformed("a number has too many bytes");
      const unsigned used = width - shift - (is_signed ? 1 : 0);
      const unsigned spare = part >> used;
      if (spare != 0 && !(is_signed && spare == 0x7fU >> used)) {
        malformed(fmt::format("a number does not fit in {} bits", width));
      }
    }
    bits |= Bits{part & 0x7f} << shift;
    if (part >= 0x80) continue;
    const bool extends = is_signed && (part & 0x40) != 0 && shift + 7 < 64;
    return extends ? bits | ~Bits{0} << (shift + 7) : bits;
  }
}

std::uint32_t Cursor::count() {
  const std::uint32_t length = u32();
  if (length > rest().size()) {
    malformed(fmt::format("a length of {} is more than the {} bytes that are left", length,
                          rest().size()));
  }
  return length;
}

Cursor Cursor::sized() {
  const std::uint32_t size = count();
  const std::uint32_t start = offset();
  return Cursor(raw(size), start);
}

std::string Cursor::name() {
  const std::string_view text = as_text(raw(count()));
  if (!is_utf8(text)) malformed("a name is not UTF-8");
  return std::string(text);
}

ValueType Cursor::value_type() {
  const std::uint8_t code = byte();
  if ((code >= 0x7b && code <= 0x7f) || code == 0x70 || code == 0x6f || code == 0x69) {
    return static_cast<ValueType>(code);
  }
  if (code == 0x63 || code == 0x64) unsupported("typed function references or GC");
  if (code >= 0x6a && code <= 0x74) unsupported("GC");
  malformed(fmt::format("{:#04x} is not a value type", code));
}

ValueType Cursor::reference_type() {
  const ValueType type = value_type();
  if (!is_reference(type)) malformed(fmt::format("{} is not a reference type", type_name(type)));
  return type;
}

void Cursor::malformed(const std::string& message) const {
  throw ModuleFault("MalformedModule", last_offset(), message);
}

void Cursor::invalid(const std::string& message) const {
  throw ModuleFault("InvalidModule", last_offset(), message);
}

void Cursor::unsupported(std::string_view feature) const {
  throw ModuleFault("UnsupportedFeature", last_offset(),
                    fmt::format("the module uses {}", feature));
}

void Cursor::limit(std::size_t found, std::size_t most, std::string_view what) const {
  if (found <= most) return;
  throw ModuleFault("ModuleTooLarge", last_offset(),
                    fmt::format("there are {} {}, and the limit is {}", found, what, most));
}

bool is_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (const char* next = text.begin(); next != text.end();) {
    const utf::code_point point = utf::utf_traits<char>::decode(next, text.end());
    if (point == utf::illegal || point == utf::incomplete) return false;
  }
  return true;
}

}  // namespace stagecraft::lift
