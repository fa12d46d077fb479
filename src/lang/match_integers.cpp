// Tests on integers and booleans: the patterns cut the type into intervals.
#include <algorithm>
#include <map>
#include <set>

#include "lang/builtins.h"
#include "lang/matcher.h"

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

Matcher::Interval Matcher::interval_of(PatternId id, TypeId type) {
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

void Matcher::split_scalar(const Choices& choices, std::size_t subject) {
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

/// One Switch takes the single values, and a chain of comparisons the wider intervals.
void Matcher::dispatch(const Operand& value, const std::vector<Interval>& intervals,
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

}  // namespace stagecraft::lang
