// A number is a vector of bits. This can say all that a term can.
#include <fmt/core.h>

#include "core/integers.h"
#include "prove/script.h"

namespace stagecraft::prove {
namespace {

std::string sort_text(unsigned width) { return fmt::format("(_ BitVec {})", width); }

std::string number_text(unsigned width, Bits bits) {
  return fmt::format("(_ bv{} {})", bits & ones(width), width);
}

/// Comparisons of floats, on their bits. Flipping those of a negative one puts them in order.
std::string float_definitions(unsigned width) {
  const TypeId type = float_type(width);
  const Bits nan = with_canonical_nan(type, ones(width));
  return fmt::format(
      "(define-fun nan{0} ((x {1})) Bool (bvugt (bvand x {2}) {3}))\n"
      "(define-fun one{0} ((x {1})) {1} (ite (nan{0} x) {4} x))\n"
      "(define-fun rank{0} ((x {1})) {1} (ite (bvslt x {5}) (bvxor x {2}) x))\n"
      "(define-fun le{0} ((x {1}) (y {1})) Bool (and (not (nan{0} x)) (not (nan{0} y))\n"
      "  (or (bvsle (rank{0} x) (rank{0} y)) (= (bvand (bvor x y) {2}) {5}))))\n"
      "(define-fun lt{0} ((x {1}) (y {1})) Bool\n"
      "  (and (not (nan{0} x)) (not (nan{0} y)) (not (le{0} y x))))\n",
      width, sort_text(width), number_text(width, ones(width - 1)),
      number_text(width, nan & (nan - 1)), number_text(width, nan), number_text(width, 0));
}

std::string to_float(unsigned width) { return width == 32 ? "(_ to_fp 8 24)" : "(_ to_fp 11 53)"; }

std::string exact_float(Term term, const std::string& bits, const std::string& second) {
  const auto [op, from, to] = FloatOperation::of(term->bits);
  const unsigned width = term->width, from_width = term->at(0)->width;
  const auto real = [&](const std::string& text) {
    return fmt::format("({} {})", to_float(from_width), text);
  };
  const std::string x = real(bits), y = real(second);
  if (!is_float(to)) {
    const auto limit = [&, type = from](Number at) {
      return real(number_text(from_width, float_bits(type, static_cast<double>(at))));
    };
    return fmt::format(
        "(ite (fp.isNaN {0}) {1} (ite (fp.leq {0} {2}) {3} (ite (fp.geq {0} {4}) {5} "
        "((_ fp.to_{6}bv {7}) RTZ {0}))))",
        x, number_text(width, 0), limit(limits_of(to).low), number_text(width, smallest_value(to)),
        limit(limits_of(to).high + 1), number_text(width, largest_value(to)),
        is_signed(to) ? 's' : 'u', width);
  }
  std::string result;
  if (op == Op::Cast) {
    std::string convert = to_float(width);
    if (from == kU64) convert.insert(8, "_unsigned");
    result = fmt::format("({} RNE {})", convert, is_float(from) ? x : bits);
  } else if (op == Op::Sqrt || term->operands.size() == 2) {
    result = fmt::format("(fp.{} RNE {} {})", spelling(op), x, op == Op::Sqrt ? "" : y);
  } else {
    const char* mode = op == Op::Floor   ? "RTN"
                       : op == Op::Ceil  ? "RTP"
                       : op == Op::Trunc ? "RTZ"
                                         : "RNE";
    result = fmt::format("(fp.roundToIntegral {} {})", mode, x);
  }
  return fmt::format("(let ((r {})) (ite (fp.isNaN r) {} (fp.to_ieee_bv r)))", result,
                     number_text(width, with_canonical_nan(to, ones(width))));
}

class BitScript : public Script {
 public:
  BitScript(Terms& terms, Precision precision) : Script(terms), precision_(precision) {}

 private:
  std::string definitions() const override { return float_definitions(32) + float_definitions(64); }
  std::string check() const override { return "(check-sat)"; }
  std::string sort(unsigned width) const override { return sort_text(width); }
  std::string number(unsigned width, Bits bits) const override { return number_text(width, bits); }
  std::string below(const std::string& left, const std::string& right) const override {
    return "(bvult " + left + " " + right + ")";
  }
  void bound(const std::string& text, unsigned width, Bits most) override {
    if (most < ones(width)) facts_ += fmt::format(" (bvule {} {})", text, number(width, most));
  }
  std::string join(const std::vector<std::string>& parts, unsigned) const override {
    std::string text = "(concat";
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) text += " " + *part;
    return text + ")";
  }

  std::string expression(Term term) override {
    if (precision_ == Precision::Abstract && is_abstracted(term)) return unknown_function(term);
    const unsigned width = term->width, inner = term->at(0)->width;
    const std::string first = name(term->at(0));
    switch (term->kind) {
      case Kind::Sum: return call("bvadd " + number_text(width, term->bits), term);
      case Kind::Mul: return call("bvmul", term);
      case Kind::Udiv: return call("bvudiv", term);
      case Kind::Sdiv: return call("bvsdiv", term);
      case Kind::Urem: return call("bvurem", term);
      case Kind::Srem: return call("bvsrem", term);
      case Kind::And: return call(width == 1 ? "and" : "bvand", term);
      case Kind::Or: return call(width == 1 ? "or" : "bvor", term);
      case Kind::Xor: return call(width == 1 ? "xor" : "bvxor", term);
      case Kind::Shl: return call("bvshl", term);
      case Kind::Lshr: return call("bvlshr", term);
      case Kind::Ashr: return call("bvashr", term);
      case Kind::Equal: return call("=", term);
      case Kind::Below: return call("bvult", term);
      case Kind::Less: return call("bvslt", term);
      case Kind::Concat: return call("concat", term);
      case Kind::Ite: return call("ite", term);
      case Kind::Extract: {
        const std::string bits =
            call(fmt::format("(_ extract {} {})", term->bits + width - 1, term->bits), term);
        return width == 1 ? "(= " + bits + " #b1)" : bits;
      }
      case Kind::Extend: return call(fmt::format("(_ zero_extend {})", width - inner), term);
      case Kind::SignExtend: return call(fmt::format("(_ sign_extend {})", width - inner), term);
      case Kind::Canonical: return call(fmt::format("one{}", width), term);
      case Kind::Loose:
        return fmt::format("(ite (and (nan{0} {1}) (nan{0} {2})) {2} {1})", width, first,
                           name(term->at(1)));
      case Kind::FloatLess: return call(fmt::format("lt{}", inner), term);
      case Kind::FloatAtMost: return call(fmt::format("le{}", inner), term);
      case Kind::Float: return exact_float(term, first, name(term->operands.back()));
      default: throw std::logic_error("a term that is no number has reached the solver");
    }
  }

  Precision precision_;
};

}  // namespace

std::string write_with_bits(Terms& terms, Term formula, const TermList& wanted,
                            Precision precision) {
  return BitScript(terms, precision).write(formula, wanted);
}

}  // namespace stagecraft::prove
