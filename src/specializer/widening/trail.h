#pragma once

#include <compare>
#include <cstdint>

#include "core/ids.h"

namespace stagecraft::widening {

/// Equal exactly when what they stand for is. See keys.h.
enum class Key : std::uint32_t {};

/// Names a sequence of steps, such as the calls that led to a place, by a 128-bit fingerprint.
/// Steps are positions and keys, which are small numbers that a guest cannot choose.
struct Trail {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  Trail then(const Trail& step) const;
  Trail then(std::uint64_t position) const { return then(Trail{position}); }
  Trail then(Key key) const { return then(Trail{index_of(key), 1}); }
  auto operator<=>(const Trail&) const = default;
};

}  // namespace stagecraft::widening
