#include "lower/arithmetic.h"

#include <algorithm>
#include <array>

#include "core/signature.h"
#include "hashing/writer.h"

namespace stagecraft::flow {
namespace {

/// The left operands for which the operation with this right operand stays in the type.
Bounds safe_operands(Op op, TypeId type, Number right) {
  const Bounds all = limits_of(type);
  if (op == Op::Add) return {all.low - right, all.high - right};
  if (op == Op::Sub) return {all.low + right, all.high + right};
  if (right == 0) return all;
  // Division truncates towards zero, which is inwards at both ends.
  return right > 0 ? Bounds{all.low / right, all.high / right}
                   : Bounds{all.high / right, all.low / right};
}

/// One operation on integers in Checked or Saturating mode.
class GuardedOperation {
 public:
  GuardedOperation(Builder& builder, Op op, Mode mode, ValueId left, ValueId right)
      : b_(builder), op_(op), mode_(mode), type_(builder.type(left)), left_(left), right_(right) {}

  ValueId lower(TypeId result) {
    static_assert(std::ranges::count_if(kOps, has_modes, &OpInfo::op) == 9, "one case for each");
    switch (op_) {
      case Op::Add:
      case Op::Sub:
      case Op::Mul: return arithmetic();
      case Op::Div: return divide();
      case Op::Neg:
      case Op::Abs: return negate();
      case Op::Shl:
      case Op::Shr: return shift();
      case Op::Cast: return fit(left_, result);
      default: misrouted(op_);
    }
  }

 private:
  /// `wrapped` where it fits; elsewhere an error or what `clamped` builds.
  template <class Clamped>
  ValueId settle(ValueId fits, ValueId wrapped, Clamped&& clamped) {
    if (mode_ == Mode::Saturating) return b_.select(fits, wrapped, clamped());
    b_.require(fits, ErrorTag::Overflow);
    return wrapped;
  }

  /// Plain comparisons with constants, which range analysis can read.
  void require_within(ValueId value, Bounds range) {
    const Bounds all = limits_of(b_.type(value));
    if (range.low > all.low) {
      b_.require(b_.binary(Op::Ge, value, static_cast<Bits>(range.low)), ErrorTag::Overflow);
    }
    if (range.high < all.high) {
      b_.require(b_.binary(Op::Le, value, static_cast<Bits>(range.high)), ErrorTag::Overflow);
    }
  }

  ValueId fit(ValueId value, TypeId to) {
    const Bounds from = limits_of(b_.type(value));
    const Bounds range = limits_of(to);
    if (mode_ == Mode::Checked) {
      require_within(value, range);
      return b_.cast(to, value);
    }
    if (range.low > from.low) value = b_.binary(Op::Max, value, static_cast<Bits>(range.low));
    if (range.high < from.high) value = b_.binary(Op::Min, value, static_cast<Bits>(range.high));
    return b_.cast(to, value);
  }

  ValueId arithmetic() {
    if (op_ != Op::Sub && b_.known(left_)) std::swap(left_, right_);
    if (const auto constant = b_.known(right_); constant && mode_ == Mode::Checked) {
      require_within(left_, safe_operands(op_, type_, number_of(type_, *constant)));
      return b_.binary(op_, left_, right_);
    }
    if (byte_width(type_) < 8) {
      const TypeId wide = is_signed(type_) || op_ == Op::Sub ? kI64 : kU64;
      const ValueId left = b_.cast(wide, left_);
      return fit(b_.binary(op_, left, b_.cast(wide, right_)), type_);
    }
    const ValueId wrapped = b_.binary(op_, left_, right_);
    const ValueId fits = op_ == Op::Mul ? product_fits(wrapped) : sum_fits(wrapped);
    return settle(fits, wrapped, [&] { return nearest_bound(); });
  }

  ValueId sum_fits(ValueId wrapped) {
    if (!is_signed(type_)) {
      return op_ == Op::Add ? b_.binary(Op::Ge, wrapped, left_) : b_.binary(Op::Ge, left_, right_);
    }
    // The result moves down from the left operand exactly when the right one says that it should.
    const ValueId moved_down = b_.binary(Op::Lt, wrapped, left_);
    return b_.binary(Op::Eq, moved_down, b_.binary(op_ == Op::Add ? Op::Lt : Op::Gt, right_, 0));
  }

