// Compiles the arms of a match to a decision tree, after Maranget, "Compiling pattern matching to
// good decision trees". The first row picks the value to test. Arms are join points, so no body is
// lowered twice, and a leaf without a row shows a value that no arm covers.
#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "lang/lowering.h"

namespace stagecraft::lang {
namespace {

/// Maps a value to its key, and back.
Bits flip_sign(TypeId type, Bits bits) { return is_signed(type) ? bits ^ (Bits{1} << 63) : bits; }

std::string show_key(TypeId type, Bits key) {
  if (type == kBool) return key == 0 ? "false" : "true";
  const Bits bits = flip_sign(type, key);
  return is_signed(type) ? std::to_string(static_cast<std::int64_t>(bits)) : std::to_string(bits);
}

}  // namespace

class Matcher {
 public:
  enum class Purpose : std::uint8_t {
    Match,
    Declaration,
    Catch,  ///< An error that no arm covers travels on.
  };

  Matcher(Lowering& lowering, std::vector<Arm> arms, Purpose purpose, Span span)
      : lowering_(lowering),
        module_(lowering.module_),
        builder_(lowering.builder_),
        arms_(std::move(arms)),
        purpose_(purpose),
        span_(span),
        entries_(arms_.size(), builder_.join()),
        is_reached_(arms_.size()) {}

  /// Ends the current path with the tests.
  void decide(const Operand& operand) {
    subjects_.push_back({operand});
    Rows rows;
    for (std::size_t arm = 0; arm < arms_.size(); ++arm) {
      rows.push_back({arm});
      add_test(rows.back(), 0, arms_[arm].pattern);
    }
    decide(rows);
    if (purpose_ == Purpose::Match) check_arms_are_reached();
  }

  /// Goes on in an arm with its variables bound. Gives the error, if the arm rethrows it.
  Operand enter_arm(std::size_t arm) {
    const Span span = written(arms_[arm].pattern).span;
    const std::vector<Operand> values = builder_.land(entries_[arm], span);
    if (builder_.is_dead()) return {};
    const std::vector<VariableId>& bound = facts(arms_[arm].pattern).bound;
    for (std::size_t i = 0; i < bound.size(); ++i) lowering_.bind(bound[i], values[i], span);
    return values.size() > bound.size() ? values.back() : Operand{};
  }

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

  void add_test(Row& row, std::size_t subject, PatternId pattern) const {
    while (pattern != kNo<PatternId> && facts(pattern).kind == PatternFacts::Kind::Any) {
      const PatternFacts& any = facts(pattern);
      if (any.variable != kNo<VariableId>) row.names.emplace_back(any.variable, subject);
      pattern = any.parts.empty() ? kNo<PatternId> : any.parts[0];
    }
    if (pattern != kNo<PatternId>) row.tests.push_back({subject, pattern});
  }

  void add_choices(Choices& choices, Row rest, std::size_t subject) {
    module_.charge(1 + (rest.tests.size() + rest.names.size()) / 8, span_);
    const auto test = std::find_if(rest.tests.begin(), rest.tests.end(),
                                   [&](const Test& each) { return each.subject == subject; });
    if (test == rest.tests.end()) return choices.push_back({std::move(rest)});
    const PatternId pattern = test->pattern;
    rest.tests.erase(test);
    if (facts(pattern).kind != PatternFacts::Kind::Or) {
      return choices.push_back({std::move(rest), pattern});
    }
    for (const PatternId alternative : facts(pattern).parts) {
      Row row = rest;
      add_test(row, subject, alternative);
      add_choices(choices, std::move(row), subject);
    }
  }

  void decide(const Rows& rows) {
    std::size_t first = 0;
    for (; first < rows.size() && rows[first].tests.empty() && !builder_.is_dead(); ++first) {
      take_row(rows[first]);
    }
    if (builder_.is_dead()) return;
    if (first == rows.size()) return fail();
    if (++module_.pattern_depth > kMaxNesting) {
      module_.syntax.sources.fatal(
          "NestingTooDeep", fmt::format("this takes more than {} tests in a row", kMaxNesting),
          span_);
    }
    const std::size_t subject = rows[first].tests.back().subject;
    Choices choices;
    for (std::size_t i = first; i < rows.size(); ++i) add_choices(choices, rows[i], subject);
    const Subject untested = subjects_[subject];
    switch (module_.program.types[builder_.type_of(untested.value)].kind) {
      case TypeKind::Tuple: split_tuple(choices, subject); break;
      case TypeKind::Sum: split_sum(choices, subject); break;
      case TypeKind::Array: split_string(choices, subject); break;
      default: split_scalar(choices, subject);
    }
    subjects_[subject] = untested;
    --module_.pattern_depth;
  }

