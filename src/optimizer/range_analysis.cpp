// The parameters where cycles start are solved by guessing and checking: each is assumed to lie in
// one of a few wide ranges, a walk checks that every edge keeps to it, and a wrong guess is
// widened. The number of walks is bounded, so deep nests cost no more than flat code.
#include "optimizer/range_analysis.h"

#include <algorithm>
#include <bit>

namespace stagecraft::optimizer {
namespace {

constexpr int kMaxGuesses = 6;
constexpr std::size_t kRecentOrderings = 8;
constexpr Number kMaxPages = 65'536;

Range guess_for(TypeId type, const Range& seen) {
  const Bounds guesses[] = {{0, INT32_MAX}, limits_of(kI32), limits_of(kU32), {0, INT64_MAX}};
  for (const Bounds& bounds : guesses) {
    const Range guess = Range::between(type, bounds);
    if (guess.contains(seen)) return guess;
  }
  return Range::all(type);
}

Range range_of_product(TypeId type, const Range& left, const Range& right) {
  const auto product = [&](TypeId view) {
    const Bounds a = left.bounds(view);
    const Bounds b = right.bounds(view);
    if (!a.within(limits_of(kI64)) || !b.within(limits_of(kI64))) return Range::all(type);
    const auto [low, high] =
        std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    return Range::between(type, {low, high});
  };
  return product(type).meet(product(unsigned_type(type)));
}

Range range_of_bitwise(Op op, TypeId type, const Range& left, const Range& right) {
  const Bounds a = left.bounds(unsigned_type(type));
  const Bounds b = right.bounds(unsigned_type(type));
  if (op == Op::And) return Range::between(type, {0, std::min(a.high, b.high)});
  const auto width = std::bit_width(static_cast<Bits>(std::max(a.high, b.high)));
  return Range::between(type,
                        {op == Op::Or ? std::max(a.low, b.low) : 0, (Number{1} << width) - 1});
}

}  // namespace

Range range_of_operation(Op op, TypeId type, const Range& left, const Range& right) {
  const Bounds a = left.bounds(type);
  const Bounds b = right.bounds(type);
  const auto between = [&](Number low, Number high) { return Range::between(type, {low, high}); };
  const Number spans = Number{left.span()} + right.span();
  const Bits count = right.start() % bit_width(type);
  switch (op) {
    case Op::Add: {
      const Number start = Number{left.start()} + right.start();
      return between(start, start + spans);
    }
    case Op::Sub: {
      const Number start = Number{left.start()} - right.start() - right.span();
      return between(start, start + spans);
    }
    case Op::Mul: return range_of_product(type, left, right);
    case Op::Div:
      if (b.low > 0)
        return between(a.low / (a.low < 0 ? b.low : b.high),
                       a.high / (a.high < 0 ? b.high : b.low));
      break;
    case Op::Rem:
      if (b.low >= 0 && b.high > 0) return between(a.low < 0 ? 1 - b.high : 0, b.high - 1);
      break;
    case Op::Min: return between(std::min(a.low, b.low), std::min(a.high, b.high));
    case Op::Max: return between(std::max(a.low, b.low), std::max(a.high, b.high));
    case Op::And:
    case Op::Or:
    case Op::Xor: return range_of_bitwise(op, type, left, right);
    case Op::Not: return between(-1 - a.high, -1 - a.low);
    case Op::Shl:
      if (right.span() != 0) break;
      return range_of_product(type, left, Range::exactly(type, Bits{1} << count));
    case Op::Shr:
      if (right.span() != 0) break;
      return between(a.low >> count, a.high >> count);
    case Op::Clz:
    case Op::Ctz:
    case Op::Popcnt: return between(0, bit_width(type));
    default: break;
  }
  return Range::all(type);
}

RangeAnalysis::RangeAnalysis(const Function& function, const Cfg& cfg)
    : function_(function), cfg_(cfg), parameter_numbers_(function.values.size()) {
  std::uint32_t count = 0;
  for (const BlockId block : cfg.order()) {
    for (const ValueId parameter : function.blocks[block].parameters)
      parameter_numbers_[parameter] = count++;
  }
  passed_.resize(count);
  make_room();
}

void RangeAnalysis::solve(Function& function, const Cfg& cfg) {
  std::vector<ValueId> carried;
  for (const BlockId block : cfg.order()) {
    if (cfg.starts_cycle(block))
      std::ranges::copy(function.blocks[block].parameters, std::back_inserter(carried));
  }
  if (carried.empty()) return;
  RangeAnalysis analysis(function, cfg);
  analysis.is_solving_ = true;
  for (int guesses = 1;; ++guesses) {
    analysis.is_guessing_ = guesses <= kMaxGuesses;
    analysis.walk_all();
    if (!analysis.is_guessing_ || !analysis.widen_assumptions(carried)) break;
  }
  // What the edges pass under true assumptions is true as well, and tighter.
  for (const ValueId id : carried) {
    Instruction& parameter = function.values[id];
    analysis.passed_to(id).incoming->meet(Range::kept_in(parameter)).keep_in(parameter);
  }
}

void RangeAnalysis::walk_all() {
  for (const BlockId block : cfg_.order()) walk(block);
  pass_arguments(cfg_.order().back());
}

bool RangeAnalysis::widen_assumptions(const std::vector<ValueId>& carried) {
  bool widened = false;
  for (const ValueId parameter : carried) {
    Passed& passed = passed_to(parameter);
    const Range seen = passed.incoming->meet(Range::kept_in(function_.values[parameter]));
    if (passed.assumed->contains(seen)) continue;
    passed.assumed = guess_for(type_of(parameter), passed.assumed->join(seen));
    widened = true;
  }
  return widened;
}

void RangeAnalysis::pass_arguments(BlockId block) {
  const std::vector<Edge>& edges = function_.blocks[block].terminator.edges;
  for (std::size_t index = 0; index < edges.size(); ++index) {
    const Edge& edge = edges[index];
    if (edge.arguments.empty() || (!is_solving_ && cfg_.starts_cycle(edge.target))) continue;
    const Mark before = mark();
    assume_edge(block, index);
    for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
      const ValueId parameter = function_.blocks[edge.target].parameters[i];
      std::optional<Range>& incoming = passed_to(parameter).incoming;
      const Range passed = range(edge.arguments[i]);
      incoming = incoming ? incoming->join(passed) : passed;
    }
    undo(before);
  }
}

