#pragma once

#include <cstdint>

#include "core/types.h"
#include "hashing/writer.h"

namespace stagecraft::codec {

/// Encodings spell shared parts out, so a small input can ask for a huge one.
inline constexpr std::size_t kMaxEncodedBytes = std::size_t{1} << 28;
inline constexpr std::size_t kMaxSpelledTypeBytes = std::size_t{1} << 24;
inline constexpr std::uint64_t kMaxEncodedValueParts = std::uint64_t{1} << 24;

/// Refuses unless `more` bytes keep the encoding within kMaxEncodedBytes.
void check_room(const Writer& writer, std::size_t more);

[[noreturn]] void refuse_value_type(const TypeTable& types, TypeId expected, std::size_t offset);

}  // namespace stagecraft::codec