  /// A repeated opcode, or a misspelt constant that binds every value, must not pass in silence.
  void check_arms_are_reached() {
    for (std::size_t arm = 0; arm < arms_.size(); ++arm) {
      const PatternId pattern = arms_[arm].pattern;
      const bool is_fallback =
          facts(pattern).kind == PatternFacts::Kind::Any && arm + 1 == arms_.size();
      if (is_reached_[arm] || is_fallback) continue;
      module_.syntax.sources.error(
          "UnreachableArm", "the arms above take every value that this one matches",
          written(pattern).span,
          "remove it, or check the spelling of the names above: an unknown one matches anything");
      return;
    }
  }

  /// The path goes on only if the row has a guard, and the guard fails.
  void take_row(const Row& row) {
    const Arm& arm = arms_[row.arm];
    is_reached_[row.arm] = true;
    const Span span = written(arm.pattern).span;
    const std::map<VariableId, std::size_t> named(row.names.begin(), row.names.end());
    std::vector<Operand> values;
    for (const VariableId variable : facts(arm.pattern).bound) {
      values.push_back(subjects_[named.at(variable)].value);
    }
    Join rejected = builder_.join();
    if (arm.guard != kNo<ExprId>) {
      // A guard only looks: if it fails, the next row needs the subject as it was.
      for (const auto& [variable, subject] : named) {
        module_.bindings[variable] = {lowering_.aggregates_.view(subjects_[subject].value, span)};
      }
      Join accepted = builder_.join();
      lowering_.test(arm.guard, accepted, rejected);
      builder_.land(accepted, span);
    }
    if (purpose_ == Purpose::Catch && lowering_.facts(arm.body).rethrows) {
      values.push_back(subjects_[0].value);
    }
    builder_.jump(entries_[row.arm], std::move(values), span);
    builder_.land(rejected, span);
  }

  void fail() {
    if (purpose_ == Purpose::Catch) return lowering_.propagate(subjects_[0].value, span_);
    const bool is_match = purpose_ == Purpose::Match;
    module_.syntax.sources.error(
        is_match ? "NonExhaustiveMatch" : "RefutablePattern",
        fmt::format("{} `{}`", is_match ? "no arm matches" : "this pattern does not match",
                    describe(0)),
        span_,
        is_match ? "add an arm for it, or a last arm `_ => ...`" : "use `match` or `if let`");
    builder_.leave_function(Exit::Unreachable, 0, {}, span_);
  }

  std::string describe(std::size_t subject) const {
    std::vector<std::string> parts;
    for (const std::size_t part : subjects_[subject].parts) parts.push_back(describe(part));
    if (parts.empty()) return subjects_[subject].shape;
    return fmt::format("{}({})", subjects_[subject].shape, fmt::join(parts, ", "));
  }

  /// For each of `count` cases, the choices that it leaves, in order. `cases_of` gives the first
  /// and last case that a pattern takes.
  std::vector<Picked> distribute(
      const Choices& choices, std::size_t count,
      const std::function<std::pair<std::size_t, std::size_t>(PatternId)>& cases_of) {
    std::vector<Picked> picked(count);
    for (std::size_t i = 0; i < choices.size(); ++i) {
      const PatternId pattern = choices[i].pattern;
      const auto [first, last] = pattern == kNo<PatternId>
                                     ? std::pair<std::size_t, std::size_t>(0, count - 1)
                                     : cases_of(pattern);
      module_.charge(last - first, span_);
      for (std::size_t each = first; each <= last; ++each) picked[each].push_back(i);
    }
    return picked;
  }

  void decide_picked(const Choices& choices, const Picked& picked, std::size_t subject) {
    const std::vector<std::size_t> parts = subjects_[subject].parts;
    Rows rows;
    for (const std::size_t i : picked) {
      rows.push_back(choices[i].rest);
      if (choices[i].pattern != kNo<PatternId>) {
        // The pattern may have fewer parts: the language hides the payload of Host.
        const std::vector<PatternId>& patterns = facts(choices[i].pattern).parts;
        for (std::size_t part = patterns.size(); part-- > 0;) {
          add_test(rows.back(), parts[part], patterns[part]);
        }
      }
      if (rows.back().tests.empty() && arms_[rows.back().arm].guard == kNo<ExprId>) break;
    }
    decide(rows);
  }

  void open(std::size_t subject, std::string shape, const std::vector<Operand>& fields) {
    subjects_[subject].shape = std::move(shape);
    subjects_[subject].parts.clear();
    for (const Operand& field : fields) {
      subjects_[subject].parts.push_back(subjects_.size());
      subjects_.push_back({field});
    }
  }