  /// Factors of 32 bits always fit, so only larger ones pay for a division.
  ValueId product_fits(ValueId wrapped) {
    const auto biased = [&](ValueId factor) {
      return is_signed(type_) ? b_.cast(kU64, b_.binary(Op::Add, factor, Bits{1} << 31)) : factor;
    };
    const ValueId first = biased(left_);
    const ValueId both = b_.binary(Op::Or, first, biased(right_));
    const BlockId large = b_.add_block();
    const BlockId divide = b_.add_block();
    const BlockId done = b_.add_block();
    const Edge fitting{done, {b_.constant(kBool, 1)}};
    b_.branch(b_.binary(Op::Le, both, UINT32_MAX), fitting, {large});
    b_.move_to(large);
    b_.branch(b_.binary(Op::Eq, right_, 0), fitting, {divide});
    b_.move_to(divide);
    ValueId fits = b_.binary(Op::Eq, b_.binary(Op::Div, wrapped, right_), left_);
    if (is_signed(type_)) fits = b_.binary(Op::And, fits, is_not_minimum_by_minus_one());
    b_.jump({done, {fits}});
    b_.move_to(done);
    return b_.add_parameter(done, kBool);
  }

  ValueId is_not_minimum_by_minus_one() {
    const ValueId other_left = b_.binary(Op::Ne, left_, smallest_value(type_));
    return b_.binary(Op::Or, other_left, b_.binary(Op::Ne, right_, ~Bits{0}));
  }

  /// The bound that an overflowing Add, Sub or Mul has passed.
  ValueId nearest_bound() {
    if (!is_signed(type_)) return op_ == Op::Sub ? b_.constant(type_, 0) : largest();
    const ValueId sign = op_ == Op::Mul ? b_.binary(Op::Xor, left_, right_) : left_;
    return b_.binary(Op::Xor, b_.binary(Op::Shr, sign, 63), largest_value(type_));
  }

  ValueId largest() { return b_.constant(type_, largest_value(type_)); }

  ValueId divide() {
    const ValueId wrapped = b_.binary(Op::Div, left_, right_);
    if (!is_signed(type_) || b_.known(right_).value_or(~Bits{0}) != ~Bits{0}) return wrapped;
    return settle(is_not_minimum_by_minus_one(), wrapped, [&] { return largest(); });
  }

  ValueId negate() {
    if (is_signed(type_)) {
      const ValueId fits = b_.binary(Op::Ne, left_, smallest_value(type_));
      return settle(fits, b_.unary(op_, left_), [&] { return largest(); });
    }
    if (op_ == Op::Abs) return left_;
    if (mode_ == Mode::Checked) b_.require(b_.binary(Op::Eq, left_, 0), ErrorTag::Overflow);
    return b_.constant(type_, 0);
  }

  ValueId shift() {
    const unsigned width = 8 * byte_width(type_);
    const ValueId fits = b_.binary(Op::Lt, b_.cast(width == 64 ? kU64 : kU32, right_), width);
    return settle(fits, b_.binary(op_, left_, right_), [&] {
      const bool keeps_sign = op_ == Op::Shr && is_signed(type_);
      return keeps_sign ? b_.binary(Op::Shr, left_, width - 1) : b_.constant(type_, 0);
    });
  }