void RangeAnalysis::enter(BlockId block) {
  if (block == kEntry) {
    undo({});
    scopes_.clear();
    for (Passed& passed : passed_) passed.incoming.reset();
  } else {
    pass_arguments(scopes_.back().block);
    for (; scopes_.back().block != cfg_.dominator(block); scopes_.pop_back()) undo(scopes_.back());
  }
  scopes_.push_back(mark(block));
  for (const ValueId parameter : function_.blocks[block].parameters) {
    Passed& passed = passed_to(parameter);
    const Range kept = Range::kept_in(function_.values[parameter]);
    Range range = passed.incoming.value_or(kept);
    if (cfg_.starts_cycle(block) && is_guessing_) {
      range = range.meet(kept);
      range = *(passed.assumed =
                    guess_for(type_of(parameter), passed.assumed.value_or(range).join(range)));
    } else if (cfg_.starts_cycle(block)) {
      range = kept;
    }
    stored(parameter) = range.meet(kept);
  }
  if (const auto edges = cfg_.predecessors(block); edges.size() == 1) {
    assume_edge(edges[0].from, edges[0].index);
  }
}

void RangeAnalysis::step(ValueId value) {
  const Instruction& instruction = function_.values[value];
  if (instruction.kind == Kind::Check) return assume(instruction.inputs[0], true);
  // A query works out a sum or a condition anew, so nothing is gained by doing it here too.
  if (instruction.type == kUnit) return;
  if (instruction.kind == Kind::Scalar &&
      (is_comparison(instruction.op) || constant_operand(function_, instruction, Op::Add))) {
    return;
  }
  const Range result = instruction.kind == Kind::Select ? range_of_select(instruction)
                                                        : compute(instruction, kQueryDepth);
  stored(value) = result;
}

void RangeAnalysis::walk(BlockId block) {
  enter(block);
  for (const ValueId value : function_.blocks[block].instructions) step(value);
}

void RangeAnalysis::make_room() {
  std::size_t next = ranges_.size();
  ranges_.resize(function_.values.size());
  for (; next < ranges_.size(); ++next) {
    const Instruction& value = function_.values[id_at<ValueId>(next)];
    const bool is_known = value.kind == Kind::Constant && is_integral(value.type);
    ranges_[id_at<ValueId>(next)] =
        is_known ? Range::exactly(value.type, value.bits) : Range::all(value.type);
  }
}

RangeAnalysis::Mark RangeAnalysis::mark(BlockId block) const {
  return {block, refinements_.size(), orderings_.size()};
}

void RangeAnalysis::undo(const Mark& mark) {
  for (; refinements_.size() > mark.refinements; refinements_.pop_back()) {
    ranges_[refinements_.back().first] = refinements_.back().second;
  }
  orderings_.resize(mark.orderings);
}

