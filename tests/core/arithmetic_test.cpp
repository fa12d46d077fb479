#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "core/ops.h"
#include "hashing/writer.h"

namespace stagecraft {
namespace {

using Expected = std::pair<Bits, std::optional<ErrorTag>>;

constexpr Expected kOverflows{0, ErrorTag::Overflow};
constexpr Expected kDividesByZero{0, ErrorTag::DivisionByZero};
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Expected gives(std::int64_t value) { return {static_cast<Bits>(value), std::nullopt}; }
Expected gives_float(double value) { return {canonical_bits(value), std::nullopt}; }

Expected computed(Op op, Mode mode, TypeId on, TypeId to, Bits left, Bits right = 0) {
  const ScalarResult result = apply_scalar(op, mode, on, to, left, right);
  return {result.bits, result.error};
}

/// The result that `exact` must give in a type of 8 bits.
template <class Byte>
Expected in_a_byte(int exact, Mode mode) {
  if (mode == Mode::Wrapping || exact == static_cast<Byte>(exact))
    return gives(static_cast<Byte>(exact));
  if (mode == Mode::Checked) return kOverflows;
  return gives(exact < 0 ? std::numeric_limits<Byte>::min() : std::numeric_limits<Byte>::max());
}

template <class Byte>
void check_every_pair(TypeId type, Mode mode) {
  for (int a = int{std::numeric_limits<Byte>::min()}; a <= std::numeric_limits<Byte>::max(); ++a) {
    for (int b = int{std::numeric_limits<Byte>::min()}; b <= std::numeric_limits<Byte>::max();
         ++b) {
      const int divisor = b == 0 ? 1 : b;
      for (const auto& [op, exact] : {std::pair{Op::Add, a + b},
                                      {Op::Sub, a - b},
                                      {Op::Mul, a * b},
                                      {Op::Div, a / divisor},
                                      {Op::Rem, a % divisor},
                                      {Op::Neg, -a},
                                      {Op::Abs, std::abs(a)},
                                      {Op::Max, std::max(a, b)},
                                      {Op::Xor, a ^ b},
                                      {Op::Le, a <= b}}) {
        const bool by_zero = b == 0 && (op == Op::Div || op == Op::Rem);
        ASSERT_EQ(computed(op, mode, type, type, a, b),
                  by_zero ? kDividesByZero : in_a_byte<Byte>(exact, mode))
            << spelling(op) << " " << a << " " << b;
      }
    }
  }
}

TEST(Arithmetic, MatchesPlainIntegersOnEveryPairOfBytes) {
  for (const Mode mode : {Mode::Checked, Mode::Wrapping, Mode::Saturating}) {
    check_every_pair<std::int8_t>(kI8, mode);
    check_every_pair<std::uint8_t>(kU8, mode);
  }
}

TEST(Arithmetic, DefinesTheCornersOfIntegers) {
  struct Case {
    Op op;
    TypeId type;
    std::int64_t left, right;
    Expected checked, wrapping, saturating;
  };
  const std::vector<Case> cases{
      {Op::Add, kI64, INT64_MAX, 1, kOverflows, gives(INT64_MIN), gives(INT64_MAX)},
      {Op::Sub, kU64, 0, 1, kOverflows, gives(-1), gives(0)},
      {Op::Mul, kU64, -1, -1, kOverflows, gives(1), gives(-1)},
      {Op::Mul, kI64, INT64_MIN, 2, kOverflows, gives(0), gives(INT64_MIN)},
      {Op::Div, kI64, INT64_MIN, -1, kOverflows, gives(INT64_MIN), gives(INT64_MAX)},
      {Op::Rem, kI64, INT64_MIN, -1, gives(0), gives(0), gives(0)},
      {Op::Div, kU64, -1, 2, gives(INT64_MAX), gives(INT64_MAX), gives(INT64_MAX)},
      {Op::Abs, kI32, INT32_MIN, 0, kOverflows, gives(INT32_MIN), gives(INT32_MAX)},
      {Op::Shl, kI64, 3, 64, kOverflows, gives(3), gives(0)},
      {Op::Shl, kI8, 3, 7, gives(-128), gives(-128), gives(-128)},
      {Op::Shl, kI16, 1, -1, kOverflows, gives(INT16_MIN), gives(0)},
      {Op::Shr, kI64, -8, 65, kOverflows, gives(-4), gives(-1)},
      {Op::Shr, kU64, -1, 64, kOverflows, gives(-1), gives(0)},
      {Op::Clz, kI16, 1, 0, gives(15), gives(15), gives(15)},
      {Op::Ctz, kU8, 0, 0, gives(8), gives(8), gives(8)},
      {Op::Popcnt, kI8, -1, 0, gives(8), gives(8), gives(8)},
      {Op::Not, kU16, 1, 0, gives(65534), gives(65534), gives(65534)},
  };
  for (const Case& each : cases) {
    const auto under = [&](Mode mode) {
      return computed(each.op, mode, each.type, each.type, each.left, each.right);
    };
    EXPECT_EQ(under(Mode::Checked), each.checked) << spelling(each.op) << " " << each.left;
    EXPECT_EQ(under(Mode::Wrapping), each.wrapping) << spelling(each.op) << " " << each.left;
    EXPECT_EQ(under(Mode::Saturating), each.saturating) << spelling(each.op) << " " << each.left;
  }
}

TEST(Arithmetic, DefinesTheCornersOfFloats) {
  const auto on_floats = [](Op op, double left, double right = 0) {
    return computed(op, Mode::Wrapping, kF64, kF64, std::bit_cast<Bits>(left),
                    std::bit_cast<Bits>(right));
  };
  EXPECT_EQ(on_floats(Op::Min, 0.0, -0.0), gives_float(-0.0));
  EXPECT_EQ(on_floats(Op::Max, -0.0, 0.0), gives_float(0.0));
  EXPECT_EQ(on_floats(Op::Max, 1, kNan), gives_float(kNan));
  EXPECT_EQ(on_floats(Op::Div, 0, 0), gives_float(kNan));
  EXPECT_EQ(on_floats(Op::Neg, kNan), gives_float(kNan));
  EXPECT_EQ(on_floats(Op::Nearest, 2.5), gives_float(2));
  EXPECT_EQ(on_floats(Op::Ceil, -0.5), gives_float(-0.0));
  EXPECT_EQ(on_floats(Op::Ge, kNan, kNan), gives(0));
  EXPECT_EQ(on_floats(Op::Ne, kNan, kNan), gives(1));
}

TEST(Arithmetic, DefinesTheCornersOfCasts) {
  const auto from_float = [](Mode mode, TypeId to, double value) {
    return computed(Op::Cast, mode, kF64, to, std::bit_cast<Bits>(value));
  };
  EXPECT_EQ(from_float(Mode::Checked, kU8, -0.9), gives(0));
  EXPECT_EQ(from_float(Mode::Checked, kI64, -0x1p63), gives(INT64_MIN));
  EXPECT_EQ(from_float(Mode::Checked, kI64, 0x1p63), kOverflows);
  EXPECT_EQ(from_float(Mode::Checked, kI32, kNan), kOverflows);
  EXPECT_EQ(from_float(Mode::Wrapping, kI32, kNan), gives(0));
  EXPECT_EQ(from_float(Mode::Wrapping, kU8, 300), gives(255));
  EXPECT_EQ(from_float(Mode::Saturating, kU64, 1e300), gives(-1));
  EXPECT_EQ(computed(Op::Cast, Mode::Wrapping, kU64, kF64, ~Bits{0}), gives_float(0x1p64));
  EXPECT_EQ(computed(Op::Cast, Mode::Wrapping, kI64, kF64, (Bits{1} << 53) + 1),
            gives_float(0x1p53));
  EXPECT_EQ(computed(Op::Cast, Mode::Wrapping, kU8, kI8, 200), gives(-56));
  EXPECT_EQ(computed(Op::Cast, Mode::Checked, kI8, kU64, ~Bits{0}), kOverflows);
}

TEST(Arithmetic, LoadsAndStoresInBothByteOrders) {
  Bytes bytes(4);
  store_scalar(kU32, 0x010203f4, bytes.data(), true);
  EXPECT_EQ(bytes, (Bytes{1, 2, 3, 0xf4}));
  EXPECT_EQ(load_scalar(kU32, bytes.data(), false), 0xf4030201U);
  EXPECT_EQ(load_scalar(kI16, &bytes[2], false), static_cast<Bits>(-0x0bfd));
}

template <class Unsigned>
void check_rotations(TypeId type) {
  const auto value = static_cast<Unsigned>(0x8123'4567'89ab'cdb1);
  for (int count = -130; count <= 130; ++count) {
    const auto rotated = [&](Op op) {
      return computed(op, Mode::Wrapping, type, type, normalize(type, value),
                      normalize(type, count))
          .first;
    };
    EXPECT_EQ(rotated(Op::Rotl), normalize(type, std::rotl(value, count))) << count;
    EXPECT_EQ(rotated(Op::Rotr), normalize(type, std::rotr(value, count))) << count;
  }
}

TEST(Arithmetic, RotatesAtEveryWidth) {
  for (const TypeId type : {kI8, kU8}) check_rotations<std::uint8_t>(type);
  for (const TypeId type : {kI16, kU16}) check_rotations<std::uint16_t>(type);
  for (const TypeId type : {kI32, kU32}) check_rotations<std::uint32_t>(type);
  for (const TypeId type : {kI64, kU64}) check_rotations<std::uint64_t>(type);
}

}  // namespace
}  // namespace stagecraft
