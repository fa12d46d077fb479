#include "optimizer/algebra.h"

namespace stagecraft::optimizer {
namespace {

/// Rules make instructions that other rules fold, and this bounds their native stack depth.
constexpr int kMaxFoldDepth = 12;
constexpr int kMaxAssumptionDepth = 6;

/// What `value` comes to when `assumed.root` is `assumed.offset`. A constant has no root.
Shifted evaluate_assuming(const Function& function, ValueId value, Shifted assumed, int depth) {
  const Instruction& instruction = function.values[value];
  const TypeId type = instruction.type;
  if (value == assumed.root) return {kNoValue, normalize(type, assumed.offset)};
  if (instruction.kind == Kind::Constant) return {kNoValue, instruction.bits};
  const Shifted itself{value, 0};
  if (instruction.kind != Kind::Scalar || !is_integer(type) || depth == 0) return itself;
  const Shifted left = evaluate_assuming(function, instruction.inputs[0], assumed, depth - 1);
  if (is_integral_cast(function, instruction)) {
    return left.root == kNoValue ? Shifted{kNoValue, normalize(type, left.offset)} : itself;
  }
  if (instruction.count != 2) return itself;
  const Shifted right = evaluate_assuming(function, instruction.inputs[1], assumed, depth - 1);
  const bool left_known = left.root == kNoValue;
  const bool right_known = right.root == kNoValue;
  if (instruction.op == Op::Add && (left_known || right_known)) {
    return {left_known ? right.root : left.root, normalize(type, left.offset + right.offset)};
  }
  if (instruction.op == Op::Sub && right_known) {
    return {left.root, normalize(type, left.offset - right.offset)};
  }
  const bool has_zero = (left_known && left.offset == 0) || (right_known && right.offset == 0);
  if (instruction.op == Op::Mul && (has_zero || (left_known && right_known))) {
    return {kNoValue, normalize(type, left.offset * right.offset)};
  }
  return itself;
}

bool agree_assuming(const Function& function, ValueId first, ValueId second, Shifted assumed) {
  const Shifted left = evaluate_assuming(function, first, assumed, kMaxAssumptionDepth);
  const Shifted right = evaluate_assuming(function, second, assumed, kMaxAssumptionDepth);
  return left.root == right.root && left.offset == right.offset;
}

}  // namespace

ValueId Algebra::test(const RangeTest& test) {
  const ValueId root = cast(unsigned_type(type(test.root)), test.root);
  return binary(Op::Le, binary(Op::Add, root, -test.allowed.start()), test.allowed.span());
}

Algebra::Folded Algebra::fold(const Instruction& instruction) {
  Folded folded = Builder::fold(instruction);
  if (folded || depth_ == kMaxFoldDepth) return folded;
  ++depth_;
  if (instruction.kind == Kind::Scalar) folded = fold_scalar(instruction);
  if (instruction.kind == Kind::Select) {
    folded = fold_select(instruction.inputs[0], instruction.inputs[1], instruction.inputs[2]);
  }
  --depth_;
  return folded;
}

Algebra::Folded Algebra::fold_scalar(const Instruction& instruction) {
  const Op op = instruction.op;
  const ValueId left = instruction.inputs[0];
  const ValueId right = instruction.inputs[instruction.count - 1];
  if (op == Op::Gt || op == Op::Ge) return binary(op == Op::Gt ? Op::Lt : Op::Le, right, left);
  if (op == Op::Cast) return fold_cast(instruction.type, left);
  if (!is_integral(type(left))) return std::nullopt;
  if (op == Op::Not) return fold_not(left);
  if (op == Op::Neg) return binary(Op::Mul, left, ~Bits{0});
  if (instruction.count == 1) return std::nullopt;
  if (left == right) return fold_with_itself(op, left);
  if (known(left) && is_commutative(op)) return binary(op, right, left);
  if (op == Op::Lt || op == Op::Le) return fold_order(op, left, right);
  if (known(right)) return fold_with_constant(op, left, *known(right));
  if (op == Op::Add || op == Op::Sub) return fold_sum(op, left, right);
  if (op == Op::Or) {
    const Folded rotated = fold_rotation(left, right);
    return rotated ? rotated : fold_rotation(right, left);
  }
  return std::nullopt;
}

Algebra::Folded Algebra::fold_cast(TypeId to, ValueId value) {
  const Instruction inner = function().values[value];
  if (!is_integer(to) || !is_integer(inner.type)) return std::nullopt;
  const bool keeps_low_bits = bit_width(to) <= bit_width(inner.type);
  if (is_integral_cast(function(), inner)) {
    const bool is_lossless = limits_of(type(inner.inputs[0])).within(limits_of(inner.type));
    if (keeps_low_bits || is_lossless) return cast(to, inner.inputs[0]);
  }
  const auto addend = constant_operand(function(), inner, Op::Add);
  if (addend && keeps_low_bits) return binary(Op::Add, cast(to, inner.inputs[0]), *addend);
  const auto mask = constant_operand(function(), inner, Op::And);
  if (mask && keeps_low_bits && (~*mask & mask_of(to)) == 0) return cast(to, inner.inputs[0]);
  return std::nullopt;
}

Algebra::Folded Algebra::fold_not(ValueId value) {
  const Instruction inner = function().values[value];
  if (inner.is_scalar(Op::Not)) return inner.inputs[0];
  if (is_integral_comparison(function(), inner)) return make(inverse_of(inner));
  return std::nullopt;
}

Algebra::Folded Algebra::fold_sum(Op op, ValueId left, ValueId right) {
  const Instruction first = function().values[left];
  const Instruction second = function().values[right];
  if (const auto addend = constant_operand(function(), first, Op::Add)) {
    return binary(Op::Add, binary(op, first.inputs[0], right), *addend);
  }
  if (const auto addend = constant_operand(function(), second, Op::Add)) {
    return binary(op, binary(op, left, second.inputs[0]), *addend);
  }
  if (constant_operand(function(), second, Op::Mul) == normalize(second.type, ~Bits{0})) {
    return binary(op == Op::Add ? Op::Sub : Op::Add, left, second.inputs[0]);
  }
  if (op == Op::Sub && first.is_scalar(Op::Add)) {
    if (first.inputs[1] == right) return first.inputs[0];
    if (first.inputs[0] == right) return first.inputs[1];
  }
  if (op == Op::Add && first.is_scalar(Op::Sub) && first.inputs[1] == right) return first.inputs[0];
  if (op == Op::Sub && known(left) == Bits{0}) return unary(Op::Neg, right);
  return std::nullopt;
}

Algebra::Folded Algebra::fold_with_constant(Op op, ValueId left, Bits right) {
  const Instruction inner = function().values[left];
  const Bits ones = normalize(inner.type, mask_of(inner.type));
  const auto same_op = constant_operand(function(), inner, op);
  switch (op) {
    case Op::Eq:
    case Op::Ne: return fold_equality(op, left, right);
    case Op::Sub: return binary(Op::Add, left, -right);
    case Op::Add:
      if (same_op) return binary(op, inner.inputs[0], *same_op + right);
      [[fallthrough]];
    case Op::Shl: return right == 0 ? Folded{left} : std::nullopt;
    case Op::Shr: return fold_right_shift(left, right % bit_width(inner.type));
    case Op::Mul:
      if (right == 0) return constant(inner.type, 0);
      if (const auto addend = constant_operand(function(), inner, Op::Add)) {
        return binary(Op::Add, binary(op, inner.inputs[0], right), *addend * right);
      }
      if (same_op == ones) return binary(op, inner.inputs[0], -right);
      [[fallthrough]];
    case Op::Div: return right == 1 ? Folded{left} : std::nullopt;
    case Op::And:
      if (right == 0) return constant(inner.type, 0);
      if (same_op) return binary(op, inner.inputs[0], *same_op & right);
      if (right == UINT32_MAX && bit_width(inner.type) == 64)
        return cast(inner.type, cast(kU32, left));
      return right == ones ? Folded{left} : std::nullopt;
    case Op::Or:
      if (right == ones) return constant(inner.type, ones);
      return right == 0 ? Folded{left} : std::nullopt;
    case Op::Xor:
      if (right == ones) return unary(Op::Not, left);
      return right == 0 ? Folded{left} : std::nullopt;
    default: return std::nullopt;
  }
}

// An instruction set without extensions shifts up and down instead.
Algebra::Folded Algebra::fold_right_shift(ValueId value, Bits count) {
  if (count == 0) return value;
  const TypeId own = type(value);
  const Shifted form = as_shifted(function(), value);
  const Instruction inner = function().values[form.root];
  if (form.offset != 0) return std::nullopt;
  const auto mask = constant_operand(function(), inner, Op::And);
  if (mask && (~*mask & mask_of(own)) >> count == 0)
    return binary(Op::Shr, cast(own, inner.inputs[0]), count);
  if (constant_operand(function(), inner, Op::Shl) != count) return std::nullopt;
  const Bits kept = bit_width(own) - count;
  if (!is_signed(own)) return binary(Op::And, cast(own, inner.inputs[0]), mask_of(own) >> count);
  if (kept != 8 && kept != 16 && kept != 32) return std::nullopt;
  return cast(own, cast(kept == 8 ? kI8 : kept == 16 ? kI16 : kI32, inner.inputs[0]));
}

Algebra::Folded Algebra::fold_rotation(ValueId high, ValueId low) {
  const Instruction up = function().values[high];
  const Instruction down = function().values[low];
  const auto rise = constant_operand(function(), up, Op::Shl);
  const auto fall = constant_operand(function(), down, Op::Shr);
  const unsigned width = bit_width(up.type);
  if (!rise || !fall || is_signed(up.type) || width < 32 || up.inputs[0] != down.inputs[0] ||
      *rise >= width || *rise + *fall != width)
    return std::nullopt;
  return binary(Op::Rotl, up.inputs[0], *rise);
}

Algebra::Folded Algebra::fold_with_itself(Op op, ValueId value) {
  switch (op) {
    case Op::Sub:
    case Op::Xor: return constant(type(value), 0);
    case Op::Min:
    case Op::Max:
    case Op::And:
    case Op::Or: return value;
    case Op::Eq:
    case Op::Le: return constant(kBool, 1);
    case Op::Ne:
    case Op::Lt: return constant(kBool, 0);
    default: return std::nullopt;
  }
}

// Against a constant, only Lt remains.
Algebra::Folded Algebra::fold_order(Op op, ValueId left, ValueId right) {
  const TypeId common = type(left);
  const auto equals = [&](ValueId value, Number number) {
    return known(value) && number_of(common, *known(value)) == number;
  };
  const Bounds limits = limits_of(common);
  if (op == Op::Lt) {
    if (equals(right, limits.low) || equals(left, limits.high)) return constant(kBool, 0);
    if (equals(right, limits.low + 1)) return binary(Op::Eq, left, static_cast<Bits>(limits.low));
    if (equals(left, limits.low)) return binary(Op::Ne, right, left);
    return std::nullopt;
  }
  if (equals(right, limits.high) || equals(left, limits.low)) return constant(kBool, 1);
  if (known(right)) return binary(Op::Lt, left, *known(right) + 1);
  if (known(left)) return binary(Op::Lt, constant(common, *known(left) - 1), right);
  return std::nullopt;
}

Algebra::Folded Algebra::fold_equality(Op op, ValueId left, Bits right) {
  const Instruction inner = function().values[left];
  if (inner.type == kBool) return (op == Op::Eq) == (right != 0) ? left : unary(Op::Not, left);
  // A sum that is tested for zero is most often a counter, whose new value is at hand anyway.
  if (const auto addend = constant_operand(function(), inner, Op::Add); addend && right != 0) {
    return binary(op, inner.inputs[0], right - *addend);
  }
  if (is_integral_cast(function(), inner)) {
    const Bounds source = limits_of(type(inner.inputs[0]));
    if (!source.within(limits_of(inner.type))) return std::nullopt;
    const Number number = number_of(inner.type, right);
    if (!Bounds{number, number}.within(source)) return constant(kBool, op == Op::Ne ? 1 : 0);
    return binary(op, inner.inputs[0], right);
  }
  if (inner.kind == Kind::Select && known(inner.inputs[1]) && known(inner.inputs[2])) {
    const ValueId if_true = binary(op, inner.inputs[1], right);
    return select(inner.inputs[0], if_true, binary(op, inner.inputs[2], right));
  }
  return std::nullopt;
}

Algebra::Folded Algebra::fold_select(ValueId condition, ValueId if_true, ValueId if_false) {
  if (if_true == if_false || (known(if_true) && known(if_true) == known(if_false))) return if_true;
  const Instruction inner = function().values[condition];
  if (inner.is_scalar(Op::Not)) return select(inner.inputs[0], if_false, if_true);
  const TypeId common = type(if_true);
  if (common == kBool) {
    if (known(if_true) == Bits{1}) return binary(Op::Or, condition, if_false);
    if (known(if_false) == Bits{0}) return binary(Op::And, condition, if_true);
    if (known(if_true)) return binary(Op::And, unary(Op::Not, condition), if_false);
    if (known(if_false)) return binary(Op::Or, unary(Op::Not, condition), if_true);
  }
  if (!is_integer(common)) return std::nullopt;
  if (known(if_true) == Bits{1} && known(if_false) == Bits{0}) return cast(common, condition);
  // In `n != 0 ? x + n * k : x`, the general arm also serves the special case.
  if (const auto test = as_range_test(function(), condition)) {
    const bool true_is_special = test->allowed.span() == 0;
    const Range special = true_is_special ? test->allowed : test->allowed.complement();
    const Shifted assumed{test->root, special.start()};
    if (special.span() == 0 && agree_assuming(function(), if_true, if_false, assumed)) {
      return true_is_special ? if_false : if_true;
    }
  }
  return std::nullopt;
}

}  // namespace stagecraft::optimizer
