#include "core/ops.h"

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cmath>
#include <stdexcept>
#include <string>

namespace stagecraft {
namespace {

constexpr ScalarResult failure(ErrorTag error) { return {0, error}; }

ScalarResult fit_to(TypeId type, Mode mode, Number value) {
  const Bits wrapped = normalize(type, static_cast<Bits>(value));
  if (mode == Mode::Wrapping || number_of(type, wrapped) == value) return {wrapped};
  if (mode == Mode::Checked) return failure(ErrorTag::Overflow);
  return {value < 0 ? smallest_value(type) : largest_value(type)};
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

Bits rotate_left(TypeId type, Bits value, Bits count) {
  const unsigned width = bit_width(type);
  const Bits own = normalize(unsigned_type(type), value);
  return normalize(type, own << (count % width) | own >> (-count % width));
}

Bits count_bits(Op op, TypeId type, Bits value) {
  const unsigned width = bit_width(type);
  const Bits own = value & (~Bits{0} >> (64 - width));
  if (op == Op::Popcnt) return std::popcount(own);
  if (own == 0) return width;
  return op == Op::Clz ? std::countl_zero(own) - (64 - width) : std::countr_zero(own);
}

Bits reverse_bytes(TypeId type, Bits value) {
  return normalize(type, boost::endian::endian_reverse(value) >> (64 - bit_width(type)));
}

Bits high_product(TypeId type, Number left, Number right) {
  __extension__ using Wrapping = unsigned __int128;
  const Wrapping product = static_cast<Wrapping>(left) * static_cast<Wrapping>(right);
  return normalize(type, static_cast<Bits>(product >> bit_width(type)));
}

double float_minimum(double left, double right) {
  if (std::isnan(left) || std::isnan(right)) return left + right;
  return left < right || (left == right && std::signbit(left)) ? left : right;
}

ScalarResult cast_scalar(Mode mode, TypeId from, TypeId to, Bits bits) {
  if (!is_float(from)) {
    const Number value = number_of(from, bits);
    if (!is_float(to)) return fit_to(to, mode, value);
    // By way of a double it would round twice.
    return {float_bits(to, to == kF32 ? static_cast<float>(value) : static_cast<double>(value))};
  }
  const double number = float_of(from, bits);
  if (is_float(to)) return {float_bits(to, number)};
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

void misrouted(Op op) {
  throw std::logic_error("`" + std::string(spelling(op)) + "` is misrouted");
}

ScalarResult apply_scalar(Op op, Mode mode, TypeId operand, TypeId result, Bits left, Bits right) {
  // Bool and Unit count as integers, for the operations that they have.
  const bool is_real = is_float(operand);
  const auto a = [=] { return number_of(operand, left); };
  const auto b = [=] { return number_of(operand, right); };
  // A double has over twice the digits of an F32, so rounding to it first changes no result.
  const auto x = [=] { return float_of(operand, left); };
  const auto y = [=] { return float_of(operand, right); };
  const auto fit = [=](Number value) { return fit_to(operand, mode, value); };
  const auto real = [=](double value) { return ScalarResult{float_bits(operand, value)}; };
  switch (op) {
    case Op::Add: return is_real ? real(x() + y()) : fit(a() + b());
    case Op::Sub: return is_real ? real(x() - y()) : fit(a() - b());
    case Op::Mul: return is_real ? real(x() * y()) : multiply_integers(operand, mode, left, right);
    case Op::Div:
      if (is_real) return real(x() / y());
      return right == 0 ? failure(ErrorTag::DivisionByZero) : fit(a() / b());
    case Op::Neg: return is_real ? real(-x()) : fit(-a());
    case Op::Abs: return is_real ? real(std::fabs(x())) : fit(std::max(a(), -a()));
    case Op::Min: return is_real ? real(float_minimum(x(), y())) : fit(std::min(a(), b()));
    case Op::Max: return is_real ? real(-float_minimum(-x(), -y())) : fit(std::max(a(), b()));
    case Op::And: return {left & right};
    case Op::Or: return {left | right};
    case Op::Xor: return {left ^ right};
    case Op::Not: return {operand == kBool ? left ^ 1 : normalize(operand, ~left)};
    case Op::Rem: return right == 0 ? failure(ErrorTag::DivisionByZero) : fit(a() % b());
    case Op::Shl:
    case Op::Shr: return shift_integer(op, mode, operand, left, right);
    case Op::Rotl: return {rotate_left(operand, left, right)};
    case Op::Rotr: return {rotate_left(operand, left, -right)};
    case Op::Clz:
    case Op::Ctz:
    case Op::Popcnt: return {count_bits(op, operand, left)};
    case Op::Eq: return {is_real ? x() == y() : left == right};
    case Op::Ne: return {is_real ? x() != y() : left != right};
    case Op::Lt: return {is_real ? x() < y() : a() < b()};
    case Op::Le: return {is_real ? x() <= y() : a() <= b()};
    case Op::Gt: return {is_real ? x() > y() : a() > b()};
    case Op::Ge: return {is_real ? x() >= y() : a() >= b()};
    case Op::Sqrt: return real(std::sqrt(x()));
    case Op::Floor: return real(std::floor(x()));
    case Op::Ceil: return real(std::ceil(x()));
    case Op::Trunc: return real(std::trunc(x()));
    case Op::Nearest: return real(std::nearbyint(x()));
    case Op::Cast: return cast_scalar(mode, operand, result, left);
    case Op::FloatRem: return real(std::fmod(x(), y()));
    case Op::SwapBytes: return {reverse_bytes(operand, left)};
    case Op::MulHigh: return {high_product(operand, a(), b())};
    case Op::Bitcast: return {with_canonical_nan(is_real ? operand : result, left)};
    case Op::Reinterpret: return {left};
    case STAGECRAFT_ANY(NON_SCALAR): break;
  }
  misrouted(op);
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
  bits = with_canonical_nan(type, bits);
  const unsigned width = byte_width(type);
  for (unsigned index = 0; index < width; ++index) {
    bytes[big_endian ? width - 1 - index : index] = static_cast<std::uint8_t>(bits >> (8 * index));
  }
}

}  // namespace stagecraft