  void split_tuple(const Choices& choices, std::size_t subject) {
    const Operand tuple = subjects_[subject].value;
    const Type& type = module_.program.types[builder_.type_of(tuple)];
    std::vector<Operand> fields;
    for (std::uint32_t i = 0; i < type.fields.size(); ++i) {
      fields.push_back(lowering_.aggregates_.project(tuple, i, span_));
    }
    open(subject, type.name, fields);
    Picked all(choices.size());
    std::iota(all.begin(), all.end(), std::size_t{0});
    decide_picked(choices, all, subject);
  }

  void split_sum(const Choices& choices, std::size_t subject) {
    const Operand sum = subjects_[subject].value;
    const TypeId id = builder_.type_of(sum);
    const Type& type = module_.program.types[id];
    const std::vector<Picked> picked =
        distribute(choices, type.constructors.size(), [&](PatternId pattern) {
          return std::pair<std::size_t, std::size_t>(facts(pattern).variant,
                                                     facts(pattern).variant);
        });
    const auto shape = [&](std::uint32_t i) {
      return type.name + "::" + type.constructors[i].name;
    };
    const auto is_named = [&](std::size_t i) { return choices[i].pattern != kNo<PatternId>; };
    // The variants that no pattern names share one subtree. A caught error is rebuilt instead, so
    // that what is raised again has a known tag.
    const bool is_error = purpose_ == Purpose::Catch && subject == 0;
    Join unnamed = builder_.join();
    std::uint32_t first_unnamed = 0;
    std::vector<Edge> edges = builder_.fork(Exit::Case, {sum}, picked.size(), span_);
    for (std::uint32_t i = 0; i < edges.size(); ++i) {
      const std::vector<Operand> fields = builder_.resume(std::move(edges[i]));
      if (!is_error && std::none_of(picked[i].begin(), picked[i].end(), is_named)) {
        if (unnamed.edges.empty()) first_unnamed = i;
        builder_.jump(unnamed, {}, span_);
        continue;
      }
      if (is_error) subjects_[0].value = lowering_.aggregates_.construct(id, i, fields, span_);
      open(subject, shape(i), fields);
      decide_picked(choices, picked[i], subject);
    }
    builder_.land(unnamed, span_);
    const bool has_fields = !type.constructors[first_unnamed].fields.empty();
    open(subject, shape(first_unnamed) + (has_fields ? "(..)" : ""), {});
    if (!builder_.is_dead()) decide_picked(choices, picked[first_unnamed], subject);
  }

  void split_string(const Choices& choices, std::size_t subject) {
    const auto string_of = [&](PatternId pattern) {
      return lowering_.constant(written(pattern).head);
    };
    std::vector<Operand> strings;
    std::map<Bits, std::size_t> positions;
    for (const Choice& choice : choices) {
      if (choice.pattern == kNo<PatternId>) continue;
      const Operand string = string_of(choice.pattern);
      if (positions.emplace(string.bits, strings.size()).second) strings.push_back(string);
    }
    const std::vector<Picked> picked =
        distribute(choices, strings.size() + 1, [&](PatternId pattern) {
          const std::size_t position = positions[string_of(pattern).bits];
          return std::pair(position, position);
        });
    for (std::size_t i = 0; i < strings.size(); ++i) {
      Join differ = builder_.join();
      lowering_.aggregates_.require_equal(strings[i], subjects_[subject].value, differ, span_);
      decide_picked(choices, picked[i], subject);
      builder_.land(differ, span_);
    }
    decide_picked(choices, picked.back(), subject);
  }

  // Tests on integers and booleans: the patterns cut the type into intervals.

  void split_scalar(const Choices& choices, std::size_t subject) {
    const Operand value = subjects_[subject].value;
    const TypeId type = builder_.type_of(value);
    if (!is_integer(type) && type != kBool) {
      // Only alternatives that match anything, such as `_ | _`, get here.
      return decide_picked(choices, distribute(choices, 1, {})[0], subject);
    }
    const Interval all = interval_of(kNo<PatternId>, type);
    std::set<Bits> cuts{all.low};
    for (const Choice& choice : choices) {
      const Interval taken = interval_of(choice.pattern, type);
      cuts.insert(taken.low);
      if (taken.high < all.high) cuts.insert(taken.high + 1);
    }
    const std::vector<Bits> starts(cuts.begin(), cuts.end());
    const auto position = [&](Bits key) -> std::size_t {
      return std::upper_bound(starts.begin(), starts.end(), key) - starts.begin() - 1;
    };
    const std::vector<Picked> picked = distribute(choices, starts.size(), [&](PatternId pattern) {
      const Interval taken = interval_of(pattern, type);
      return std::pair(position(taken.low), position(taken.high));
    });

    // Intervals that leave the same choices share one subtree.
    std::map<Picked, Join> subtrees;
    std::vector<Interval> intervals;
    std::vector<Join*> targets;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      intervals.push_back({starts[i], i + 1 < starts.size() ? starts[i + 1] - 1 : all.high});
      targets.push_back(&subtrees.try_emplace(picked[i], builder_.join()).first->second);
    }
    dispatch(value, intervals, targets);
    for (std::size_t i = 0; i < starts.size(); ++i) {
      if (targets[i]->edges.empty()) continue;
      builder_.land(*targets[i], span_);
      open(subject,
           show_key(type, std::clamp(flip_sign(type, 0), intervals[i].low, intervals[i].high)), {});
      decide_picked(choices, picked[i], subject);
    }
  }

