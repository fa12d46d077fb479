#include "hashing/reader.h"

#include <algorithm>
#include <bit>
#include <boost/locale/utf.hpp>

namespace stagecraft {

bool has_domain(ByteSpan bytes, std::string_view domain) {
  return as_text(bytes).starts_with(domain) && bytes.size() > domain.size() &&
         bytes[domain.size()] == 0;
}

Reader::Reader(ByteSpan bytes, std::string_view domain) : bytes_(bytes) {
  if (!has_domain(bytes, domain)) fail("expected the domain " + std::string(domain), 0);
  offset_ = domain.size() + 1;
}

bool Reader::boolean() {
  const std::uint8_t byte = u8();
  if (byte > 1) fail("a boolean must be 0 or 1, not " + std::to_string(byte));
  return byte == 1;
}

double Reader::f64() {
  const std::uint64_t bits = u64();
  const auto value = std::bit_cast<double>(bits);
  if (canonical_bits(value) != bits) fail("a NaN must be written 7ff8000000000000", 8);
  return value;
}

std::string Reader::str() {
  namespace utf = boost::locale::utf;
  const std::string_view text = as_text(blob());
  for (auto next = text.begin(); next != text.end();) {
    const auto left = static_cast<std::size_t>(text.end() - next);
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, text.end()))) {
      fail("the text is not valid UTF-8", left);
    }
  }
  return std::string(text);
}

bool Reader::accept(ByteSpan expected) {
  const bool found = as_text(bytes_.subspan(offset_)).starts_with(as_text(expected));
  if (found) offset_ += expected.size();
  return found;
}

std::uint32_t Reader::checked_count(std::uint32_t count, std::size_t least_bytes) const {
  if (std::uint64_t{count} * least_bytes > remaining()) {
    fail("a list of " + std::to_string(count) + " entries cannot fit in the " +
             std::to_string(remaining()) + " bytes that remain",
         0);
  }
  return count;
}

void Reader::expect_end() const {
  if (remaining() != 0)
    fail(std::to_string(remaining()) + " bytes follow the end of the record", 0);
}

void Reader::fail(const std::string& message, std::size_t width) const {
  throw MalformedBytes(offset_ - width, message);
}

std::uint64_t Reader::big_endian(std::size_t width) {
  std::uint64_t value = 0;
  for (const std::uint8_t byte : raw(width)) value = value << 8 | byte;
  return value;
}

void Reader::fail_short(std::size_t size) const {
  fail("the input ends early: the next field takes " + std::to_string(size) + " bytes, and " +
           std::to_string(remaining()) + " remain",
       0);
}

}  // namespace stagecraft
