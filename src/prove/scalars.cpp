#include "prove/scalars.h"

#include <algorithm>

#include "core/integers.h"

namespace stagecraft::prove {
namespace {

/// No solver can compare two different circuits for a wide product or quotient. So those are put
/// here as a program for a 64-bit machine would put them.
class ScalarEncoder {
 public:
  ScalarEncoder(Terms& terms, Mode mode, TypeId type)
      : t_(terms), mode_(mode), type_(type), width_(width_of(type)), signed_(is_signed(type)) {}

  Computed run(Op op, TypeId result, Term a, Term b) {
    out_.value = is_float(type_) ? on_floats(op, result, a, b) : on_integers(op, result, a, b);
    return std::move(out_);
  }

 private:
  Term on_integers(Op op, TypeId result, Term a, Term b) {
    switch (op) {
      case Op::Add:
      case Op::Sub:
      case Op::Mul: return arithmetic(op, a, b);
      case Op::Div:
      case Op::Rem: return divide(op, a, b);
      case Op::Neg: return negate(a);
      case Op::Abs: return signed_ ? t_.ite(is_negative(a), negate(a), a) : a;
      case Op::Min: return t_.ite(less(a, b), a, b);
      case Op::Max: return t_.ite(less(b, a), a, b);
      case Op::And: return t_.both(a, b);
      case Op::Or: return t_.either(a, b);
      case Op::Xor: return t_.binary(Kind::Xor, a, b);
      case Op::Not: return t_.invert(a);
      case Op::Shl: return shift(Kind::Shl, a, b);
      case Op::Shr: return shift(signed_ ? Kind::Ashr : Kind::Lshr, a, b);
      case Op::Rotl: return rotate_left(a, b);
      case Op::Rotr: return rotate_left(a, t_.scale(b, ~Bits{0}));
      case Op::Clz:
      case Op::Ctz:
      case Op::Popcnt: return count_bits(op, a);
      case Op::Eq: return t_.equal(a, b);
      case Op::Ne: return t_.invert(t_.equal(a, b));
      case Op::Lt: return less(a, b);
      case Op::Le: return t_.invert(less(b, a));
      case Op::Gt: return less(b, a);
      case Op::Ge: return t_.invert(less(a, b));
      case Op::SwapBytes: return swap_bytes(a);
      case Op::MulHigh: return high_product(a, b);
      case Op::Cast:
        if (!is_float(result)) return fit(a, type_, result);
        return t_.float_operation({op, type_ == kU64 ? kU64 : kI64, result}, {widen(a, 64)});
      case Op::Bitcast: return t_.canonical(a);
      case Op::Reinterpret: return a;
      case STAGECRAFT_ANY(FLOAT):
      case Op::FloatRem:
      case STAGECRAFT_ANY(NON_SCALAR): break;
    }
    misrouted(op);
  }

  Term on_floats(Op op, TypeId result, Term a, Term b) {
    const auto at_most = [&](Term x, Term y) { return t_.binary(Kind::FloatAtMost, x, y); };
    const auto negated = [&](Term x) { return t_.binary(Kind::Xor, x, number(sign_bit(width_))); };
    switch (op) {
      case Op::Add:
      case Op::Mul:
      case Op::Div: return t_.float_operation({op, type_, type_}, {a, b});
      case Op::Sub: return on_floats(Op::Add, result, a, negated(b));
      case Op::Neg: return t_.canonical(negated(a));
      case Op::Abs: return t_.canonical(t_.both(a, number(ones(width_ - 1))));
      case Op::Min:
      case Op::Max: {
        // Two that compare equal differ at most in the sign of zero.
        a = t_.canonical(a);
        b = t_.canonical(b);
        const bool is_min = op == Op::Min;
        const Term tie = is_min ? t_.either(a, b) : t_.both(a, b);
        return t_.ite(at_most(a, b), t_.ite(at_most(b, a), tie, is_min ? a : b),
                      t_.ite(at_most(b, a), is_min ? b : a, t_.canonical(number(~Bits{0}))));
      }
      case Op::Eq: return t_.both(at_most(a, b), at_most(b, a));
      case Op::Ne: return t_.invert(on_floats(Op::Eq, result, a, b));
      case Op::Lt: return t_.binary(Kind::FloatLess, a, b);
      case Op::Le: return at_most(a, b);
      case Op::Gt: return t_.binary(Kind::FloatLess, b, a);
      case Op::Ge: return at_most(b, a);
      case STAGECRAFT_ANY(FLOAT): return t_.float_operation({op, type_, type_}, {a});
      case Op::Cast: return convert_float(a, result);
      case Op::Bitcast: return t_.canonical(a);
      // The one loops in a module, and the other shows what a NaN's bits are.
      case Op::FloatRem:
      case Op::Reinterpret: return nullptr;
      case STAGECRAFT_ANY(INTEGER):
      case Op::SwapBytes:
      case Op::MulHigh:
      case STAGECRAFT_ANY(NON_SCALAR): break;
    }
    misrouted(op);
  }