void RangeAnalysis::assume_edge(BlockId block, std::size_t index) {
  const Terminator& terminator = function_.blocks[block].terminator;
  if (terminator.kind == Exit::Branch) {
    assume(terminator.operands[0], index == 0);
  } else if (terminator.kind == Exit::Switch && index < terminator.cases.size()) {
    const ValueId operand = terminator.operands[0];
    refine(operand, Range::exactly(type_of(operand), terminator.cases[index]));
  }
}

void RangeAnalysis::assume(ValueId condition, bool truth, int depth) {
  refinements_.emplace_back(condition,
                            std::exchange(stored(condition), Range::exactly(kBool, truth ? 1 : 0)));
  const Instruction& instruction = function_.values[condition];
  if (instruction.kind != Kind::Scalar || depth == 0) return;
  if (instruction.op == Op::Not) {
    assume(instruction.inputs[0], !truth, depth - 1);
  } else if (instruction.op == (truth ? Op::And : Op::Or)) {
    assume(instruction.inputs[0], truth, depth - 1);
    assume(instruction.inputs[1], truth, depth - 1);
  } else if (const auto test = as_range_test(function_, condition)) {
    refine(test->root, truth ? test->allowed : test->allowed.complement());
  } else if (is_integral_comparison(function_, instruction)) {
    const Instruction holds = truth ? instruction : inverse_of(instruction);
    if (holds.op == Op::Lt || holds.op == Op::Le) {
      assume_order(holds.inputs[0], holds.inputs[1], holds.op == Op::Lt);
    }
  }
}

void RangeAnalysis::assume_order(ValueId low, ValueId high, bool is_strict) {
  const TypeId type = type_of(low);
  const int gap = is_strict ? 1 : 0;
  const Bounds lower = bounds(low);
  const Bounds upper = bounds(high);
  refine(low, Range::between(type, {lower.low, std::min(lower.high, upper.high - gap)}));
  refine(high, Range::between(type, {std::max(upper.low, lower.low + gap), upper.high}));
  if (is_strict) orderings_.emplace_back(low, high);
}

void RangeAnalysis::refine(ValueId value, Range range, int depth) {
  const Shifted form = as_shifted(function_, value);
  const Instruction& root = function_.values[form.root];
  if (root.kind == Kind::Constant) return;
  const Range tighter = this->range(form.root).meet(range.shifted(-form.offset));
  refinements_.emplace_back(form.root, std::exchange(stored(form.root), tighter));
  if (depth == 0) return;
  if (root.type == kU64 && (root.is_scalar(Op::Add) || root.is_scalar(Op::Mul))) {
    return limit_operands(root, tighter.bounds(kU64).high, depth - 1);
  }
  if (!is_integral_cast(function_, root)) return;
  // A cast can be undone where it loses nothing.
  const ValueId source = root.inputs[0];
  if (bounds(source).within(limits_of(root.type))) {
    refine(source, Range::between(type_of(source), tighter.bounds(root.type)), depth - 1);
  } else if (bit_width(root.type) > bit_width(type_of(source))) {
    refine(source, tighter.cast(root.type, type_of(source)), depth - 1);
  }
}

/// Where an unsigned sum or product cannot wrap, its limit limits each operand. So an array that
/// ends within memory has a length whose bytes fit in 32 bits.
void RangeAnalysis::limit_operands(const Instruction& operation, Number limit, int depth) {
  const Bounds operands[] = {bounds(operation.inputs[0]), bounds(operation.inputs[1])};
  const bool adds = operation.op == Op::Add;
  if (std::max(operands[0].high, operands[1].high) > (adds ? INT64_MAX : UINT32_MAX)) return;
  for (const std::size_t side : {0, 1}) {
    const Number other = operands[1 - side].low;
    const Number high = adds ? limit - other : other == 0 ? operands[side].high : limit / other;
    if (high < operands[side].low || high >= operands[side].high) continue;
    refine(operation.inputs[side], Range::between(kU64, {operands[side].low, high}), depth);
  }
}

Range RangeAnalysis::range_at_depth(ValueId value, int depth) const {
  const Shifted form = as_shifted(function_, value);
  const Instruction& root = function_.values[form.root];
  if (root.kind == Kind::Constant && is_integral(root.type)) {
    return Range::exactly(root.type, root.bits + form.offset);
  }
  Range result = ranges_.contains(form.root) ? ranges_[form.root] : Range::all(root.type);
  const bool follows_operands = root.op == Op::Cast || root.op == Op::Mul || root.type == kBool;
  if (depth > 0 && root.kind == Kind::Scalar && follows_operands && result.span() != 0) {
    result = result.meet(compute(root, depth - 1));
  }
  return result.shifted(form.offset);
}

