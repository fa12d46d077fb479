// The numbers that the bits of Core's integer types stand for.
#pragma once

#include "core/types.h"
#include "core/value.h"

namespace stagecraft {

/// Holds every value of every integer type, and every sum, difference or quotient of two.
__extension__ using Number = __int128;

constexpr Number number_of(TypeId type, Bits bits) {
  return is_signed(type) ? Number{static_cast<std::int64_t>(bits)} : Number{bits};
}

/// Of an integer type or Bool.
constexpr unsigned bit_width(TypeId type) { return type == kBool ? 1 : 8 * byte_width(type); }

constexpr Bits largest_value(TypeId type) {
  return ~Bits{0} >> (64 - bit_width(type) + (is_signed(type) ? 1 : 0));
}
constexpr Bits smallest_value(TypeId type) { return is_signed(type) ? ~largest_value(type) : 0; }

/// Both ends are included.
struct Bounds {
  Number low = 0;
  Number high = 0;

  bool within(const Bounds& other) const { return low >= other.low && high <= other.high; }
};

constexpr Bounds limits_of(TypeId type) {
  return {number_of(type, smallest_value(type)), number_of(type, largest_value(type))};
}

/// The unsigned integer type that is as wide as a scalar type.
constexpr TypeId unsigned_type(TypeId type) {
  if (is_float(type)) return type == kF64 ? kU64 : kU32;
  return is_signed(type) ? id_at<TypeId>(index_of(type) + index_of(kU8) - index_of(kI8)) : type;
}

}  // namespace stagecraft