  Term number(Bits bits) { return t_.number(width_, bits); }
  Term widen(Term a, unsigned width) { return t_.resize(a, width, signed_); }
  Term less(Term a, Term b) { return signed_ ? t_.less(a, b) : t_.below(a, b); }
  Term is_negative(Term a) { return less(a, number(0)); }

  /// What the mode makes of a result that does not fit.
  Term settle(Term fits, Term wrapped, Term clamped) {
    if (mode_ == Mode::Checked) out_.faults.emplace_back(t_.invert(fits), ErrorTag::Overflow);
    return mode_ == Mode::Saturating ? t_.ite(fits, wrapped, clamped) : wrapped;
  }

  Term bound(TypeId type, Term is_low) {
    return t_.ite(is_low, t_.number(width_of(type), smallest_value(type)),
                  t_.number(width_of(type), largest_value(type)));
  }

  /// Whether a value of the type lies below the range, and whether above it.
  std::pair<Term, Term> outside(Term a, TypeId type, Bounds range) {
    const auto is_less = [&](Term x, Term y) {
      return is_signed(type) ? t_.less(x, y) : t_.below(x, y);
    };
    const Bounds all = limits_of(type);
    return {is_less(a, t_.like(a, static_cast<Bits>(std::max(range.low, all.low)))),
            is_less(t_.like(a, static_cast<Bits>(std::min(range.high, all.high))), a)};
  }

  Term fit(Term a, TypeId from, TypeId to) {
    const Term wrapped = t_.resize(a, width_of(to), is_signed(from));
    if (mode_ == Mode::Wrapping) return wrapped;
    const auto [is_low, is_high] = outside(a, from, limits_of(to));
    return settle(t_.invert(t_.either(is_low, is_high)), wrapped, bound(to, is_low));
  }

  Term arithmetic(Op op, Term a, Term b) {
    const auto compute = [&](Term x, Term y) {
      return op == Op::Add   ? t_.add(x, y)
             : op == Op::Sub ? t_.sub(x, y)
                             : t_.binary(Kind::Mul, x, y);
    };
    const Term wrapped = compute(a, b);
    if (mode_ == Mode::Wrapping) return wrapped;
    if (width_ < 64) {
      return fit(compute(widen(a, 64), widen(b, 64)), signed_ || op == Op::Sub ? kI64 : kU64,
                 type_);
    }
    if (op != Op::Sub && a->is_constant()) std::swap(a, b);
    const Term is_low = !signed_ ? t_.truth(op == Op::Sub)
                                 : is_negative(op == Op::Mul ? t_.binary(Kind::Xor, a, b) : a);
    return settle(stays_in_range(op, a, b, wrapped), wrapped, bound(type_, is_low));
  }

