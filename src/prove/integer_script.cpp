// A number is the integer that it stands for without a sign. What is known of its range spares
// most of the wrapping.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/integers.h"
#include "prove/script.h"

namespace stagecraft::prove {
namespace {

std::string integer(Number value) {
  return value < 0 ? fmt::format("(- {})", -value) : fmt::format("{}", value);
}
std::string power(Bits exponent) { return integer(Number{1} << exponent); }

class IntegerScript : public Script {
 public:
  using Script::Script;

  bool is_loose = false;

 private:
  std::string definitions() const override {
    std::string text;
    for (const unsigned width : {32U, 64U}) {
      const Bits nan = with_canonical_nan(float_type(width), ones(width));
      text += fmt::format(
          "(define-fun nan{0} ((x Int)) Bool (or (< {2} x {1}) (< (+ {1} {2}) x)))\n"
          "(define-fun one{0} ((x Int)) Int (ite (nan{0} x) {3} x))\n"
          "(define-fun rank{0} ((x Int)) Int (ite (< x {1}) x (- {1} x)))\n",
          width, sign_bit(width), nan & (nan - 1), nan);
    }
    return text;
  }
  /// The default would turn bounded integers back into bits.
  std::string check() const override { return "(check-sat-using (using-params smt :relevancy 0))"; }
  std::string sort(unsigned) const override { return "Int"; }
  std::string number(unsigned, Bits bits) const override { return integer(bits); }
  std::string below(const std::string& left, const std::string& right) const override {
    return "(< " + left + " " + right + ")";
  }
  void bound(const std::string& text, unsigned width, Bits most) override {
    if (width > 1) facts_ += fmt::format(" (<= 0 {} {})", text, most);
  }
  std::string join(const std::vector<std::string>& parts, unsigned width) const override {
    std::string text = "(+";
    for (std::size_t i = 0; i < parts.size(); ++i)
      text += fmt::format(" (* {} {})", power(i * width), parts[i]);
    return text + ")";
  }

  std::string with_sign(Term term) const {
    if (term->high < sign_bit(term->width)) return name(term);
    return fmt::format("(ite (< {0} {1}) {0} (- {0} {2}))", name(term), sign_bit(term->width),
                       power(term->width));
  }

  static std::string without_sign(const std::string& text, unsigned width) {
    return fmt::format("(let ((s {})) (ite (< s 0) (+ s {}) s))", text, power(width));
  }

  std::string sum(Term term, const TermList& parts, Bits constant) const {
    const unsigned width = term->width;
    std::string text = "(+ " + integer(constant);
    for (const Term part : parts) {
      const auto [atom, factor] = unscaled(part);
      text += fmt::format(" (* {} {})", integer(signed_value(width, factor)), name(atom));
    }
    text += ")";
    const std::optional<Bounds> range = range_of_sum(width, parts, constant);
    const Number first = range ? range->low >> width : 0, last = range ? range->high >> width : 2;
    if (last - first > 1) return fmt::format("(mod {} {})", text, power(width));
    text = fmt::format("(- {} {})", text, integer(first * (Number{1} << width)));
    return first == last
               ? text
               : fmt::format("(let ((s {0})) (ite (< s {1}) s (- s {1})))", text, power(width));
  }

  std::string field(Term term, Bits first, unsigned width) const {
    if (first + 1 == term->width)
      return fmt::format("(ite (< {} {}) 0 1)", name(term), power(first));
    const std::string above =
        first == 0 ? name(term) : fmt::format("(div {} {})", name(term), power(first));
    return term->high >> first <= ones(width) ? above
                                              : fmt::format("(mod {} {})", above, power(width));
  }

  std::string masked(Term term, Bits mask) const {
    if (mask == ones(term->width)) return name(term);
    std::string text = "(+ 0";
    while (mask != 0) {
      const int first = std::countr_zero(mask), width = std::countr_one(mask >> first);
      text += fmt::format(" (* {} {})", power(first), field(term, first, width));
      mask &= ~(ones(width) << first);
    }
    return text + ")";
  }

  std::string bitwise(Term term) {
    const Term a = term->at(0), b = term->at(1);
    if (term->width == 1)
      return call(term->kind == Kind::And ? "and" : term->kind == Kind::Or ? "or" : "xor", term);
    const bool are_apart = a->high <= ones(b->zeros) || b->high <= ones(a->zeros);
    if (!b->is_constant() && !are_apart) return loose_function(term);
    std::string common = are_apart ? "0" : masked(a, b->bits);
    if (term->kind == Kind::And) return common;
    return fmt::format("(- (+ {} {}) (* {} {}))", name(a), name(b), term->kind == Kind::Or ? 1 : 2,
                       common);
  }

  std::string divide_signed(Term term) {
    const Number by = signed_value(term->width, term->at(1)->bits);
    if (by == 0) return loose_function(term);
    const std::string size = integer(std::max(by, -by)), dividend = with_sign(term->at(0));
    const std::string quotient = fmt::format(
        "(let ((s {0})) (ite (< s 0) (- (div (- s) {1})) (div s {1})))", dividend, size);
    return without_sign(term->kind == Kind::Sdiv
                            ? fmt::format("(* {} {})", integer(by < 0 ? -1 : 1), quotient)
                            : fmt::format("(- {} (* {} {}))", dividend, size, quotient),
                        term->width);
  }

  std::string loose_function(Term term) {
    is_loose = true;
    return unknown_function(term);
  }

  std::string expression(Term term) override {
    if (is_abstracted(term)) return unknown_function(term);
    const Term a = term->at(0), b = term->operands.back();
    switch (term->kind) {
      case Kind::Sum: return sum(term, term->operands, term->bits);
      case Kind::Mul: return sum(term, {term}, 0);
      case Kind::Udiv: return call("div", term);
      case Kind::Urem: return call("mod", term);
      case Kind::Sdiv:
      case Kind::Srem: return divide_signed(term);
      case Kind::And:
      case Kind::Or:
      case Kind::Xor: return bitwise(term);
      case Kind::Equal: return call("=", term);
      case Kind::Below: return call("<", term);
      case Kind::Less: return below(with_sign(a), with_sign(b));
      case Kind::Concat: return join({name(b), name(a)}, b->width);
      case Kind::Ite: return call("ite", term);
      case Kind::Extract:
        return term->width == 1 ? "(= 1 " + field(a, term->bits, 1) + ")"
                                : field(a, term->bits, term->width);
      case Kind::Extend: return name(a);
      case Kind::SignExtend: return without_sign(with_sign(a), term->width);
      case Kind::Canonical: return call(fmt::format("one{}", term->width), term);
      case Kind::Loose:
        return fmt::format("(ite (and (nan{0} {1}) (nan{0} {2})) {2} {1})", term->width, name(a),
                           name(b));
      case Kind::FloatLess:
      case Kind::FloatAtMost:
        return fmt::format(
            "(and (not (nan{0} {1})) (not (nan{0} {2})) ({3} (rank{0} {1}) (rank{0} {2})))",
            a->width, name(a), name(b), term->kind == Kind::FloatLess ? "<" : "<=");
      default: return loose_function(term);
    }
  }
};

}  // namespace

std::string write_with_integers(Terms& terms, Term formula, const TermList& wanted,
                                bool& is_loose) {
  IntegerScript script(terms);
  std::string text = script.write(formula, wanted);
  is_loose = script.is_loose;
  return text;
}

}  // namespace stagecraft::prove
