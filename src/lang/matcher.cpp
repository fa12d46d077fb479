#include "lang/matcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace stagecraft::lang {

Matcher::Matcher(Lowering& lowering, std::vector<Arm> arms, Purpose purpose, Span span)
    : lowering_(lowering),
      module_(lowering.module_),
      builder_(lowering.builder_),
      arms_(std::move(arms)),
      purpose_(purpose),
      span_(span),
      entries_(arms_.size(), builder_.join()),
      is_reached_(arms_.size()) {}

void Matcher::decide(const Operand& operand) {
  subjects_.push_back({operand});
  Rows rows;
  for (std::size_t arm = 0; arm < arms_.size(); ++arm) {
    rows.push_back({arm});
    add_test(rows.back(), 0, arms_[arm].pattern);
  }
  decide(rows);
  if (purpose_ == Purpose::Match) check_arms_are_reached();
}

/// A repeated opcode, or a misspelt constant that binds every value, must not pass in silence.
void Matcher::check_arms_are_reached() {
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

Operand Matcher::enter_arm(std::size_t arm) {
  const Span span = written(arms_[arm].pattern).span;
  const std::vector<Operand> values = builder_.land(entries_[arm], span);
  if (builder_.is_dead()) return {};
  const std::vector<VariableId>& bound = facts(arms_[arm].pattern).bound;
  for (std::size_t i = 0; i < bound.size(); ++i) lowering_.bind(bound[i], values[i], span);
  return values.size() > bound.size() ? values.back() : Operand{};
}

void Matcher::add_test(Row& row, std::size_t subject, PatternId pattern) const {
  while (pattern != kNo<PatternId> && facts(pattern).kind == PatternFacts::Kind::Any) {
    const PatternFacts& any = facts(pattern);
    if (any.variable != kNo<VariableId>) row.names.emplace_back(any.variable, subject);
    pattern = any.parts.empty() ? kNo<PatternId> : any.parts[0];
  }
  if (pattern != kNo<PatternId>) row.tests.push_back({subject, pattern});
}

void Matcher::add_choices(Choices& choices, Row rest, std::size_t subject) {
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

void Matcher::decide(const Rows& rows) {
  std::size_t first = 0;
  for (; first < rows.size() && rows[first].tests.empty() && !builder_.is_dead(); ++first) {
    take_row(rows[first]);
  }
  if (builder_.is_dead()) return;
  if (first == rows.size()) return fail();
  if (++module_.pattern_depth > kMaxNesting) {
    module_.syntax.sources.fatal("NestingTooDeep",
                                 fmt::format("this takes more than {} tests in a row", kMaxNesting),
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

/// The path goes on only if the row has a guard, and the guard fails.
void Matcher::take_row(const Row& row) {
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

void Matcher::fail() {
  if (purpose_ == Purpose::Catch) return lowering_.propagate(subjects_[0].value, span_);
  const bool is_match = purpose_ == Purpose::Match;
  module_.syntax.sources.error(
      is_match ? "NonExhaustiveMatch" : "RefutablePattern",
      fmt::format("{} `{}`", is_match ? "no arm matches" : "this pattern does not match",
                  describe(0)),
      span_, is_match ? "add an arm for it, or a last arm `_ => ...`" : "use `match` or `if let`");
  builder_.leave_function(Exit::Unreachable, 0, {}, span_);
}

std::string Matcher::describe(std::size_t subject) const {
  std::vector<std::string> parts;
  for (const std::size_t part : subjects_[subject].parts) parts.push_back(describe(part));
  if (parts.empty()) return subjects_[subject].shape;
  return fmt::format("{}({})", subjects_[subject].shape, fmt::join(parts, ", "));
}

/// For each of `count` cases, the choices that it leaves, in order. `cases_of` gives the first and
/// last case that a pattern takes.
std::vector<Matcher::Picked> Matcher::distribute(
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

void Matcher::decide_picked(const Choices& choices, const Picked& picked, std::size_t subject) {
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

void Matcher::open(std::size_t subject, std::string shape, const std::vector<Operand>& fields) {
  subjects_[subject].shape = std::move(shape);
  subjects_[subject].parts.clear();
  for (const Operand& field : fields) {
    subjects_[subject].parts.push_back(subjects_.size());
    subjects_.push_back({field});
  }
}

void Matcher::split_tuple(const Choices& choices, std::size_t subject) {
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

void Matcher::split_sum(const Choices& choices, std::size_t subject) {
  const Operand sum = subjects_[subject].value;
  const TypeId id = builder_.type_of(sum);
  const Type& type = module_.program.types[id];
  const std::vector<Picked> picked =
      distribute(choices, type.constructors.size(), [&](PatternId pattern) {
        return std::pair<std::size_t, std::size_t>(facts(pattern).variant, facts(pattern).variant);
      });
  const auto shape = [&](std::uint32_t i) { return type.name + "::" + type.constructors[i].name; };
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

void Matcher::split_string(const Choices& choices, std::size_t subject) {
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

}  // namespace stagecraft::lang
