#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/types.h"
#include "hashing/digest.h"

namespace stagecraft {

/// A leaf value in 64 bits. Signed integers are sign-extended, unsigned ones and Bool
/// zero-extended, and a float is its bit pattern, zero-extended too.
using Bits = std::uint64_t;

/// The number that a float of either width stands for.
constexpr double float_of(TypeId type, Bits bits) {
  return type == kF64 ? std::bit_cast<double>(bits)
                      : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
}
/// The nearest float of the type. Every NaN gives the positive, quiet one without a payload.
Bits float_bits(TypeId type, double number);
/// Other types pass through.
inline Bits with_canonical_nan(TypeId type, Bits bits) {
  return is_float(type) ? float_bits(type, float_of(type, bits)) : bits;
}

/// A whole run-time value. Its type belongs to the table of the program that it is used with.
/// Copies share their contents, which for an array is Core's reference semantics.
class Value {
 public:
  Value() = default;
  Value(TypeId type, Bits bits) : type_(type), bits_(bits) {}

  static Value boolean(bool value) { return {kBool, value ? 1U : 0U}; }
  static Value i64(std::int64_t value) { return {kI64, static_cast<Bits>(value)}; }
  static Value f64(double value) { return {kF64, std::bit_cast<Bits>(value)}; }
  /// A tuple (constructor 0) or a sum.
  static Value aggregate(TypeId type, std::uint32_t constructor, std::vector<Value> fields);
  static Value array(const TypeTable& types, TypeId type, std::vector<Value> elements);
  /// An array of scalars from their little-endian bytes.
  static Value packed_array(const TypeTable& types, TypeId type, Bytes bytes);

  TypeId type() const { return type_; }
  Bits bits() const { return bits_; }
  std::int64_t as_i64() const { return static_cast<std::int64_t>(bits_); }
  double as_f64() const { return std::bit_cast<double>(bits_); }
  std::uint32_t constructor() const { return static_cast<std::uint32_t>(bits_); }
  std::span<const Value> fields() const;

  std::size_t length() const;
  Value element(std::size_t index) const;
  void set_element(std::size_t index, const Value& element) const;
  /// The little-endian storage of an array of scalars.
  std::span<std::uint8_t> packed() const;
  /// The same contents under another type, such as a Read view of a Unique array.
  Value viewed_as(TypeId type) const;
  /// An array that shares these elements with the original.
  Value slice(std::size_t first, std::size_t count) const;
  /// Shares no array with the original.
  Value deep_copy() const;

 private:
  struct Contents;

  TypeId type_ = kUnit;
  Bits bits_ = 0;
  std::shared_ptr<Contents> contents_;
};

/// Equal bit for bit, except that any NaN matches any NaN. The ids of aggregate types are not
/// compared, so the values may come from two programs.
bool same_value(const Value& left, const Value& right);

/// `value` under the equivalent type `type` of another table.
Value retype(const Value& value, const TypeTable& types, TypeId type);

}  // namespace stagecraft