  Interval interval_of(PatternId id, TypeId type) {
    if (id == kNo<PatternId>) {
      if (type == kBool) return {0, 1};
      return {flip_sign(type, smallest_value(type)), flip_sign(type, largest_value(type))};
    }
    const Pattern& pattern = written(id);
    const auto key = [&](ExprId bound) { return flip_sign(type, lowering_.constant(bound).bits); };
    if (pattern.kind != Pattern::Kind::Range) return {key(pattern.head), key(pattern.head)};
    Interval interval = interval_of(kNo<PatternId>, type);
    if (pattern.head != kNo<ExprId>) interval.low = key(pattern.head);
    if (pattern.high == kNo<ExprId>) return interval;
    interval.high = key(pattern.high);
    if (pattern.is_inclusive ? interval.high < interval.low : interval.high <= interval.low) {
      module_.syntax.sources.error("InvalidPattern", "this range is empty", pattern.span);
      return {interval.low, interval.low};
    }
    if (!pattern.is_inclusive) --interval.high;
    return interval;
  }

  /// One Switch takes the single values, and a chain of comparisons the wider intervals.
  void dispatch(const Operand& value, const std::vector<Interval>& intervals,
                const std::vector<Join*>& targets) {
    const TypeId type = builder_.type_of(value);
    if (type == kBool) return builder_.branch(value, *targets.back(), *targets.front(), span_);
    const auto start = [&](std::size_t i) {
      return Operand::literal(type, flip_sign(type, intervals[i].low));
    };
    std::vector<std::size_t> single;
    std::vector<std::size_t> wide;
    for (std::size_t i = 0; i < intervals.size(); ++i) {
      // The chain takes a value that it would send to the right place anyway, and at least one.
      const bool is_default =
          wide.empty() ? i + 1 == intervals.size() : targets[i] == targets[wide.back()];
      (intervals[i].low == intervals[i].high && !is_default ? single : wide).push_back(i);
    }
    if (!single.empty()) {
      std::vector<Operand> operands{value};
      for (const std::size_t i : single) operands.push_back(start(i));
      std::vector<Edge> edges =
          builder_.fork(Exit::Switch, std::move(operands), single.size() + 1, span_);
      for (std::size_t i = 0; i < single.size(); ++i) {
        builder_.resume(std::move(edges[i]));
        builder_.jump(*targets[single[i]], {}, span_);
      }
      builder_.resume(std::move(edges.back()));
    }
    for (std::size_t i = 0; i + 1 < wide.size(); ++i) {
      if (targets[wide[i]] == targets[wide[i + 1]]) continue;
      const Operand is_above = builder_.emit(Op::Ge, {value, start(wide[i + 1])}, kBool, span_);
      lowering_.aggregates_.require(is_above, *targets[wide[i]], span_);
    }
    builder_.jump(*targets[wide.back()], {}, span_);
  }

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

void Lowering::bind_pattern(PatternId pattern, const Operand& subject) {
  if (builder_.is_dead()) return;
  const Span span = module_.syntax.patterns[pattern].span;
  Matcher matcher(*this, {{pattern}}, Matcher::Purpose::Declaration, span);
  matcher.decide(subject);
  matcher.enter_arm(0);
}

void Lowering::arms(const Expr& choice, const Operand& subject, Target& target) {
  if (builder_.is_dead()) return;
  const bool is_catch = choice.kind == ExprKind::Try;
  Matcher matcher(*this, choice.arms, is_catch ? Matcher::Purpose::Catch : Matcher::Purpose::Match,
                  is_catch ? choice.span : node(choice.children[0]).span);
  matcher.decide(subject);
  for (std::size_t i = 0; i < choice.arms.size(); ++i) {
    const Operand caught = matcher.enter_arm(i);
    if (is_catch) caught_.push_back(caught);
    into(choice.arms[i].body, target);
    if (is_catch) caught_.pop_back();
  }
}

}  // namespace stagecraft::lang