  Term stays_in_range(Op op, Term a, Term b, Term wrapped) {
    if (b->is_constant()) {
      const Number by = number_of(type_, b->bits);
      const auto [low, high] = limits_of(type_);
      Bounds safe = op == Op::Add ? Bounds{low - by, high - by} : Bounds{low + by, high + by};
      if (op == Op::Mul && by != 0)
        safe = by > 0 ? Bounds{low / by, high / by} : Bounds{high / by, low / by};
      const auto [is_low, is_high] = outside(a, type_, safe);
      return t_.invert(t_.either(is_low, is_high));
    }
    if (op != Op::Mul) {
      if (!signed_) return op == Op::Add ? t_.at_most(a, wrapped) : t_.at_most(b, a);
      return t_.equal(less(wrapped, a), op == Op::Add ? is_negative(b) : less(number(0), b));
    }
    // Two factors of 32 bits fit. Others do if dividing gives the first one back.
    const Bits bias = signed_ ? Bits{1} << 31 : 0;
    const Term are_small =
        t_.at_most(t_.either(t_.add(a, bias), t_.add(b, bias)), number(ones(32)));
    const Term comes_back =
        t_.both(t_.equal(quotient(wrapped, b), a), t_.invert(quotient_overflows(a, b)));
    return t_.either(are_small, t_.either(t_.invert(t_.nonzero(b)), comes_back));
  }

  Term quotient_overflows(Term a, Term b) {
    if (!signed_) return t_.truth(false);
    return t_.both(t_.equal(a, number(sign_bit(width_))), t_.equal(b, number(~Bits{0})));
  }

  Term quotient(Term a, Term b) {
    if (!signed_) return t_.binary(Kind::Udiv, a, b);
    const Term negates = t_.equal(b, t_.like(b, ~Bits{0}));
    return t_.binary(Kind::Sdiv, t_.ite(negates, t_.scale(a, ~Bits{0}), a),
                     t_.ite(negates, t_.like(b, 1), b));
  }

  Term divide(Op op, Term a, Term b) {
    out_.faults.emplace_back(t_.invert(t_.nonzero(b)), ErrorTag::DivisionByZero);
    const Term x = widen(a, std::max(width_, 32U)), y = widen(b, x->width);
    if (op == Op::Rem) return widen(t_.binary(signed_ ? Kind::Srem : Kind::Urem, x, y), width_);
    return settle(t_.invert(quotient_overflows(a, b)), widen(quotient(x, y), width_),
                  number(largest_value(type_)));
  }

  Term negate(Term a) {
    const Term fits =
        signed_ ? t_.invert(t_.equal(a, number(sign_bit(width_)))) : t_.invert(t_.nonzero(a));
    return settle(fits, t_.scale(a, ~Bits{0}), number(signed_ ? largest_value(type_) : 0));
  }

  Term shift(Kind kind, Term a, Term count) {
    return settle(t_.below(count, number(width_)),
                  t_.binary(kind, a, t_.both(count, number(width_ - 1))),
                  t_.binary(kind, a, number(width_)));
  }

  Term rotate_left(Term a, Term count) {
    const Term mask = number(width_ - 1);
    return t_.either(t_.binary(Kind::Shl, a, t_.both(count, mask)),
                     t_.binary(Kind::Lshr, a, t_.both(t_.scale(count, ~Bits{0}), mask)));
  }

  Term count_bits(Op op, Term a) {
    Term count = t_.number(8, op == Op::Popcnt ? 0 : width_);
    for (unsigned i = 0; i < width_; ++i) {
      const Term bit = t_.extract(a, op == Op::Ctz ? width_ - 1 - i : i, 1);
      count = op == Op::Popcnt ? t_.add(count, t_.resize(bit, 8))
                               : t_.ite(bit, t_.number(8, width_ - 1 - i), count);
    }
    return t_.resize(count, width_);
  }

  Term swap_bytes(Term a) {
    Term swapped = t_.extract(a, 0, 8);
    while (swapped->width < width_)
      swapped = t_.binary(Kind::Concat, swapped, t_.extract(a, swapped->width, 8));
    return swapped;
  }

  /// From the products of the halves.
  Term high_product(Term a, Term b) {
    if (width_ < 64)
      return t_.extract(t_.binary(Kind::Mul, widen(a, 64), widen(b, 64)), width_, width_);
    const auto low = [&](Term x) { return t_.both(x, number(ones(32))); };
    const auto high = [&](Term x) {
      return t_.binary(signed_ ? Kind::Ashr : Kind::Lshr, x, number(32));
    };
    const auto times = [&](Term x, Term y) { return t_.binary(Kind::Mul, x, y); };
    const Term first = t_.add(times(high(a), low(b)), low(high(times(low(a), low(b)))));
    const Term second = t_.add(times(low(a), high(b)), low(first));
    return t_.add(t_.add(times(high(a), high(b)), high(first)), high(second));
  }

