#include "hashing/digest.h"

#include <openssl/sha.h>
#include <xxhash.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <iterator>

namespace stagecraft {

Digest sha256(ByteSpan bytes) {
  Digest digest{};
  SHA256(bytes.data(), bytes.size(), digest.data());
  return digest;
}

std::uint64_t table_hash(ByteSpan bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string to_hex(ByteSpan bytes) {
  std::string hex;
  boost::algorithm::hex_lower(bytes.begin(), bytes.end(), std::back_inserter(hex));
  return hex;
}

std::optional<Bytes> bytes_from_hex(std::string_view hex) {
  Bytes bytes;
  try {
    boost::algorithm::unhex(hex.begin(), hex.end(), std::back_inserter(bytes));
  } catch (const boost::algorithm::hex_decode_error&) {
    return std::nullopt;
  }
  return bytes;
}

std::optional<Digest> digest_from_hex(std::string_view hex) {
  const std::optional<Bytes> bytes = bytes_from_hex(hex);
  Digest digest{};
  if (!bytes || bytes->size() != digest.size()) return std::nullopt;
  std::ranges::copy(*bytes, digest.begin());
  return digest;
}

}  // namespace stagecraft
