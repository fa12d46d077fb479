#include "hashing/digest.h"

#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <xxhash.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <iterator>
#include <stdexcept>

#include "hashing/stream.h"

namespace stagecraft {

namespace {

void require_hashed(int status) {
  if (status != 1) throw std::runtime_error("OpenSSL could not compute a SHA-256");
}

}  // namespace

// Unlike SHA256() and EVP, these calls read no configuration and load no provider. So the
// environment cannot take the hash away, and a short run does not pay for OpenSSL's start-up.
Sha256Stream::Sha256Stream() : context_(std::make_shared<SHA256_CTX>()) {
  require_hashed(SHA256_Init(context_.get()));
}

void Sha256Stream::update(ByteSpan bytes) {
  require_hashed(SHA256_Update(context_.get(), bytes.data(), bytes.size()));
}

Digest Sha256Stream::finish() {
  Digest digest{};
  require_hashed(SHA256_Final(digest.data(), context_.get()));
  return digest;
}

Digest sha256(ByteSpan bytes) {
  Sha256Stream stream;
  stream.update(bytes);
  return stream.finish();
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
