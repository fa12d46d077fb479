#include "optimizer/windows.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "optimizer/editing.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxWindows = 4;
constexpr int kMaxChain = 8;
constexpr int kMaxPrologue = 32;
constexpr Number kLargestLimit = UINT32_MAX;
/// How far past its start a counter is expected, so that a small step back stays in its array.
constexpr Number kLikelyProgress = 256;

bool only_moves(const Function& function, const Instruction& instruction) {
  return constant_operand(function, instruction, Op::Add) ||
         (is_integral_cast(function, instruction) &&
          function.values[instruction.inputs[0]].type != kBool);
}

/// What the function puts in the word as it starts, as a guest does that spills a pointer.
Bits first_content(const Function& function, const Instruction& load) {
  const std::vector<ValueId>& start = function.blocks[kEntry].instructions;
  for (const ValueId value : start | std::views::take(kMaxPrologue)) {
    const Instruction& store = function.values[value];
    if (store.kind == Kind::Store &&
        location_of(function, store).is_same(location_of(function, load)))
      return constant_of(function, store.inputs[2]).value_or(0);
  }
  return 0;
}

/// The constants among the terms of the value, or of its first value. It only steers a guess.
Bits constant_part(const LoopView& view, ValueId value, int depth = kMaxChain) {
  const Instruction& made = view.function.values[value];
  if (made.kind == Kind::Constant) return made.bits;
  if (depth == 0) return 0;
  if (made.kind == Kind::Load) return first_content(view.function, made);
  if (made.is_scalar(Op::Add))
    return constant_part(view, made.inputs[0], depth - 1) +
           constant_part(view, made.inputs[1], depth / 2);
  if (made.kind != Kind::Parameter || !view.homes.contains(value)) return 0;
  const LoopId id = view.cfg.loop_of(view.homes[value]);
  if (id == kNoLoop || !view.cfg.holds(view.cfg.loops()[id], view.loop.header)) return 0;
  const LoopView around{view.function, view.cfg, view.cfg.loops()[id], view.homes};
  const std::optional<std::size_t> position = around.position_of(value);
  return position ? constant_part(view, around.entry().arguments[*position], depth - 1) : 0;
}

/// Of the offsets that equal `offset` modulo the type's width, the one that brings `likely` nearest
/// to `allowed`.
Number nearest_offset(Number offset, TypeId type, Number likely, const Bounds& allowed) {
  const Number excess = likely + offset - (allowed.low + allowed.high) / 2;
  return offset - excess + nearest_to_zero(type, static_cast<Bits>(excess));
}

void confine(Bounds& bounds, const Bounds& allowed, Number offset) {
  bounds = {std::max(bounds.low, allowed.low - offset),
            std::min(bounds.high, allowed.high - offset)};
}

}  // namespace

Windows::Windows(const LoopView& view, Exits exits)
    : view_(view), function_(view.function), exits_(exits) {
  std::set reached{view.loop.header};
  for (const BlockId block : view.cfg.blocks_of(view.loop)) {
    if (!reached.contains(block)) continue;
    visit(block);
    const std::vector<Edge>& edges = function_.blocks[block].terminator.edges;
    const bool is_settled = !edges_.empty() && edges_.back().from == block;
    for (std::uint32_t i = 0; i < edges.size(); ++i) {
      if (!is_settled || i == edges_.back().index) reached.insert(edges[i].target);
    }
  }
}

void Windows::visit(BlockId block) {
  blocks_.push_back(block);
  for (const ValueId value : function_.blocks[block].instructions) {
    const Instruction& check = function_.values[value];
    if (check.kind == Kind::Check && settle(block, check.inputs[0], true, Role::Error))
      checks_.push_back(value);
  }
  if (function_.blocks[block].terminator.kind == Exit::Branch) visit_branch(block);
}

void Windows::visit_branch(BlockId block) {
  const Terminator& branch = function_.blocks[block].terminator;
  for (const std::uint32_t side : {0U, 1U}) {
    const BlockId taken = branch.edges[side].target;
    const BlockId other = branch.edges[1 - side].target;
    if (!view_.cfg.holds(view_.loop, taken)) continue;
    Role role = function_.blocks[other].terminator.kind == Exit::Raise ? Role::Error : Role::Exit;
    if (view_.cfg.holds(view_.loop, other)) {
      const std::optional<Test> test = as_test(branch.operands[0], true);
      if (!test || !tests_root(taken, test->root) || !tests_root(other, test->root)) return;
      role = Role::Choice;
    }
    if (settle(block, branch.operands[0], side == 0, role)) return edges_.push_back({block, side});
  }
}

