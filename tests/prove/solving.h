#pragma once

#include <gtest/gtest.h>

#include "audit/proof.h"
#include "prove/solver.h"

namespace stagecraft::testing {

/// `given` fixes the variables. Z3 gets the terms with bits, and those that need no unknown
/// function also with integers.
inline void expect_values(prove::Terms& t, prove::Term given, const prove::TermList& asked,
                          const std::vector<Bits>& expected,
                          const std::vector<std::string>& names = {}) {
  prove::TermList linear;
  bool is_loose = false;
  for (const prove::Term term : asked) {
    prove::write_with_integers(t, t.truth(true), {term}, is_loose);
    if (!is_loose && !prove::has_abstraction(term)) linear.push_back(term);
  }
  ASSERT_GT(linear.size(), asked.size() / 3);
  const auto solve = [](const std::string& script, const prove::TermList& wanted) {
    return prove::read_values(find_solver()(script, 300), wanted);
  };
  const prove::Model with_bits =
      solve(prove::write_with_bits(t, given, asked, prove::Precision::Exact), asked);
  const prove::Model with_integers =
      solve(prove::write_with_integers(t, given, linear, is_loose), linear);
  for (std::size_t i = 0; i < asked.size(); ++i) {
    const std::string name = names.empty() ? std::to_string(i) : names[i];
    EXPECT_EQ(with_bits.at(asked[i]), expected[i]) << "with bits, " << name;
    if (!with_integers.contains(asked[i])) continue;
    EXPECT_EQ(with_integers.at(asked[i]), expected[i]) << "with integers, " << name;
  }
}

}  // namespace stagecraft::testing