  Builder& b_;
  Op op_;
  Mode mode_;
  TypeId type_;
  ValueId left_;
  ValueId right_;
};

/// The bounds are zero or powers of two, so a float holds them exactly. A NaN fails both tests.
void require_convertible(Builder& builder, ValueId number, TypeId to) {
  const Bounds range = limits_of(to);
  const ValueId whole = builder.unary(Op::Trunc, number);
  const auto require = [&](Op op, Number bound) {
    builder.require(
        builder.binary(op, whole, float_bits(builder.type(number), static_cast<double>(bound))),
        ErrorTag::Overflow);
  };
  require(Op::Ge, range.low);
  require(Op::Lt, range.high + 1);
}

/// From the four products of the halves, as in Hacker's Delight, section 8-2.
ValueId multiply_high(Builder& b, ValueId left, ValueId right) {
  const TypeId type = b.type(left);
  if (byte_width(type) < 8) {
    const ValueId wide = b.cast(kU64, left);
    const ValueId product = b.binary(Op::Mul, wide, b.cast(kU64, right));
    return b.cast(type, b.binary(Op::Shr, product, bit_width(type)));
  }
  const auto low = [&](ValueId whole) { return b.binary(Op::And, whole, UINT32_MAX); };
  const auto high = [&](ValueId whole) { return b.binary(Op::Shr, whole, 32); };
  const std::array halves{low(left), high(left), low(right), high(right)};
  const auto product_plus = [&](int of_left, int of_right, ValueId addend) {
    return b.binary(Op::Add, b.binary(Op::Mul, halves[of_left], halves[2 + of_right]), addend);
  };
  const ValueId first = product_plus(1, 0, low(high(b.binary(Op::Mul, halves[0], halves[2]))));
  const ValueId second = product_plus(0, 1, low(first));
  const ValueId third = product_plus(1, 1, high(first));
  return b.binary(Op::Add, third, high(second));
}

/// A long division of the significands, 11 bits at a time. Every step is exact.
void write_remainder(Builder& b, const Values& operands) {
  constexpr Bits kHidden = Bits{1} << 52, kSign = Bits{1} << 63, kInfinity = Bits{0x7ff} << 52;
  const auto give_if = [&](ValueId condition, ValueId result) {
    const BlockId given = b.add_block();
    const BlockId otherwise = b.add_block();
    b.branch(condition, {given}, {otherwise});
    b.move_to(given).give_back({result});
    b.move_to(otherwise);
  };
  const ValueId dividend = b.convert(Op::Reinterpret, kU64, operands[0]);
  const ValueId x = b.binary(Op::And, dividend, ~kSign);
  const ValueId y = b.binary(Op::And, b.convert(Op::Reinterpret, kU64, operands[1]), ~kSign);
  const ValueId nan = b.constant(kF64, kCanonicalNan);
  give_if(b.binary(Op::Ge, x, kInfinity), nan);
  give_if(b.binary(Op::Ge, b.binary(Op::Sub, y, 1), kInfinity), nan);
  give_if(b.binary(Op::Lt, x, y), operands[0]);

  // A subnormal number has the scale of exponent 1, and no hidden bit.
  const auto exponent = [&](ValueId bits) {
    return b.binary(Op::Max, b.binary(Op::Shr, bits, 52), 1);
  };
  const auto significand = [&](ValueId bits, ValueId power) {
    return b.binary(Op::Sub, bits, b.binary(Op::Mul, b.binary(Op::Sub, power, 1), kHidden));
  };
  const ValueId x_power = exponent(x);
  const ValueId y_power = exponent(y);
  const ValueId divisor = significand(y, y_power);
  const BlockId loop = b.add_block();
  const BlockId done = b.add_block();
  const ValueId rest = b.add_parameter(loop, kU64);
  const ValueId left = b.add_parameter(loop, kU64);
  b.jump({loop, {significand(x, x_power), b.binary(Op::Sub, x_power, y_power)}});
  b.move_to(loop);
  const ValueId step = b.binary(Op::Min, left, 11);
  const ValueId reduced = b.binary(Op::Rem, b.binary(Op::Shl, rest, step), divisor);
  const ValueId still = b.binary(Op::Sub, left, step);
  b.branch(b.binary(Op::Ne, still, 0), {loop, {reduced, still}}, {done});
  b.move_to(done);
  const ValueId fraction = b.binary(Op::Mul, b.cast(kF64, reduced), float_bits(kF64, 0x1p-52));
  const ValueId sign = b.binary(Op::And, dividend, kSign);
  const ValueId scale = b.binary(Op::Or, b.binary(Op::Shl, y_power, 52), sign);
  b.give_back({b.binary(Op::Mul, fraction, b.convert(Op::Reinterpret, kF64, scale))});
}

}  // namespace

ValueId float_remainder(Builder& builder, Runtime& runtime, ValueId left, ValueId right) {
  const Values operands{builder.cast(kF64, left), builder.cast(kF64, right)};
  return builder.cast(builder.type(left),
                      runtime.call(builder, "frem", operands, {kF64}, write_remainder)[0]);
}

ValueId lower_scalar(Builder& builder, Op op, Mode mode, TypeId result, ValueId left,
                     ValueId right) {
  const TypeId type = builder.type(left);
  if (is_integer(type) && has_trait(op, OpTrait::Divides)) {
    builder.require(builder.binary(Op::Ne, right, 0), ErrorTag::DivisionByZero);
  }
  if (mode != Mode::Wrapping && is_integer(result)) {
    if (is_integer(type)) return GuardedOperation(builder, op, mode, left, right).lower(result);
    if (is_float(type) && mode == Mode::Checked) require_convertible(builder, left, result);
  }
  if (op == Op::MulHigh) return multiply_high(builder, left, right);
  if (op == Op::SwapBytes)
    return builder.cast(type, swap_bytes(builder, builder.cast(unsigned_type(type), left)));
  if (op == Op::Cast) return builder.cast(result, left);
  return is_unary(op) ? builder.convert(op, result, left) : builder.binary(op, left, right);
}

ValueId swap_bytes(Builder& builder, ValueId value) {
  const unsigned width = 8 * byte_width(builder.type(value));
  for (unsigned group = 8; group < width; group *= 2) {
    const bool is_last = 2 * group == width;
    const Bits low_groups = ~Bits{0} / ((Bits{1} << group) + 1);
    const auto masked = [&](ValueId part) {
      return is_last ? part : builder.binary(Op::And, part, low_groups);
    };
    const ValueId up = builder.binary(Op::Shl, masked(value), group);
    value = builder.binary(Op::Or, up, masked(builder.binary(Op::Shr, value, group)));
  }
  return value;
}

}  // namespace stagecraft::flow