std::optional<Windows::Test> Windows::as_test(ValueId condition, bool truth) const {
  Instruction holds = function_.values[condition];
  if (!is_integral_comparison(function_, holds)) return std::nullopt;
  if (!truth) holds = inverse_of(holds);
  Test test{holds.op, holds.inputs[0], holds.inputs[1], kNoValue};
  if (constant_of(function_, test.tested) || !view_.is_invariant(test.bound))
    test = {mirrored(test.op), test.bound, test.tested, kNoValue};
  test.root = test.tested;
  for (int depth = 0; only_moves(function_, function_.values[test.root]); ++depth) {
    if (depth == kMaxChain) return std::nullopt;
    test.root = function_.values[test.root].inputs[0];
  }
  if (!is_integer(function_.values[test.root].type) || constant_of(function_, test.root))
    return std::nullopt;
  return test;
}

/// Whether the block ends by testing the root for an error.
bool Windows::tests_root(BlockId block, ValueId root) const {
  const Terminator& end = function_.blocks[block].terminator;
  const auto raises = [&](const Edge& edge) {
    return function_.blocks[edge.target].terminator.kind == Exit::Raise;
  };
  if (end.kind != Exit::Branch || std::ranges::none_of(end.edges, raises)) return false;
  const std::optional<Test> test = as_test(end.operands[0], true);
  return test && test->root == root;
}

bool Windows::settle(BlockId block, ValueId condition, bool truth, Role role) {
  const std::optional<Test> test = as_test(condition, truth);
  if (!test || (role == Role::Exit && exits_ == Exits::None)) return false;
  if (!view_.is_invariant(test->bound) || !view_.follows_from(test->root, view_.carried())) {
    const Loop& innermost = view_.cfg.loops()[view_.cfg.loop_of(block)];
    const LoopView inner{function_, view_.cfg, innermost, view_.homes};
    leaves_inner_test_ |= role == Role::Error && !inner.is_cold() &&
                          inner.is_invariant(test->bound) &&
                          inner.follows_from(test->root, inner.carried());
    return false;
  }
  if (exits_ == Exits::All && !view_.step_of(test->root)) return false;
  const auto found = std::ranges::find(windows_, test->root, &Window::root);
  if (found == windows_.end() &&
      (windows_.size() == kMaxWindows || (role == Role::Exit && exits_ != Exits::All))) {
    return false;
  }
  Window window = found != windows_.end() ? *found : window_of(test->root);
  if (!narrow(window, *test, role) || window.bounds.low > window.bounds.high) return false;
  const Number likely = std::clamp(window.likely, window.bounds.low, window.bounds.high);
  if (std::exchange(window.likely, likely) != likely && role == Role::Choice) return false;
  (found != windows_.end() ? *found : windows_.emplace_back()) = std::move(window);
  if (role != Role::Exit) ++saved_tests_;
  return true;
}

Windows::Window Windows::window_of(ValueId root) const {
  const TypeId type = function_.values[root].type;
  const Number likely = nearest_to_zero(type, constant_part(view_, root)) + kLikelyProgress;
  return {root, likely, {likely - mask_of(type), likely + mask_of(type)}};
}

/// Leaves only values for which the test holds.
bool Windows::narrow(Window& window, Test test, Role role) const {
  const TypeId type = function_.values[test.tested].type;
  const std::optional<Bits> bits = constant_of(function_, test.bound);
  if (test.op == Op::Ne) {
    const Number step = view_.step_of(test.root).value_or(0);
    if (step == 0 && role == Role::Exit) return false;
    if (step != 0) test.op = step > 0 ? Op::Lt : Op::Gt;
  }
  if (!bits && test.op != Op::Lt && test.op != Op::Le) return false;
  Bounds allowed{0, std::min(limits_of(type).high, kLargestLimit - 1)};
  if (bits) allowed = solutions(test.op, type, number_of(type, *bits));
  const Number offset =
      nearest_offset(offset_of(test.tested, window), type, window.likely, allowed);
  confine(window.bounds, allowed, offset);
  window.bounds.high = std::min<Number>(
      window.bounds.high, window.bounds.low + mask_of(function_.values[window.root].type) - 1);
  if (bits) return true;
  const Number above = (test.op == Op::Le ? 1 : 0) - offset;
  const auto known =
      std::ranges::find(window.limits, test.bound, &std::pair<ValueId, Number>::first);
  if (known == window.limits.end()) {
    window.limits.emplace_back(test.bound, above);
  } else {
    known->second = std::min(known->second, above);
  }
  return true;
}

