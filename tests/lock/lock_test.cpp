// released.txt holds what commit 946ea03 gave for these cases. It is never recorded again.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "lock/cases.h"
#include "support/files.h"

namespace stagecraft::lock {
namespace {

/// The results after `[name]`.
const std::vector<std::string>& released(const std::string& name) {
  static const auto sections = [] {
    std::map<std::string, std::vector<std::string>> found;
    std::istringstream words(testing::read_text(testing::source_path("tests/lock/released.txt")));
    std::string section;
    for (std::string word; words >> word;) {
      if (word.starts_with('[')) {
        section = word;
      } else {
        found[section].push_back(word);
      }
    }
    return found;
  }();
  return sections.at("[" + name + "]");
}

/// Without the request hash, which a hashed allowance would move whatever the engine did.
std::string residual_part(const std::string& result) { return result.substr(6); }

class LockedFamily : public ::testing::TestWithParam<Family> {};

TEST_P(LockedFamily, GivesWhatTheReleaseGave) {
  const Family& family = GetParam();
  const std::vector<std::string>& expected = released(family.name);
  ASSERT_EQ(expected.size(), family.seeds);
  for (std::uint64_t seed = 0; seed < family.seeds; ++seed) {
    ASSERT_EQ(family.result(seed), expected[seed]) << "seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(Lock, LockedFamily, ::testing::ValuesIn(families()),
                         [](const auto& each) { return each.param.name; });

class LockedBoundary : public ::testing::TestWithParam<Boundary> {};

TEST_P(LockedBoundary, HoldsBothSidesAndFailsIfItsThresholdMoves) {
  const Boundary& boundary = GetParam();
  const Policy& policy = policy_named(boundary.policy);
  const auto* const field =
      std::ranges::find(kAllowanceFields, boundary.threshold, &AllowanceField::name);
  for (const std::uint64_t side : {0, 1}) {
    const Case program = boundary.program(boundary.last + side);
    const std::string& expected = released(boundary.threshold).at(side);
    EXPECT_EQ(result_of(program, policy), expected) << "side " << side;
    if (field == kAllowanceFields.end()) continue;
    Policy moved = policy;
    moved.allowances.*field->member += (side == 0) == (boundary.moves == Moves::Inversely) ? 1 : -1;
    if (boundary.moves == Moves::OnlyDown && side == 1) continue;
    EXPECT_NE(residual_part(result_of(program, moved)), residual_part(expected)) << "side " << side;
  }
}

INSTANTIATE_TEST_SUITE_P(Lock, LockedBoundary, ::testing::ValuesIn(boundaries()),
                         [](const auto& each) { return each.param.threshold; });

}  // namespace
}  // namespace stagecraft::lock
