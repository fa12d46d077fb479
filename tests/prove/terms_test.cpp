// The builders rewrite what they are given. Whatever they make of a random expression must have the
// value that plain arithmetic gives, on their own and on Z3.
#include <gtest/gtest.h>

#include <random>

#include "solving.h"

namespace stagecraft::prove {
namespace {

class RandomTerms {
 public:
  struct Known {
    Term term;
    Bits value;
  };

  RandomTerms(Terms& terms, std::uint64_t seed) : t_(terms), random_(seed) {
    for (const unsigned width : {8, 16, 32, 32, 32, 64, 64}) {
      numbers.push_back(
          variables.emplace_back(Known{t_.variable(width), some_bits() & ones(width)}));
    }
    Bytes bytes(40);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random_());
    memories_ = {{t_.data(bytes), [bytes](std::uint32_t at) {
                    return at < bytes.size() ? bytes[at] : std::uint8_t{0};
                  }}};
    for (int i = 0; i < 60; ++i)
      random_() % 5 == 0 ? memories_.push_back(next_memory()) : numbers.push_back(next_number());
  }

  std::vector<Known> variables, numbers;

 private:
  struct Memory {
    Term term;
    std::function<std::uint8_t(std::uint32_t)> byte;
  };

  static std::int64_t signed_of(const Known& each) {
    const unsigned spare = 64U - each.term->width;
    return static_cast<std::int64_t>(each.value << spare) >> spare;
  }

  Bits some_bits() {
    const Bits power = Bits{1} << random_() % 64;
    const std::array<Bits, 7> choices{
        random_() % 12, random_() % 40, -(random_() % 4), power, power - 1, 255, random_()};
    return choices[random_() % choices.size()];
  }

  Known pick(unsigned width) {
    if (const Term number = t_.number(width, some_bits()); random_() % 4 == 0)
      return {number, number->bits};
    const Known from =
        numbers[numbers.size() - 1 - random_() % (random_() % 2 == 0 ? 4 : numbers.size())];
    const bool is_signed = random_() % 4 == 0;
    return {t_.resize(from.term, width, is_signed),
            (is_signed ? signed_of(from) : from.value) & ones(width)};
  }

  Known address() {
    const Known base = pick(32);
    const Bits mask = std::array<Bits, 5>{0, 0, 15, 24, ones(32)}[random_() % 5],
               offset = random_() % 24;
    return {t_.add(t_.both(base.term, t_.number(32, mask)), offset),
            ((base.value & mask) + offset) & ones(32)};
  }

  Memory next_memory() {
    const Memory old = memories_.back(), other = memories_[random_() % memories_.size()];
    const Known at = address(), count = address(), value = pick(8U << random_() % 4),
                condition = pick(1);
    const auto first = static_cast<std::uint32_t>(at.value);
    switch (random_() % 8) {
      case 0:
        return {t_.shifted(old.term, at.term),
                [=](std::uint32_t i) { return old.byte(i + first); }};
      case 1:
        return {t_.ite(condition.term, old.term, other.term),
                condition.value != 0 ? old.byte : other.byte};
      case 2:
        return {t_.repeat(old.term, first % 12 + 1),
                [=](std::uint32_t i) { return old.byte(i % (first % 12 + 1)); }};
      case 3:
        return {t_.patch(old.term, at.term, count.term, other.term), [=](std::uint32_t i) {
                  return i - first < count.value ? other.byte(i) : old.byte(i);
                }};
      default:
        return {t_.store(old.term, at.term, value.term), [=](std::uint32_t i) {
                  return i - first < value.term->width / 8U
                             ? static_cast<std::uint8_t>(value.value >> 8 * (i - first))
                             : old.byte(i);
                }};
    }
  }

  Known next_number() {
    const unsigned width = random_() % 8 == 0 ? 1 : 8U << random_() % 4;
    const Known left = pick(width), right = pick(width), condition = pick(1);
    const Bits a = left.value, b = right.value;
    const auto made = [&](Kind kind, Bits value) {
      const Term term = t_.binary(kind, left.term, right.term);
      return Known{term, value & ones(term->width)};
    };
    const bool is_divisible = signed_of(right) != 0 && signed_of(right) != -1;
    switch (random_() % (width == 1 ? 5 : 22)) {
      case 0: return made(Kind::And, a & b);
      case 1: return made(Kind::Or, a | b);
      case 2: return made(Kind::Xor, a ^ b);
      case 3: return made(Kind::Equal, a == b ? 1 : 0);
      case 4: return {t_.ite(condition.term, left.term, right.term), condition.value != 0 ? a : b};
      case 5: return made(Kind::Below, a < b ? 1 : 0);
      case 6: return made(Kind::Less, signed_of(left) < signed_of(right) ? 1 : 0);
      case 7: return {t_.add(left.term, right.term), (a + b) & ones(width)};
      case 8: return {t_.sub(left.term, right.term), (a - b) & ones(width)};
      case 9: return made(Kind::Mul, a * b);
      case 10: return made(Kind::Udiv, b == 0 ? ~Bits{0} : a / b);
      case 11: return made(Kind::Urem, b == 0 ? a : a % b);
      case 12: return is_divisible ? made(Kind::Sdiv, signed_of(left) / signed_of(right)) : left;
      case 13: return is_divisible ? made(Kind::Srem, signed_of(left) % signed_of(right)) : left;
      case 14: return made(Kind::Shl, b < width ? a << b : 0);
      case 15: return made(Kind::Lshr, b < width ? a >> b : 0);
      case 16: return made(Kind::Ashr, signed_of(left) >> std::min<Bits>(b, 63));
      case 17: return width < 64 ? made(Kind::Concat, a << width | b) : right;
      default: break;
    }
    const Known at = address();
    Bits value = 0;
    for (unsigned i = 0; i < width / 8; ++i)
      value |= Bits{memories_.back().byte(static_cast<std::uint32_t>(at.value + i))} << 8 * i;
    return {t_.load(memories_.back().term, at.term, width), value};
  }

  Terms& t_;
  std::mt19937_64 random_;
  std::vector<Memory> memories_;
};

TEST(ProofTerms, RewritingKeepsTheValue) {
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    Terms t;
    const RandomTerms made(t, seed);
    Substitution known(t, kInput);
    for (const auto& [variable, value] : made.variables)
      known.set(variable, t.like(variable, value));
    for (const auto& [term, value] : made.numbers) {
      ASSERT_TRUE(known(term)->is(value)) << "seed " << seed << ", term " << term->id;
      ASSERT_TRUE(term->low <= value && value <= term->high && (value & ones(term->zeros)) == 0)
          << "seed " << seed << ", term " << term->id;
    }
  }
}

TEST(ProofTerms, TheSolverIsToldTheSame) {
  Terms t;
  Term given = t.truth(true);
  TermList asked;
  std::vector<Bits> expected;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const RandomTerms made(t, seed);
    for (const auto& [variable, value] : made.variables)
      given = t.both(given, t.equal(variable, t.like(variable, value)));
    for (const auto& [term, value] : made.numbers) {
      asked.push_back(term);
      expected.push_back(value);
    }
  }
  testing::expect_values(t, given, asked, expected);
}

TEST(ProofTerms, AnAnswerAfterAnErrorIsNone) {
  Terms t;
  t.deadline = Clock::now() + std::chrono::minutes(5);
  Solver solver(t, [](const std::string&, double) { return "(error \"line 9\")\nunsat\n"; });
  EXPECT_THROW(solver.solve(t.variable(1)), Undecided);
}

}  // namespace
}  // namespace stagecraft::prove
