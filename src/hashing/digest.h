#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stagecraft {

using Bytes = std::vector<std::uint8_t>;
using ByteSpan = std::span<const std::uint8_t>;

/// A SHA-256 value. Every identity that leaves the process is one.
using Digest = std::array<std::uint8_t, 32>;

Digest sha256(ByteSpan bytes);

/// For in-memory tables only; never stored or printed.
std::uint64_t table_hash(ByteSpan bytes);

std::string to_hex(ByteSpan bytes);
std::optional<Bytes> bytes_from_hex(std::string_view hex);
std::optional<Digest> digest_from_hex(std::string_view hex);

inline ByteSpan as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace stagecraft
