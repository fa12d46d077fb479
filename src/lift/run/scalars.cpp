#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "lift/run/numerics.h"

namespace stagecraft::lift {
namespace {

using ScalarTable = std::map<std::string, ScalarOperation, std::less<>>;

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T>
T from_bits(Bits bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(static_cast<BitsOf<T>>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
Bits to_bits(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<BitsOf<T>>(value);
  } else {
    return static_cast<std::make_unsigned_t<T>>(value);
  }
}

// A row gives its result from the operands `a` and `b`.
#define STAGECRAFT_SCALAR(name, In, Out, result)           \
  table[type + "." + (name)] = [](Bits left, Bits right) { \
    [[maybe_unused]] const auto a = from_bits<In>(left);   \
    [[maybe_unused]] const auto b = from_bits<In>(right);  \
    return to_bits(static_cast<Out>(result));              \
  }

template <class T>
T divisor(T value) {
  if (value == 0) throw Trap("integer divide by zero");
  return value;
}

template <class T>
T saturate(std::int64_t value) {
  using Range = std::numeric_limits<T>;
  return static_cast<T>(std::clamp<std::int64_t>(value, Range::min(), Range::max()));
}

template <class T>
void add_comparisons(ScalarTable& table, const std::string& type, const std::string& sign) {
  STAGECRAFT_SCALAR("eq", T, int, a == b);
  STAGECRAFT_SCALAR("ne", T, int, a != b);
  STAGECRAFT_SCALAR("lt" + sign, T, int, a < b);
  STAGECRAFT_SCALAR("gt" + sign, T, int, a > b);
  STAGECRAFT_SCALAR("le" + sign, T, int, a <= b);
  STAGECRAFT_SCALAR("ge" + sign, T, int, a >= b);
}

template <class T>
void add_by_sign(ScalarTable& table, const std::string& type, const std::string& sign) {
  add_comparisons<T>(table, type, sign);
  STAGECRAFT_SCALAR("shr" + sign, T, T, a >> (b & (8 * sizeof(T) - 1)));
  STAGECRAFT_SCALAR("min" + sign, T, T, std::min(a, b));
  STAGECRAFT_SCALAR("max" + sign, T, T, std::max(a, b));
  if constexpr (sizeof(T) < 4) {
    STAGECRAFT_SCALAR("add_sat" + sign, T, T, saturate<T>(a + b));
    STAGECRAFT_SCALAR("sub_sat" + sign, T, T, saturate<T>(a - b));
  }
}

template <class U>
void add_integer(ScalarTable& table, const std::string& type) {
  using S = std::make_signed_t<U>;
  add_by_sign<U>(table, type, "_u");
  add_by_sign<S>(table, type, "_s");
  STAGECRAFT_SCALAR("eqz", U, int, a == 0);
  STAGECRAFT_SCALAR("add", Bits, U, a + b);
  STAGECRAFT_SCALAR("sub", Bits, U, a - b);
  STAGECRAFT_SCALAR("mul", Bits, U, a * b);
  STAGECRAFT_SCALAR("neg", Bits, U, 0 - a);
  STAGECRAFT_SCALAR("abs", S, U, a < 0 ? 0 - to_bits(a) : to_bits(a));
  STAGECRAFT_SCALAR("and", Bits, U, a & b);
  STAGECRAFT_SCALAR("or", Bits, U, a | b);
  STAGECRAFT_SCALAR("xor", Bits, U, a ^ b);
  STAGECRAFT_SCALAR("shl", Bits, U, a << (b % (8 * sizeof(U))));
  STAGECRAFT_SCALAR("popcnt", U, U, std::popcount(a));
  STAGECRAFT_SCALAR("extend8_s", std::int8_t, S, a);
  if constexpr (sizeof(U) < 4) {
    STAGECRAFT_SCALAR("avgr_u", U, U, (a + b + 1) / 2);
  } else {
    STAGECRAFT_SCALAR("clz", U, U, std::countl_zero(a));
    STAGECRAFT_SCALAR("ctz", U, U, std::countr_zero(a));
    STAGECRAFT_SCALAR("rotl", U, U, std::rotl(a, static_cast<int>(b % 64)));
    STAGECRAFT_SCALAR("rotr", U, U, std::rotr(a, static_cast<int>(b % 64)));
    STAGECRAFT_SCALAR("div_u", U, U, a / divisor(b));
    STAGECRAFT_SCALAR("rem_u", U, U, a % divisor(b));
    STAGECRAFT_SCALAR("rem_s", S, S, b == -1 ? 0 : a % divisor(b));
    STAGECRAFT_SCALAR("div_s", S, S,
                      a == std::numeric_limits<S>::min() && b == -1 ? throw Trap("integer overflow")
                                                                    : a / divisor(b));
    STAGECRAFT_SCALAR("extend16_s", std::int16_t, S, a);
    STAGECRAFT_SCALAR("extend32_s", std::int32_t, S, a);
  }
}

/// Arithmetic on a NaN gives a quiet one, where the C library may give it back as it is.
template <class F>
F unless_nan(F a, F b, F result) {
  return std::isunordered(a, b) ? a + b : result;
}

template <class I, class F>
I truncated(F value, bool saturates) {
  using Range = std::numeric_limits<I>;
  const F whole = std::trunc(value);
  if (whole >= static_cast<F>(Range::min()) && whole < std::ldexp(F{1}, Range::digits)) {
    return static_cast<I>(whole);
  }
  if (!saturates) {
    throw Trap(std::isnan(value) ? "invalid conversion to integer" : "integer overflow");
  }
  return std::isnan(value) ? 0 : value < 0 ? Range::min() : Range::max();
}

template <class I, class F>
void add_conversions(ScalarTable& table, const std::string& integer, const std::string& real) {
  const std::string sign = std::is_signed_v<I> ? "_s" : "_u";
  std::string type = integer;
  STAGECRAFT_SCALAR("trunc_" + real + sign, F, I, truncated<I>(a, false));
  STAGECRAFT_SCALAR("trunc_sat_" + real + sign, F, I, truncated<I>(a, true));
  STAGECRAFT_SCALAR("reinterpret_" + real, Bits, Bits, a);
  type = real;
  STAGECRAFT_SCALAR("convert_" + integer + sign, I, F, a);
  STAGECRAFT_SCALAR("reinterpret_" + integer, Bits, Bits, a);
}

template <class F>
void add_float(ScalarTable& table, const std::string& type) {
  add_comparisons<F>(table, type, "");
  add_conversions<std::int32_t, F>(table, "i32", type);
  add_conversions<std::uint32_t, F>(table, "i32", type);
  add_conversions<std::int64_t, F>(table, "i64", type);
  add_conversions<std::uint64_t, F>(table, "i64", type);
  STAGECRAFT_SCALAR("add", F, F, a + b);
  STAGECRAFT_SCALAR("sub", F, F, a - b);
  STAGECRAFT_SCALAR("mul", F, F, a * b);
  STAGECRAFT_SCALAR("div", F, F, a / b);
  STAGECRAFT_SCALAR("abs", F, F, std::fabs(a));
  STAGECRAFT_SCALAR("neg", F, F, -a);
  STAGECRAFT_SCALAR("copysign", F, F, std::copysign(a, b));
  STAGECRAFT_SCALAR("sqrt", F, F, std::sqrt(a));
  STAGECRAFT_SCALAR("ceil", F, F, unless_nan(a, a, std::ceil(a)));
  STAGECRAFT_SCALAR("floor", F, F, unless_nan(a, a, std::floor(a)));
  STAGECRAFT_SCALAR("trunc", F, F, unless_nan(a, a, std::trunc(a)));
  STAGECRAFT_SCALAR("nearest", F, F, unless_nan(a, a, std::nearbyint(a)));
  STAGECRAFT_SCALAR("min", F, F, unless_nan(a, b, a < b || (a == b && std::signbit(a)) ? a : b));
  STAGECRAFT_SCALAR("max", F, F, unless_nan(a, b, a > b || (a == b && std::signbit(b)) ? a : b));
  STAGECRAFT_SCALAR("pmin", F, F, b < a ? b : a);
  STAGECRAFT_SCALAR("pmax", F, F, a < b ? b : a);
}

ScalarTable make_scalar_table() {
  ScalarTable table;
  add_integer<std::uint8_t>(table, "i8");
  add_integer<std::uint16_t>(table, "i16");
  add_integer<std::uint32_t>(table, "i32");
  add_integer<std::uint64_t>(table, "i64");
  add_float<float>(table, "f32");
  add_float<double>(table, "f64");
  std::string type = "i8";
  STAGECRAFT_SCALAR("narrow_i16_s", std::int16_t, std::int8_t, saturate<std::int8_t>(a));
  STAGECRAFT_SCALAR("narrow_i16_u", std::int16_t, std::uint8_t, saturate<std::uint8_t>(a));
  type = "i16";
  STAGECRAFT_SCALAR("narrow_i32_s", std::int32_t, std::int16_t, saturate<std::int16_t>(a));
  STAGECRAFT_SCALAR("narrow_i32_u", std::int32_t, std::uint16_t, saturate<std::uint16_t>(a));
  STAGECRAFT_SCALAR("q15mulr_sat_s", std::int16_t, std::int16_t,
                    saturate<std::int16_t>((a * b + 0x4000) >> 15));
  type = "i32";
  STAGECRAFT_SCALAR("wrap_i64", Bits, std::uint32_t, a);
  type = "i64";
  STAGECRAFT_SCALAR("extend_i32_s", std::int32_t, std::int64_t, a);
  STAGECRAFT_SCALAR("extend_i32_u", Bits, Bits, a);
  type = "f32";
  STAGECRAFT_SCALAR("demote_f64", double, float, a);
  type = "f64";
  STAGECRAFT_SCALAR("promote_f32", float, double, a);
  return table;
}

#undef STAGECRAFT_SCALAR

}  // namespace

ScalarOperation scalar_operation(std::string_view text) {
  static const ScalarTable table = make_scalar_table();
  const auto found = table.find(text);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace stagecraft::lift