/// The value is the root plus this, modulo its own width, once the window keeps each operand of a
/// widening cast from wrapping.
Number Windows::offset_of(ValueId value, Window& window) const {
  if (value == window.root) return 0;
  const Instruction& made = function_.values[value];
  const Number inner = offset_of(made.inputs[0], window);
  if (const auto addend = constant_operand(function_, made, Op::Add))
    return inner + nearest_to_zero(made.type, *addend);
  const TypeId from = function_.values[made.inputs[0]].type;
  if (bit_width(from) >= bit_width(made.type)) return inner;
  const Number offset = nearest_offset(inner, from, window.likely, limits_of(from));
  confine(window.bounds, limits_of(from), offset);
  return offset;
}

bool Windows::settles(ValueId check) const { return std::ranges::count(checks_, check) != 0; }

std::optional<std::uint32_t> Windows::edge_from(BlockId block) const {
  const auto found = std::ranges::find(edges_, block, &EdgeRef::from);
  return found == edges_.end() ? std::nullopt : std::optional(found->index);
}

std::size_t Windows::moving() const {
  return std::ranges::count_if(windows_,
                               [&](const Window& each) { return !view_.is_invariant(each.root); });
}

void Windows::remove_tests(Copier& copy) const {
  std::set<ValueId> checks;
  for (const ValueId check : checks_) checks.insert(copy(check));
  for (const BlockId block : blocks_) {
    std::erase_if(function_.blocks[copy(block)].instructions,
                  [&](ValueId value) { return checks.contains(value); });
  }
  for (const EdgeRef edge : edges_) take_edge(function_.blocks[copy(edge.from)], edge.index);
}

std::vector<ValueId> Windows::make_sizes(Algebra& builder, std::uint32_t trips) const {
  std::vector<ValueId> sizes;
  for (const Window& window : windows_) {
    const Number step = trips == 1 ? 0 : *view_.step_of(window.root);
    const Number low = window.bounds.low + (trips - 1) * std::max(step, -step);
    const TypeId type = unsigned_type(function_.values[window.root].type);
    const auto most = static_cast<Bits>(std::max<Number>(window.bounds.high + 1 - low, 0));
    ValueId size = builder.constant(window.limits.empty() ? type : kI64, most);
    for (const auto& [invariant, above] : window.limits) {
      ValueId limit = view_.remake(builder, invariant);
      if (bit_width(builder.type(limit)) == 64)
        limit = builder.binary(Op::Min, limit, Bits{kLargestLimit});
      if (builder.type(limit) == kI64) limit = builder.binary(Op::Max, limit, ~Bits{0});
      limit = builder.binary(Op::Add, builder.cast(kI64, limit), static_cast<Bits>(above - low));
      size = builder.binary(Op::Min, size, builder.binary(Op::Max, limit, Bits{0}));
    }
    sizes.push_back(builder.cast(type, size));
  }
  return sizes;
}

/// From the low end of the window to the lowest of the root's next values.
ValueId Windows::distance_in(Algebra& builder, const Window& window,
                             std::span<const ValueId> parameters, std::uint32_t trips) const {
  const Number fall =
      trips == 1 ? 0 : (trips - 1) * std::min<Number>(*view_.step_of(window.root), 0);
  const ValueId root = view_.remake(builder, window.root, parameters);
  return builder.binary(Op::Add, builder.cast(unsigned_type(builder.type(root)), root),
                        static_cast<Bits>(fall - window.bounds.low));
}

ValueId Windows::are_inside(Algebra& builder, std::span<const ValueId> parameters,
                            const std::vector<ValueId>& sizes, std::uint32_t trips) const {
  ValueId all = builder.constant(kBool, 1);
  for (std::size_t i = 0; i < windows_.size(); ++i) {
    const ValueId distance = distance_in(builder, windows_[i], parameters, trips);
    all = builder.binary(Op::And, all, builder.binary(Op::Lt, distance, sizes[i]));
  }
  return all;
}

ValueId Windows::count_trips(Algebra& builder) const {
  const std::vector<ValueId>& first = view_.entry().arguments;
  const std::vector<ValueId> sizes = make_sizes(builder);
  ValueId count = builder.constant(kU64, INT32_MAX);
  for (std::size_t i = 0; i < windows_.size(); ++i) {
    const Number step = *view_.step_of(windows_[i].root);
    if (step == 0) continue;
    ValueId room = distance_in(builder, windows_[i], first, 1);
    if (step > 0) room = builder.binary(Op::Sub, builder.binary(Op::Sub, sizes[i], Bits{1}), room);
    room =
        builder.binary(Op::Div, builder.cast(kU64, room), static_cast<Bits>(std::max(step, -step)));
    count = builder.binary(Op::Min, count, builder.binary(Op::Add, room, Bits{1}));
  }
  const ValueId starts_inside = are_inside(builder, first, sizes);
  return builder.select(starts_inside, builder.cast(kU32, count), builder.constant(kU32, 0));
}

}  // namespace stagecraft::optimizer
