// Replaces a counted loop by its last iteration. The loop is one block without effects, and each
// parameter grows by a fixed step, or by a sum of parameters that do.
#include <algorithm>
#include <map>

#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"
#include "optimizer/regions.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxClosedParameters = 80;
constexpr std::size_t kMaxAffineSteps = 48;

/// A constant plus multiples of values, modulo the width of `type`.
struct Affine {
  TypeId type;
  Bits constant = 0;
  std::map<ValueId, Bits> invariants{};
  std::map<std::size_t, Bits> parameters{};  ///< Of the loop, by position.
};

/// The loop goes on while `tested op bound`, and `tested` grows by `step`.
struct ExitTest {
  Affine tested;
  Op op;
  ValueId bound;
  Bits step;
};

/// The inverse of an odd number modulo 2^64. Each step of Newton's method doubles the correct bits.
Bits modular_inverse(Bits odd) {
  Bits inverse = odd;
  for (int step = 0; step < 5; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

class CountedLoop {
 public:
  CountedLoop(Function& function, const Cfg& cfg, const Loop& loop,
              const IdVector<ValueId, BlockId>& homes)
      : function_(function),
        homes_(homes),
        body_(loop.header),
        preheader_(preheader_of(cfg, loop)) {}

  bool analyze() {
    const Terminator& branch = block().terminator;
    if (branch.kind != Exit::Branch || block().parameters.size() > kMaxClosedParameters)
      return false;
    back_edge_ = branch.edges[0].target == body_ ? 0 : 1;
    const auto& values = block().instructions;
    return branch.edges[1 - back_edge_].target != body_ &&
           std::all_of(values.begin(), values.end(),
                       [&](ValueId value) {
                         return effects_of(function_, function_.values[value]).is_removable();
                       }) &&
           find_steps() && find_exit_test();
  }

  /// Whether a parameter takes a fixed value from the second iteration on.
  bool needs_peeling() const { return needs_peeling_; }

  void close() {
    Algebra builder(function_);
    builder.move_to(preheader_);
    const ValueId count = count_back_edges(builder);
    std::vector<ValueId> last;
    for (std::size_t i = 0; i < steps_.size(); ++i) last.push_back(value_after(builder, i, count));
    edge_at(function_, {preheader_, 0}).arguments = last;
    take_edge(function_.blocks[body_], 1 - back_edge_);
  }

 private:
  const Block& block() const { return function_.blocks[body_]; }
  bool is_invariant(ValueId value) const { return homes_[value] != body_; }
  ValueId first_value(std::size_t position) {
    return edge_at(function_, {preheader_, 0}).arguments[position];
  }

  std::optional<Affine> as_affine(ValueId whole) const {
    Affine sum{function_.values[whole].type};
    if (!is_integer(sum.type)) return std::nullopt;
    std::vector<std::pair<ValueId, Bits>> pending{{whole, 1}};
    for (std::size_t steps = 0; !pending.empty(); ++steps) {
      const auto [value, factor] = pending.back();
      pending.pop_back();
      const Instruction& term = function_.values[value];
      if (steps == kMaxAffineSteps || bit_width(term.type) < bit_width(sum.type))
        return std::nullopt;
      if (term.kind == Kind::Constant) {
        sum.constant += factor * term.bits;
      } else if (is_invariant(value)) {
        sum.invariants[value] += factor;
      } else if (term.kind == Kind::Parameter) {
        const std::vector<ValueId>& all = block().parameters;
        sum.parameters[std::find(all.begin(), all.end(), value) - all.begin()] += factor;
      } else if (term.is_scalar(Op::Add) || term.is_scalar(Op::Sub)) {
        pending.emplace_back(term.inputs[0], factor);
        pending.emplace_back(term.inputs[1], term.op == Op::Add ? factor : -factor);
      } else if (const auto multiple = constant_factor(function_, term)) {
        pending.emplace_back(term.inputs[0], factor * *multiple);
      } else if (is_integral_cast(function_, term)) {
        pending.emplace_back(term.inputs[0], factor);
      } else {
        return std::nullopt;
      }
    }
    return sum;
  }

  /// Whether it becomes `k - itself`, and so takes two values in turn.
  bool flips(std::size_t position) const { return steps_[position].parameters.contains(position); }

  bool find_steps() {
    const std::vector<ValueId>& next = block().terminator.edges[back_edge_].arguments;
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (is_invariant(next[i])) {
        needs_peeling_ = true;
        steps_.push_back({function_.values[next[i]].type});
        continue;
      }
      std::optional<Affine> step = as_affine(next[i]);
      if (!step) return false;
      const Bits own = step->parameters[i]-- & mask_of(step->type);
      if (own == 1) step->parameters.erase(i);
      if (own != 1 && (own != mask_of(step->type) || step->parameters.size() != 1)) return false;
      steps_.push_back(std::move(*step));
    }
    // Peeling makes more parameters invariant, so it is worth a try whatever the degree.
    return needs_peeling_ || std::all_of(steps_.begin(), steps_.end(), [&](const Affine& step) {
             return std::all_of(step.parameters.begin(), step.parameters.end(),
                                [&](const auto& term) {
                                  return steps_[term.first].parameters.empty() || flips(term.first);
                                });
           });
  }

  std::optional<Bits> constant_step(const Affine& value) const {
    Bits total = 0;
    for (const auto& [position, factor] : value.parameters) {
      const Affine& step = steps_[position];
      if (!step.parameters.empty() || !step.invariants.empty()) return std::nullopt;
      total += factor * step.constant;
    }
    return total & mask_of(value.type);
  }

  bool find_exit_test() {
    Instruction test = function_.values[block().terminator.operands[0]];
    if (!is_integral_comparison(function_, test)) return false;
    if (back_edge_ == 1) test = inverse_of(test);
    const bool is_mirrored = is_invariant(test.inputs[0]);
    const ValueId bound = test.inputs[is_mirrored ? 0 : 1];
    const std::optional<Affine> tested = as_affine(test.inputs[is_mirrored ? 1 : 0]);
    const std::optional<Bits> step = tested ? constant_step(*tested) : std::nullopt;
    if (!step || !is_invariant(bound)) return false;
    exit_ = {*tested, is_mirrored ? mirrored(test.op) : test.op, bound, *step};
    return always_ends();
  }

  bool counts_down() const { return exit_.op == Op::Gt || exit_.op == Op::Ge; }
  bool includes_bound() const { return exit_.op == Op::Le || exit_.op == Op::Ge; }
  Bits stride() const {
    return (counts_down() ? -exit_.step : exit_.step) & mask_of(exit_.tested.type);
  }

  // An odd step visits every value. A count towards a bound must not wrap past it.
  bool always_ends() const {
    if (exit_.op == Op::Ne) return exit_.step % 2 == 1;
    if (exit_.op == Op::Eq || stride() == 0) return false;
    const Number overshoot = Number{stride()} - (includes_bound() ? 0 : 1);
    if (overshoot == 0) return true;
    const std::optional<Bits> bound = constant_of(function_, exit_.bound);
    if (!bound) return false;
    const TypeId type = exit_.tested.type;
    const Number middle = number_of(type, *bound);
    const Number furthest = counts_down() ? middle - overshoot : middle + overshoot;
    return Bounds{furthest, furthest}.within(limits_of(type));
  }

  static ValueId add_multiple(Algebra& builder, TypeId type, ValueId sum, ValueId value,
                              Bits factor) {
    return builder.binary(Op::Add, sum, builder.binary(Op::Mul, builder.cast(type, value), factor));
  }

  ValueId on_first_iteration(Algebra& builder, const Affine& affine) {
    ValueId sum = builder.constant(affine.type, affine.constant);
    for (const auto& [value, factor] : affine.invariants) {
      sum = add_multiple(builder, affine.type, sum, value, factor);
    }
    for (const auto& [position, factor] : affine.parameters) {
      sum = add_multiple(builder, affine.type, sum, first_value(position), factor);
    }
    return sum;
  }

  /// Unsigned, and as wide as the tested value.
  ValueId count_back_edges(Algebra& builder) {
    const TypeId type = unsigned_type(exit_.tested.type);
    const ValueId first = on_first_iteration(builder, exit_.tested);
    const ValueId from = builder.cast(type, first);
    const ValueId to = builder.cast(type, exit_.bound);
    const ValueId distance =
        counts_down() ? builder.binary(Op::Sub, from, to) : builder.binary(Op::Sub, to, from);
    if (exit_.op == Op::Ne) return builder.binary(Op::Mul, distance, modular_inverse(exit_.step));
    const ValueId room = builder.binary(Op::Sub, distance, Bits{includes_bound() ? 0U : 1U});
    const ValueId count = builder.binary(Op::Add, builder.binary(Op::Div, room, stride()), Bits{1});
    const ValueId repeats = builder.binary(exit_.op, first, exit_.bound);
    return builder.select(repeats, count, builder.constant(type, 0));
  }

  /// first + count * (the first step) + count * (count - 1) / 2 * (the growth of the step). What
  /// flips has grown in every other trip.
  ValueId value_after(Algebra& builder, std::size_t position, ValueId count) {
    const Affine& step = steps_[position];
    const ValueId first_step = on_first_iteration(builder, step);
    if (flips(position)) count = builder.binary(Op::And, count, Bits{1});
    const ValueId linear = builder.binary(Op::Mul, builder.cast(step.type, count), first_step);
    ValueId sum = builder.binary(Op::Add, first_value(position), linear);
    for (const auto& [other, factor] : step.parameters) {
      const ValueId growth = builder.cast(step.type, on_first_iteration(builder, steps_[other]));
      const ValueId pairs =
          builder.cast(step.type, flips(other) ? builder.binary(Op::Shr, count, Bits{1})
                                               : triangle(builder, count));
      sum = add_multiple(builder, step.type, sum, builder.binary(Op::Mul, pairs, growth), factor);
    }
    return sum;
  }

  /// n * (n - 1) / 2 modulo 2^64: the even factor is halved before the product wraps.
  static ValueId triangle(Algebra& builder, ValueId count) {
    const ValueId n = builder.cast(kU64, count);
    const ValueId odd = builder.binary(Op::Or, builder.binary(Op::Sub, n, Bits{1}), Bits{1});
    return builder.binary(Op::Mul, builder.binary(Op::Shr, n, Bits{1}), odd);
  }

  Function& function_;
  const IdVector<ValueId, BlockId>& homes_;
  BlockId body_;
  BlockId preheader_;
  std::size_t back_edge_ = 0;
  std::vector<Affine> steps_;
  ExitTest exit_{};
  bool needs_peeling_ = false;
};

}  // namespace

bool close_counted_loops(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg_with_preheaders(function);
  const IdVector<ValueId, BlockId> homes = defining_blocks(function, cfg);
  std::vector<BlockId> peeled;
  bool changed = false;
  for (const Loop& loop : cfg.loops()) {
    CountedLoop counted(function, cfg, loop, homes);
    if (loop.blocks != 1 || !counted.analyze()) continue;
    changed = true;
    if (counted.needs_peeling()) {
      peeled.push_back(loop.header);
    } else {
      counted.close();
    }
  }
  if (peeled.empty()) return changed;
  const Cfg& closed = context.cfg(function);
  Regions regions;
  for (const BlockId& body : peeled) regions.emplace_back(&body, 1);
  close_regions(function, closed, regions);
  for (const BlockId body : peeled) duplicate_target(function, {closed.dominator(body), 0});
  return true;
}

}  // namespace stagecraft::optimizer
