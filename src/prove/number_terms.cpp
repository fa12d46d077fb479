// The builders of numbers. Beside folding, they bring the ways to write one thing to one form.
#include <algorithm>
#include <bit>

#include "prove/terms.h"

namespace stagecraft::prove {
namespace {

/// A longer sum is an atom in the next, so that a long accumulation stays linear in size.
constexpr std::size_t kMostAddends = 24;

bool is_nonnegative(Term term) { return term->high < sign_bit(term->width); }
bool is_negation(Term term) {
  return term->kind == Kind::Xor && term->at(1)->is(ones(term->width));
}
bool has_constant_arms(Term term) {
  return term->kind == Kind::Ite && term->at(1)->is_constant() && term->at(2)->is_constant();
}
bool is_flag(Term term) { return has_constant_arms(term) && term->high == 1; }

/// For operations that commute: a constant comes last, and otherwise the older term first.
void order(Term& left, Term& right) {
  if (left->is_constant() || (!right->is_constant() && left->id > right->id))
    std::swap(left, right);
}

/// The fewer bits in which both can be compared or divided, or else 0.
unsigned narrower_width(Term left, Term right) {
  unsigned width = 0;
  for (const Term term : {left, right}) {
    if (term->kind == Kind::Extend) width = std::max<unsigned>(width, term->at(0)->width);
    if (term->kind != Kind::Extend && !term->is_constant()) return 0;
  }
  return std::max(left->high, right->high) <= ones(width) ? width : 0;
}

}  // namespace

Term Terms::combine(Term left, Term right, Bits factor) {
  const unsigned width = left->width;
  if (left->is_constant() && right->is_constant())
    return number(width, left->bits + factor * right->bits);
  Bits constant = 0;
  std::vector<std::pair<Term, Bits>> parts;
  const auto take = [&](Term term, Bits times) {
    const auto [atom, own] = unscaled(term);
    auto place = parts.begin();
    while (place != parts.end() && place->first->id < atom->id) ++place;
    if (place == parts.end() || place->first != atom) place = parts.insert(place, {atom, 0});
    place->second += own * times;
  };
  for (const auto& [term, times] : {std::pair(left, Bits{1}), std::pair(right, factor)}) {
    const bool is_spread =
        term->is_constant() || (term->kind == Kind::Sum && term->operands.size() <= kMostAddends);
    if (!is_spread) {
      take(term, times);
      continue;
    }
    constant += times * term->bits;
    for (const Term part : term->operands) take(part, times);
  }
  TermList operands;
  for (const auto& [atom, times] : parts) {
    const Term by = number(width, times);
    if (!by->is(0)) operands.push_back(by->is(1) ? atom : intern(Kind::Mul, width, 0, {atom, by}));
  }
  constant &= ones(width);
  if (operands.empty()) return number(width, constant);
  if (operands.size() == 1 && constant == 0) return operands[0];
  return intern(Kind::Sum, width, constant, std::move(operands));
}

Term Terms::multiply(Term left, Term right) {
  order(left, right);
  if (right->is_constant()) return scale(left, right->bits);
  auto [one, first_factor] = unscaled(left);
  auto [other, second_factor] = unscaled(right);
  order(one, other);
  return scale(intern(Kind::Mul, one->width, 0, {one, other}), first_factor * second_factor);
}

Term Terms::divide(Kind kind, Term left, Term right) {
  const unsigned width = left->width;
  const bool is_quotient = kind == Kind::Udiv || kind == Kind::Sdiv;
  if (right->is(1)) return is_quotient ? left : number(width, 0);
  if (is_nonnegative(left) && is_nonnegative(right)) kind = is_quotient ? Kind::Udiv : Kind::Urem;
  if (kind == Kind::Sdiv || kind == Kind::Srem) {
    if (!left->is_constant() || !right->is_constant() || right->is(0))
      return intern(kind, width, 0, {left, right});
    return number(width, apply_scalar(is_quotient ? Op::Div : Op::Rem, Mode::Wrapping, kI64, kI64,
                                      resize(left, 64, true)->bits, resize(right, 64, true)->bits)
                             .bits);
  }
  if (right->is(0)) return is_quotient ? number(width, ~Bits{0}) : left;
  if (right->is_constant() && left->is_constant())
    return number(width, is_quotient ? left->bits / right->bits : left->bits % right->bits);
  if (right->is_constant() && std::has_single_bit(right->bits)) {
    return is_quotient ? shift(Kind::Lshr, left, number(width, std::countr_zero(right->bits)))
                       : both(left, number(width, right->bits - 1));
  }
  if (const unsigned narrow = narrower_width(left, right); narrow != 0) {
    const Term result = resize(divide(kind, resize(left, narrow), resize(right, narrow)), width);
    return is_quotient ? ite(nonzero(right), result, number(width, ~Bits{0})) : result;
  }
  return intern(kind, width, 0, {left, right});
}

Term Terms::bitwise(Kind kind, Term left, Term right) {
  const unsigned width = left->width;
  order(left, right);
  if (left->is_constant()) {
    const Bits a = left->bits, b = right->bits;
    return number(width, kind == Kind::And ? a & b : kind == Kind::Or ? a | b : a ^ b);
  }
  if (right->is(0)) return kind == Kind::And ? right : left;
  if (right->is(ones(width)) && kind != Kind::Xor) return kind == Kind::And ? left : right;
  if (left == right) return kind == Kind::Xor ? number(width, 0) : left;
  if (is_negation(right) && right->at(0) == left)
    return number(width, kind == Kind::And ? 0 : ~Bits{0});
  if (width == 1 && kind == Kind::Or) return invert(both(invert(left), invert(right)));
  // C compilers index an aligned frame in these ways.
  if (left->has(kAddress) || right->has(kAddress)) {
    if (kind == Kind::Or && (left->high <= ones(right->zeros) || right->high <= ones(left->zeros)))
      return add(left, right);
    if (kind == Kind::And && right->is_constant() &&
        (right->bits | ones(left->zeros)) == ones(width))
      return left;
  }
  if (is_flag(left) && (is_flag(right) || right->is(1)))
    return resize(bitwise(kind, nonzero(left), nonzero(right)), width);
  if (right->is_constant() && left->kind == kind && left->at(1)->is_constant())
    return bitwise(kind, left->at(0), bitwise(kind, left->at(1), right));
  if (right->is_constant() && kind == Kind::And && std::has_single_bit(right->bits + 1)) {
    if (left->high <= right->bits) return left;
    return resize(extract(left, 0, std::countr_one(right->bits)), width);
  }
  if (const unsigned narrow = narrower_width(left, right); narrow != 0)
    return resize(bitwise(kind, resize(left, narrow), resize(right, narrow)), width);
  return intern(kind, width, 0, {left, right});
}

Term Terms::shift(Kind kind, Term value, Term count) {
  const unsigned width = value->width;
  if (!count->is_constant()) return intern(kind, width, 0, {value, count});
  if (count->bits >= width && kind != Kind::Ashr) return number(width, 0);
  const auto by = static_cast<unsigned>(std::min<Bits>(count->bits, width - 1));
  if (kind == Kind::Shl) return scale(value, Bits{1} << by);
  return resize(extract(value, by, width - by), width, kind == Kind::Ashr);
}

Term Terms::concat(Term high, Term low) {
  const unsigned width = high->width + low->width;
  if (high->is(0)) return resize(low, width);
  if (high->is_constant() && low->is_constant())
    return number(width, high->bits << low->width | low->bits);
  if (high->kind == Kind::Extract && high->bits >= low->width) {
    const auto first = static_cast<unsigned>(high->bits - low->width);
    if (extract(high->at(0), first, low->width) == low) return extract(high->at(0), first, width);
  }
  if (high->kind == Kind::Load && low->kind == Kind::Load && high->at(0) == low->at(0) &&
      sub(high->at(1), low->at(1))->is(low->width / 8)) {
    return load(low->at(0), low->at(1), width);
  }
  return intern(Kind::Concat, width, 0, {high, low});
}

Term Terms::binary(Kind kind, Term left, Term right) {
  if (kind == Kind::Mul) return multiply(left, right);
  if (kind <= Kind::Srem) return divide(kind, left, right);
  if (kind <= Kind::Xor) return bitwise(kind, left, right);
  if (kind <= Kind::Ashr) return shift(kind, left, right);
  if (kind == Kind::Equal) return equal(left, right);
  if (kind == Kind::Below) return below(left, right);
  if (kind == Kind::Less) return less(left, right);
  return kind == Kind::Concat ? concat(left, right) : compare_floats(kind, left, right);
}

Term Terms::equal(Term left, Term right) {
  if (left == right) return truth(true);
  if (left->high < right->low || right->high < left->low) return truth(false);
  if (left->width == 1) return invert(bitwise(Kind::Xor, left, right));
  order(left, right);
  if (right->is_constant() && has_constant_arms(left))
    return ite(left->at(0), equal(left->at(1), right), equal(left->at(2), right));
  if (is_flag(left) && is_flag(right)) return equal(nonzero(left), nonzero(right));
  if (const unsigned narrow = narrower_width(left, right); narrow != 0)
    return equal(resize(left, narrow), resize(right, narrow));
  if (left->kind == Kind::Sum || right->kind == Kind::Sum) {
    if (const Term gap = sub(left, right); gap->is_constant()) return truth(gap->is(0));
    if (right->is_constant() && left->bits != 0 && left->operands.size() <= kMostAddends)
      return equal(add(left, -left->bits), add(right, -left->bits));
  }
  return intern(Kind::Equal, 1, 0, {left, right});
}

Term Terms::below(Term left, Term right) {
  if (left->high < right->low) return truth(true);
  if (left == right || left->low >= right->high) return truth(false);
  if (left->width == 1) return both(invert(left), right);
  if (left->is_constant()) return invert(below(right, add(left, 1)));
  if (right->is(1)) return equal(left, like(left, 0));
  if (const unsigned narrow = narrower_width(left, right); narrow != 0)
    return below(resize(left, narrow), resize(right, narrow));
  return intern(Kind::Below, 1, 0, {left, right});
}

Term Terms::less(Term left, Term right) {
  const Bits sign = sign_bit(left->width);
  const auto has_known_sign = [&](Term term) { return ((term->low ^ term->high) & sign) == 0; };
  if (left == right || right->is(sign) || left->is(sign - 1)) return truth(false);
  if (has_known_sign(left) && has_known_sign(right)) {
    return is_nonnegative(left) == is_nonnegative(right) ? below(left, right)
                                                         : truth(is_nonnegative(right));
  }
  if (left->is_constant()) return invert(less(right, add(left, 1)));
  return intern(Kind::Less, 1, 0, {left, right});
}

Term Terms::ite(Term condition, Term then, Term otherwise) {
  if (condition->is_constant()) return condition->is(1) ? then : otherwise;
  if (is_negation(condition)) return ite(condition->at(0), otherwise, then);
  if (then->kind == Kind::Ite && then->at(0) == condition) then = then->at(1);
  if (otherwise->kind == Kind::Ite && otherwise->at(0) == condition) otherwise = otherwise->at(2);
  if (then == otherwise) return then;
  if (then->kind == Kind::Tuple) {
    TermList parts;
    for (const Term part : then->operands)
      parts.push_back(ite(condition, part, otherwise->at(parts.size())));
    return tuple(std::move(parts));
  }
  if (then->width == 1 && then->is_constant())
    return then->is(1) ? either(condition, otherwise) : both(invert(condition), otherwise);
  if (then->width == 1 && otherwise->is_constant())
    return otherwise->is(1) ? either(invert(condition), then) : both(condition, then);
  return intern(Kind::Ite, then->width, 0, {condition, then, otherwise});
}

Term Terms::extract(Term term, unsigned first, unsigned width) {
  if (width == term->width) return term;
  if (term->low >> first == term->high >> first) return number(width, term->low >> first);
  if (first + width <= term->zeros) return number(width, 0);
  const Term whole = intern(Kind::Extract, width, first, {term});
  if (whole->reduced == nullptr) whole->reduced = push_extract(whole);
  return whole->reduced;
}

Term Terms::push_extract(Term whole) {
  const Term term = whole->at(0);
  const unsigned first = static_cast<unsigned>(whole->bits), width = whole->width;
  const auto part = [&](Term of) { return extract(of, first, width); };
  const bool is_low = first == 0 && width > 1;
  switch (term->kind) {
    case Kind::Extract:
      return extract(term->at(0), first + static_cast<unsigned>(term->bits), width);
    case Kind::Extend:
    case Kind::SignExtend: {
      const unsigned inner = term->at(0)->width;
      if (first >= inner) break;
      return resize(extract(term->at(0), first, std::min(width, inner - first)), width,
                    term->kind == Kind::SignExtend);
    }
    case Kind::Concat: {
      const unsigned border = term->at(1)->width;
      if (first >= border) return extract(term->at(0), first - border, width);
      return first + width <= border ? part(term->at(1)) : whole;
    }
    case Kind::Load:
      if (first % 8 != 0 || width % 8 != 0) break;
      return load(term->at(0), add(term->at(1), first / 8), width);
    case Kind::Ite:
      return has_constant_arms(term) ? ite(term->at(0), part(term->at(1)), part(term->at(2)))
                                     : whole;
    case Kind::Mul:
      if (term->at(1)->is(Bits{1} << first)) return extract(term->at(0), 0, width);
      [[fallthrough]];
    case Kind::Sum:
    case Kind::And:
    case Kind::Or:
    case Kind::Xor: {
      if (!is_low) break;
      TermList operands;
      for (const Term operand : term->operands) operands.push_back(part(operand));
      return make(term->kind, width, term->bits, std::move(operands));
    }
    default: break;
  }
  return whole;
}

Term Terms::resize(Term term, unsigned width, bool is_signed) {
  if (width <= term->width) return extract(term, 0, width);
  is_signed = is_signed && !is_nonnegative(term);
  const Bits fill = is_signed ? ~ones(term->width) : 0;
  if (term->is_constant()) return number(width, term->bits | fill);
  if (term->width == 1) return ite(term, number(width, fill | 1), number(width, 0));
  if (has_constant_arms(term)) {
    return ite(term->at(0), resize(term->at(1), width, is_signed),
               resize(term->at(2), width, is_signed));
  }
  const Kind kind = is_signed ? Kind::SignExtend : Kind::Extend;
  return intern(kind, width, 0, {term->kind == kind ? term->at(0) : term});
}

Term Terms::canonical(Term number) {
  if (number->is_constant())
    return like(number, with_canonical_nan(float_type(number->width), number->bits));
  if (number->kind == Kind::Loose) return canonical(number->at(0));
  if (number->kind == Kind::Canonical) return number;
  if (number->kind == Kind::Float && is_float(FloatOperation::of(number->bits).to)) return number;
  const Term whole = intern(Kind::Canonical, number->width, 0, {number});
  if (whole->reduced != nullptr) return whole->reduced;
  if (number->kind == Kind::Ite)
    return whole->reduced = ite(number->at(0), canonical(number->at(1)), canonical(number->at(2)));
  const Bits sign = sign_bit(number->width);
  if (number->kind == Kind::Xor && number->at(1)->is(sign)) {
    const Term negated = bitwise(Kind::Xor, canonical(number->at(0)), number->at(1));
    return whole->reduced = intern(Kind::Canonical, number->width, 0, {negated});
  }
  return whole->reduced = whole;
}

Term Terms::compare_floats(Kind kind, Term left, Term right) {
  if (!left->is_constant() || !right->is_constant())
    return intern(kind, 1, 0, {canonical(left), canonical(right)});
  return number(1, apply_scalar(kind == Kind::FloatLess ? Op::Lt : Op::Le, Mode::Wrapping,
                                float_type(left->width), kBool, left->bits, right->bits)
                       .bits);
}

Term Terms::float_operation(FloatOperation operation, TermList operands) {
  const auto [op, from, to] = operation;
  for (Term& operand : operands) operand = is_float(from) ? canonical(operand) : operand;
  if (op == Op::Add || op == Op::Mul) order(operands[0], operands[1]);
  if (std::ranges::all_of(operands, &Node::is_constant)) {
    return number(8 * byte_width(to), apply_scalar(op, Mode::Saturating, from, to,
                                                   operands[0]->bits, operands.back()->bits)
                                          .bits);
  }
  if (from == kU64 && is_nonnegative(operands[0])) operation.from = kI64;
  if (op == Op::Mul && operands[1]->is(float_bits(from, 2)))
    return float_operation({Op::Add, from, to}, {operands[0], operands[0]});
  if ((op == Op::Mul || op == Op::Div) && operands[1]->is(float_bits(from, 1))) return operands[0];
  if (op == Op::Add && operands[1]->is(float_bits(from, -0.0))) return operands[0];
  return intern(Kind::Float, 8 * byte_width(to), operation.code(), std::move(operands));
}

}  // namespace stagecraft::prove