  Term convert_float(Term a, TypeId to) {
    if (to == type_) return t_.canonical(a);
    if (is_float(to)) return t_.float_operation({Op::Cast, type_, to}, {a});
    if (mode_ == Mode::Checked) {
      const Term whole = on_floats(Op::Trunc, type_, a, a);
      const auto limit = [&](Number at) {
        return number(float_bits(type_, static_cast<double>(at)));
      };
      const Term fits = t_.both(on_floats(Op::Ge, kBool, whole, limit(limits_of(to).low)),
                                on_floats(Op::Lt, kBool, whole, limit(limits_of(to).high + 1)));
      out_.faults.emplace_back(t_.invert(fits), ErrorTag::Overflow);
    }
    const TypeId wide = byte_width(to) >= 4 ? to : is_signed(to) ? kI32 : kU32;
    mode_ = Mode::Saturating;
    return fit(t_.float_operation({Op::Cast, type_, wide}, {a}), wide, to);
  }

  Terms& t_;
  Mode mode_;
  TypeId type_;
  unsigned width_;
  bool signed_;
  Computed out_;
};

/// The type that "i32" or the like names at the start of the text.
TypeId named_type(std::string_view text, bool has_sign) {
  const bool is_wide = text[1] == '6';
  if (text[0] == 'f') return is_wide ? kF64 : kF32;
  return has_sign ? (is_wide ? kI64 : kI32) : (is_wide ? kU64 : kU32);
}

}  // namespace

Computed encode_scalar(Terms& terms, Op op, Mode mode, TypeId operand, TypeId result, Term left,
                       Term right) {
  return ScalarEncoder(terms, mode, operand).run(op, result, left, right);
}

Computed encode_instruction(Terms& terms, std::string_view name, Term left, Term right) {
  if (name.size() < 5 || name[3] != '.' || name[0] == 'v') return {};
  const bool has_sign = name.ends_with("_s");
  const TypeId type = named_type(name, has_sign);
  const unsigned width = width_of(type);
  std::string_view verb = name.substr(4);
  if (has_sign || name.ends_with("_u")) verb.remove_suffix(2);
  const std::size_t last_word = verb.rfind('_') + 1;
  const Term sign = terms.number(width, sign_bit(width));

  if (verb == "eqz") return {terms.resize(terms.invert(terms.nonzero(left)), 32)};
  if (verb.starts_with("reinterpret")) return {left};
  if (verb.starts_with("extend") && last_word == 0) {
    const unsigned kept = verb == "extend8" ? 8 : verb == "extend16" ? 16 : 32;
    return {terms.resize(terms.extract(left, 0, kept), width, true)};
  }
  if (verb == "neg") return {terms.binary(Kind::Xor, left, sign)};
  if (verb == "abs") return {terms.both(left, terms.invert(sign))};
  if (verb == "copysign")
    return {terms.either(terms.both(left, terms.invert(sign)), terms.both(right, sign))};

  const auto row = std::ranges::find(kOps, last_word != 0 ? "cast" : verb, &OpInfo::spelling);
  if (row == kOps.end() || !is_scalar_op(row->op)) return {};
  const bool may_trap =
      verb == "div" || (verb.starts_with("trunc_") && !verb.starts_with("trunc_sat"));
  const TypeId from = last_word != 0 ? named_type(verb.substr(last_word), has_sign) : type;
  Computed computed = encode_scalar(terms, row->op, may_trap ? Mode::Checked : Mode::Wrapping, from,
                                    type, left, right);
  if (is_comparison(row->op)) return {terms.resize(computed.value, 32)};
  computed.is_rounded = is_float(type) && is_float(from);
  return computed;
}

}  // namespace stagecraft::prove
