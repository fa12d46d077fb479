#include "core/ops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cmath>

#include "hashing/writer.h"

namespace stagecraft {
namespace {

constexpr ScalarResult failure(ErrorTag error) { return {0, error}; }

ScalarResult fit_to(TypeId type, Mode mode, Number value) {
  if (mode == Mode::Wrapping) return {normalize(type, static_cast<Bits>(value))};
  const Number clamped = std::clamp(value, limits_of(type).low, limits_of(type).high);
  if (mode == Mode::Checked && clamped != value) return failure(ErrorTag::Overflow);
  return {static_cast<Bits>(clamped)};
}

ScalarResult multiply_integers(TypeId type, Mode mode, Bits left, Bits right) {
  if (mode == Mode::Wrapping) return {normalize(type, left * right)};
  Number product = 0;
  // Only two huge U64 values overflow 128 signed bits, and then the product is too large anyway.
  if (__builtin_mul_overflow(number_of(type, left), number_of(type, right), &product)) {
    product = limits_of(type).high + 1;
  }
  return fit_to(type, mode, product);
}

ScalarResult shift_integer(Op op, Mode mode, TypeId type, Bits value, Bits count) {
  const unsigned width = bit_width(type);
  if (mode == Mode::Wrapping) count %= width;
  if (mode == Mode::Checked && count >= width) return failure(ErrorTag::Overflow);
  count = std::min<Bits>(count, width);
  if (op == Op::Shl) return {count == width ? 0 : normalize(type, value << count)};
  return {static_cast<Bits>(number_of(type, value) >> count)};
}

Bits count_bits(Op op, TypeId type, Bits value) {
  const unsigned width = bit_width(type);
  const Bits own = value & (~Bits{0} >> (64 - width));
  if (op == Op::Popcnt) return std::popcount(own);
  if (own == 0) return width;
  return op == Op::Clz ? std::countl_zero(own) - (64 - width) : std::countr_zero(own);
}

template <class Number>
Bits compare_numbers(Op op, Number left, Number right) {
  switch (op) {
    case Op::Eq: return left == right;
    case Op::Ne: return left != right;
    case Op::Lt: return left < right;
    case Op::Le: return left <= right;
    case Op::Gt: return left > right;
    default: return left >= right;
  }
}

/// Also serves Bool and Unit, for the operations that they have.
ScalarResult apply_to_integers(Op op, Mode mode, TypeId type, Bits left, Bits right) {
  const Number a = number_of(type, left);
  const Number b = number_of(type, right);
  switch (op) {
    case Op::Add: return fit_to(type, mode, a + b);
    case Op::Sub: return fit_to(type, mode, a - b);
    case Op::Mul: return multiply_integers(type, mode, left, right);
    case Op::Div: return b == 0 ? failure(ErrorTag::DivisionByZero) : fit_to(type, mode, a / b);
    case Op::Rem: return b == 0 ? failure(ErrorTag::DivisionByZero) : fit_to(type, mode, a % b);
    case Op::Neg: return fit_to(type, mode, -a);
    case Op::Abs: return fit_to(type, mode, a < 0 ? -a : a);
    case Op::Min: return {a < b ? left : right};
    case Op::Max: return {a < b ? right : left};
    case Op::And: return {left & right};
    case Op::Or: return {left | right};
    case Op::Xor: return {left ^ right};
    case Op::Not: return {type == kBool ? left ^ 1 : normalize(type, ~left)};
    case Op::Shl:
    case Op::Shr: return shift_integer(op, mode, type, left, right);
    case Op::Clz:
    case Op::Ctz:
    case Op::Popcnt: return {count_bits(op, type, left)};
    default: return {compare_numbers(op, a, b)};
  }
}

double float_minimum(double left, double right) {
  if (std::isnan(left) || std::isnan(right)) return left + right;
  return left < right || (left == right && std::signbit(left)) ? left : right;
}

double apply_to_floats(Op op, double left, double right) {
  switch (op) {
    case Op::Add: return left + right;
    case Op::Sub: return left - right;
    case Op::Mul: return left * right;
    case Op::Div: return left / right;
    case Op::Neg: return -left;
    case Op::Abs: return std::fabs(left);
    case Op::Min: return float_minimum(left, right);
    case Op::Max: return -float_minimum(-left, -right);
    case Op::Sqrt: return std::sqrt(left);
    case Op::Floor: return std::floor(left);
    case Op::Ceil: return std::ceil(left);
    case Op::Trunc: return std::trunc(left);
    default: return std::nearbyint(left);
  }
}

ScalarResult cast_scalar(Mode mode, TypeId from, TypeId to, Bits bits) {
  if (from != kF64) {
    const Number value = number_of(from, bits);
    return to == kF64 ? ScalarResult{canonical_bits(static_cast<double>(value))}
                      : fit_to(to, mode, value);
  }
  const auto number = std::bit_cast<double>(bits);
  if (to == kF64) return {canonical_bits(number)};
  if (std::isnan(number))
    return mode == Mode::Checked ? failure(ErrorTag::Overflow) : ScalarResult{};
  // Converting a float outside the target's range is undefined in C++, so bring it near first.
  const auto truncated = static_cast<Number>(std::clamp(number, -0x1p65, 0x1p65));
  return fit_to(to, mode == Mode::Checked ? mode : Mode::Saturating, truncated);
}

template <std::size_t Width>
Bits load_bytes(const std::uint8_t* bytes, bool big_endian) {
  using boost::endian::endian_load;
  using boost::endian::order;
  return big_endian ? endian_load<Bits, Width, order::big>(bytes)
                    : endian_load<Bits, Width, order::little>(bytes);
}

}  // namespace

std::string_view spelling(Op op) {
  static constexpr std::array kSpellings{
#define STAGECRAFT_OP(name, text) text,
#include "core/ops.def"
#undef STAGECRAFT_OP
  };
  return kSpellings[static_cast<std::size_t>(op)];
}

ScalarResult apply_scalar(Op op, Mode mode, TypeId operand, TypeId result, Bits left, Bits right) {
  if (op == Op::Cast) return cast_scalar(mode, operand, result, left);
  const auto a = std::bit_cast<double>(left);
  if (op == Op::Bitcast) return {canonical_bits(a)};
  if (operand != kF64) return apply_to_integers(op, mode, operand, left, right);
  const auto b = std::bit_cast<double>(right);
  if (is_comparison(op)) return {compare_numbers(op, a, b)};
  return {canonical_bits(apply_to_floats(op, a, b))};
}

Bits load_scalar(TypeId type, const std::uint8_t* bytes, bool big_endian) {
  switch (byte_width(type)) {
    case 0: return 0;
    case 1: return normalize(type, *bytes);
    case 2: return normalize(type, load_bytes<2>(bytes, big_endian));
    case 4: return normalize(type, load_bytes<4>(bytes, big_endian));
    default: return load_bytes<8>(bytes, big_endian);
  }
}

void store_scalar(TypeId type, Bits bits, std::uint8_t* bytes, bool big_endian) {
  if (type == kF64) bits = canonical_bits(std::bit_cast<double>(bits));
  const unsigned width = byte_width(type);
  for (unsigned index = 0; index < width; ++index) {
    bytes[big_endian ? width - 1 - index : index] = static_cast<std::uint8_t>(bits >> (8 * index));
  }
}

}  // namespace stagecraft
