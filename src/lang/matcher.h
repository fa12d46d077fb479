// Compiles the arms of a match to a decision tree, after Maranget, "Compiling pattern matching to
// good decision trees". The first row picks the value to test. Arms are join points, so no body is
// lowered twice, and a leaf without a row shows a value that no arm covers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "lang/lowering.h"

namespace stagecraft::lang {

class Matcher {
 public:
  enum class Purpose : std::uint8_t {
    Match,
    Declaration,
    Catch,  ///< An error that no arm covers travels on.
  };

  Matcher(Lowering& lowering, std::vector<Arm> arms, Purpose purpose, Span span);

  /// Ends the current path with the tests.
  void decide(const Operand& operand);
  /// Goes on in an arm with its variables bound. Gives the error, if the arm rethrows it.
  Operand enter_arm(std::size_t arm);

 private:
  /// The matched value, or a part of it, and what the tests on this path showed about it.
  struct Subject {
    Operand value{};
    std::string shape = "_";
    std::vector<std::size_t> parts{};
  };

  struct Test {
    std::size_t subject = 0;
    PatternId pattern{};
  };

  struct Row {
    std::size_t arm = 0;
    std::vector<Test> tests{};  ///< The next one is at the back.
    std::vector<std::pair<VariableId, std::size_t>> names{};
  };

  /// A row with its test of one subject taken out. kNo stands for no test.
  struct Choice {
    Row rest{};
    PatternId pattern = kNo<PatternId>;
  };

  using Rows = std::vector<Row>;
  using Choices = std::vector<Choice>;
  using Picked = std::vector<std::size_t>;  ///< Positions in a Choices.

  /// Integers as unsigned keys in the same order.
  struct Interval {
    Bits low = 0;
    Bits high = 0;
  };

  const PatternFacts& facts(PatternId id) const { return module_.semantics.patterns[id]; }
  const Pattern& written(PatternId id) const { return module_.syntax.patterns[id]; }

  void add_test(Row& row, std::size_t subject, PatternId pattern) const;
  void add_choices(Choices& choices, Row rest, std::size_t subject);
  void decide(const Rows& rows);
  void check_arms_are_reached();
  void take_row(const Row& row);
  void fail();
  std::string describe(std::size_t subject) const;

  std::vector<Picked> distribute(
      const Choices& choices, std::size_t count,
      const std::function<std::pair<std::size_t, std::size_t>(PatternId)>& cases_of);
  void decide_picked(const Choices& choices, const Picked& picked, std::size_t subject);
  void open(std::size_t subject, std::string shape, const std::vector<Operand>& fields);
  void split_tuple(const Choices& choices, std::size_t subject);
  void split_sum(const Choices& choices, std::size_t subject);
  void split_string(const Choices& choices, std::size_t subject);

  // match_integers.cpp
  void split_scalar(const Choices& choices, std::size_t subject);
  Interval interval_of(PatternId pattern, TypeId type);
  void dispatch(const Operand& value, const std::vector<Interval>& intervals,
                const std::vector<Join*>& targets);

  Lowering& lowering_;
  Module& module_;
  FunctionBuilder& builder_;
  std::vector<Arm> arms_;
  Purpose purpose_;
  Span span_;
  std::vector<Join> entries_;
  std::vector<bool> is_reached_;
  std::vector<Subject> subjects_;
};

}  // namespace stagecraft::lang