Range RangeAnalysis::range_of_select(const Instruction& select) {
  const auto range_if = [&](bool truth) {
    const Mark before = mark();
    assume(select.inputs[0], truth);
    const Range result = range(select.inputs[truth ? 1 : 2]);
    undo(before);
    return result;
  };
  const Range if_true = range_if(true);
  return if_true.join(range_if(false));
}

Range RangeAnalysis::compute(const Instruction& instruction, int depth) const {
  const TypeId type = instruction.type;
  if (instruction.kind == Kind::MemorySize) return Range::between(type, {0, kMaxPages});
  if (instruction.kind != Kind::Scalar) return Range::all(type);
  const TypeId operand = type_of(instruction.inputs[0]);
  if (!is_integral(type) || !is_integral(operand)) return Range::all(type);
  if (is_comparison(instruction.op)) return compare(instruction, depth);
  const Range left = range_at_depth(instruction.inputs[0], depth);
  if (instruction.op == Op::Cast) return left.cast(operand, type);
  const Range right = instruction.count == 1 ? left : range_at_depth(instruction.inputs[1], depth);
  return range_of_operation(instruction.op, type, left, right);
}

Range RangeAnalysis::compare(const Instruction& comparison, int depth) const {
  const auto truth = [](bool value) { return Range::exactly(kBool, value ? 1 : 0); };
  const Op op = comparison.op;
  const Range left = range_at_depth(comparison.inputs[0], depth);
  const Range right = range_at_depth(comparison.inputs[1], depth);
  if (op == Op::Eq || op == Op::Ne) {
    if (!left.overlaps(right)) return truth(op == Op::Ne);
    if (left.span() == 0 && right.span() == 0) return truth(op == Op::Eq);
  } else if (op == Op::Lt || op == Op::Le) {
    const Bounds a = left.bounds(type_of(comparison.inputs[0]));
    const Bounds b = right.bounds(type_of(comparison.inputs[0]));
    const int gap = op == Op::Lt ? 1 : 0;
    if (a.high + gap <= b.low) return truth(true);
    if (a.low + gap > b.high) return truth(false);
    if (depth >= kQueryDepth - 1 && is_known_below(comparison.inputs[0], comparison.inputs[1])) {
      return truth(true);
    }
  }
  return Range::all(kBool);
}

bool RangeAnalysis::is_known_below(ValueId low, ValueId high) const {
  if (orderings_.empty()) return false;
  low = without_casts(low);
  high = without_casts(high);
  const auto recent = static_cast<std::ptrdiff_t>(std::min(orderings_.size(), kRecentOrderings));
  return std::any_of(orderings_.end() - recent, orderings_.end(), [&](const auto& ordering) {
    return without_casts(ordering.second) == high && is_at_most(low, without_casts(ordering.first));
  });
}

/// Whether the second is the first plus a constant, and the sum does not wrap.
bool RangeAnalysis::is_at_most(ValueId first, ValueId second) const {
  if (first == second) return true;
  const TypeId type = type_of(first);
  const Shifted lower = as_shifted(function_, first);
  const Shifted upper = as_shifted(function_, second);
  if (lower.root != upper.root || type != type_of(second)) return false;
  const Number distance = (upper.offset - lower.offset) & mask_of(type);
  return range_at_depth(first, 0).bounds(type).high + distance <= limits_of(type).high;
}

/// Looks through the casts that leave the number as it is.
ValueId RangeAnalysis::without_casts(ValueId value) const {
  for (int depth = 0; depth < kQueryDepth; ++depth) {
    const Instruction& cast = function_.values[value];
    if (!is_integral_cast(function_, cast)) break;
    const ValueId source = cast.inputs[0];
    if (!range_at_depth(source, 0).bounds(type_of(source)).within(limits_of(cast.type))) break;
    value = source;
  }
  return value;
}

std::optional<Bits> RangeAnalysis::constant(ValueId value) const {
  if (!is_integral(type_of(value))) return std::nullopt;
  const Range known = range(value);
  if (known.span() != 0) return std::nullopt;
  return normalize(type_of(value), known.start());
}

bool RangeAnalysis::is_always_valid(const Instruction& access, const Module& module) const {
  const std::optional<Bits> base = constant_of(function_, access.inputs[0]);
  if (!base) return false;
  const Bounds position = bounds(access.inputs[1]);
  const Number start = Number{*base} + access.bits;
  const unsigned width = byte_width(location_of(function_, access).type);
  const Bounds touched{start + position.low, start + position.high + width};
  if (module.is_linked) return touched.within({0, module.static_bytes});
  // Within the array that the base names: another array may have another alias class.
  return std::any_of(module.static_arrays.begin(), module.static_arrays.end(),
                     [&](const auto& array) {
                       return array.address == *base &&
                              touched.within({array.address, array.address + array.bytes});
                     });
}

}  // namespace stagecraft::optimizer
