// The rewrites that follow directly from the ranges of integers.
#include <utility>

#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// Rebuilds every block. `rewrite(value, builder)` may add instructions before the value and
/// change it in place, and tells whether it did.
template <class Rewrite>
bool rewrite_with_ranges(Function& function, const Context& context, Rewrite rewrite) {
  const Cfg& cfg = context.cfg(function);
  RangeAnalysis ranges = context.ranges(function);
  Algebra builder(function);
  bool changed = false;
  for (const BlockId block : cfg.order()) {
    ranges.enter(block);
    builder.move_to(block);
    for (const ValueId value : take_instructions(function, block)) {
      changed |= rewrite(value, ranges, builder);
      ranges.step(value);
      function.blocks[block].instructions.push_back(value);
    }
  }
  return changed;
}

/// The 32-bit type that holds all numbers within the bounds.
std::optional<TypeId> narrow_type(const Bounds& bounds) {
  if (bounds.within(limits_of(kU32))) return kU32;
  if (bounds.within(limits_of(kI32))) return kI32;
  return std::nullopt;
}

/// Whether the low half of a 64-bit value exists before the whole does.
bool is_widened(const Function& function, ValueId value) {
  const Instruction& root = function.values[as_shifted(function, value).root];
  return root.kind == Kind::Constant ||
         (is_integral_cast(function, root) && bit_width(function.values[root.inputs[0]].type) < 64);
}

bool narrow_comparison(Function& function, ValueId value, const RangeAnalysis& ranges,
                       Algebra& builder) {
  const Instruction comparison = function.values[value];
  if (!is_integral_comparison(function, comparison)) return false;
  const ValueId left = comparison.inputs[0];
  const ValueId right = comparison.inputs[1];
  const TypeId type = function.values[left].type;
  if (bit_width(type) < 64 || !is_widened(function, left) || !is_widened(function, right)) {
    return false;
  }
  const Bounds bounds = ranges.range(left).join(ranges.range(right)).bounds(kI64);
  std::optional<TypeId> narrow = narrow_type(bounds);
  if (!narrow) return false;
  // Sign extension keeps the unsigned order too.
  if (!is_signed(type)) narrow = kU32;
  const ValueId low_left = builder.cast(*narrow, left);
  const ValueId low_right = builder.cast(*narrow, right);
  function.values[value].inputs = {low_left, low_right};
  return true;
}

/// A value that is cut to fewer bits and widened again may have had no more.
bool skip_idle_truncation(Function& function, ValueId value, const RangeAnalysis& ranges) {
  Instruction& outer = function.values[value];
  if (!is_integral_cast(function, outer)) return false;
  const Instruction& cut = function.values[outer.inputs[0]];
  if (!is_integral_cast(function, cut) || bit_width(cut.type) >= bit_width(outer.type))
    return false;
  if (bit_width(function.values[cut.inputs[0]].type) != bit_width(outer.type) ||
      !ranges.range(cut.inputs[0]).bounds(outer.type).within(limits_of(cut.type))) {
    return false;
  }
  outer.inputs[0] = cut.inputs[0];
  return true;
}

/// `a + b < a` is how an overflow is found. Where there can be none, it only tells b's sign.
bool settle_overflow_test(Function& function, ValueId value, const RangeAnalysis& ranges,
                          Algebra& builder) {
  const Instruction test = function.values[value];
  if (!is_integral_comparison(function, test) || (test.op != Op::Lt && test.op != Op::Le))
    return false;
  const std::size_t side = test.op == Op::Lt ? 0 : 1;
  const Instruction sum = function.values[test.inputs[side]];
  const bool adds = sum.is_scalar(Op::Add);
  if ((!adds && !sum.is_scalar(Op::Sub)) || sum.inputs[0] != test.inputs[1 - side]) return false;
  const Bounds a = ranges.bounds(sum.inputs[0]), b = ranges.bounds(sum.inputs[1]);
  const Bounds exact =
      adds ? Bounds{a.low + b.low, a.high + b.high} : Bounds{a.low - b.high, a.high - b.low};
  if (!exact.within(limits_of(sum.type))) return false;
  const ValueId zero = builder.constant(sum.type, 0);
  function.values[value].inputs[side] = adds ? sum.inputs[1] : zero;
  function.values[value].inputs[1 - side] = adds ? zero : sum.inputs[1];
  return true;
}

/// The parameters from which the position of a Load or Store is made.
IdVector<ValueId, bool> index_parameters(Function& function, const Cfg& cfg) {
  std::vector<Digraph::Edge> sources;
  const auto positions = static_cast<std::uint32_t>(function.values.size());
  const auto add_source = [&](std::uint32_t user, ValueId value) {
    const ValueId root = as_scaled(function, value).root;
    if (root != kNoValue) sources.emplace_back(user, index_of(root));
  };
  for (const BlockId block : cfg.order()) {
    for (const ValueId value : function.blocks[block].instructions) {
      if (is_access(function.values[value]))
        add_source(positions, function.values[value].inputs[1]);
    }
    for (const Edge& edge : function.blocks[block].terminator.edges) {
      for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
        add_source(index_of(function.blocks[edge.target].parameters[i]), edge.arguments[i]);
      }
    }
  }
  IdVector<ValueId, bool> is_index(positions + 1);
  for (const std::uint32_t node : reverse_postorder({positions + 1, sources}, positions)) {
    is_index[id_at<ValueId>(node)] = true;
  }
  return is_index;
}

struct Narrowing {
  BlockId block;
  std::size_t position;
  TypeId type;
};

/// Whether `sum`, which adds a constant to `inputs[0]`, equals that value plus `addend` exactly.
bool never_wraps(const Instruction& sum, Number addend, const RangeAnalysis& ranges) {
  const Bounds bounds = ranges.bounds(sum.inputs[0]);
  return Bounds{bounds.low + addend, bounds.high + addend}.within(limits_of(sum.type));
}

/// The constant of a sum, read as negative if its top bit is set.
std::optional<Number> signed_addend(const Function& function, const Instruction& sum) {
  const std::optional<Bits> addend = constant_operand(function, sum, Op::Add);
  return addend ? std::optional(nearest_to_zero(sum.type, *addend)) : std::nullopt;
}

}  // namespace

bool fold_by_ranges(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg(function);
  RangeAnalysis ranges = context.ranges(function);
  Algebra builder(function);
  bool changed = false;
  const auto fold = [&](ValueId& use) {
    if (constant_of(function, use)) return;
    if (const auto bits = ranges.constant(use)) {
      use = builder.constant(function.values[use].type, *bits);
      changed = true;
    }
  };
  for (const BlockId block : cfg.order()) {
    ranges.enter(block);
    builder.move_to(block);
    for (const ValueId value : take_instructions(function, block)) {
      Instruction instruction = function.values[value];
      if (!instruction.is_call_output()) {
        for (unsigned i = 0; i < instruction.count; ++i) fold(instruction.inputs[i]);
        if (instruction.is_wild && is_access(instruction) &&
            ranges.is_always_valid(instruction, context.module)) {
          instruction.is_wild = false;
          changed = true;
        }
        function.values[value] = instruction;
      }
      changed |= settle_overflow_test(function, value, ranges, builder);
      changed |= narrow_comparison(function, value, ranges, builder);
      changed |= skip_idle_truncation(function, value, ranges);
      ranges.step(value);
      function.blocks[block].instructions.push_back(value);
    }
    Terminator& terminator = function.blocks[block].terminator;
    for (ValueId& operand : terminator.operands) fold(operand);
  }
  return changed;
}

bool narrow_indices(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg(function);
  const IdVector<ValueId, bool> is_index = index_parameters(function, cfg);
  RangeAnalysis ranges = context.ranges(function);
  std::vector<Narrowing> narrowings;
  for (const BlockId block : cfg.order()) {
    ranges.enter(block);
    const std::vector<ValueId>& parameters = function.blocks[block].parameters;
    const bool can_change = can_change_parameters(function, cfg, block);
    for (std::size_t i = 0; can_change && i < parameters.size(); ++i) {
      const TypeId type = function.values[parameters[i]].type;
      if (!is_index[parameters[i]] || !is_long(type)) continue;
      if (const auto narrow = narrow_type(ranges.range(parameters[i]).bounds(kI64))) {
        narrowings.push_back({block, i, *narrow});
      }
    }
    for (const ValueId value : function.blocks[block].instructions) ranges.step(value);
  }
  for (const Narrowing& narrowing : narrowings)
    narrow_parameter(function, cfg, narrowing.block, narrowing.position, narrowing.type);
  return !narrowings.empty();
}

bool fold_offsets(Function& function, const Context& context) {
  // Once a pointer has moved on, using its old value would keep both alive.
  IdVector<ValueId, bool> is_passed(function.values.size());
  for (const BlockId block : flow::reachable_blocks(function)) {
    for (const Edge& edge : function.blocks[block].terminator.edges) {
      for (const ValueId argument : edge.arguments) is_passed[argument] = true;
    }
  }
  return rewrite_with_ranges(
      function, context, [&](ValueId value, RangeAnalysis& ranges, Algebra& builder) {
        Instruction access = function.values[value];
        if (!is_access(access) || is_passed[access.inputs[1]]) return false;
        const Instruction sum = function.values[access.inputs[1]];
        const std::optional<Number> addend = signed_addend(function, sum);
        if (!addend || !never_wraps(sum, *addend, ranges)) return false;
        Number offset = access.bits + *addend;
        if (const auto base = constant_of(function, access.inputs[0]); base && offset < 0) {
          offset += *base;
          access.inputs[0] = builder.constant(kU32, 0);
        }
        if (offset < 0 || offset > INT32_MAX) return false;
        access.inputs[1] = sum.inputs[0];
        access.bits = static_cast<Bits>(offset);
        function.values[value] = access;
        return true;
      });
}

// a - b == 0 becomes a == b, now that no pass has more to learn of the difference.
// x + 17 < 97 becomes x < 80 where the sum has no other use, or where a select waits for the test.
bool shorten_comparisons(Function& function, const Context& context) {
  const std::vector<BlockId> blocks = flow::reachable_blocks(function);
  const IdVector<ValueId, std::uint32_t> uses = count_uses(function, blocks);
  IdVector<ValueId, bool> selects(function.values.size());
  for (const BlockId block : blocks) {
    for (const ValueId value : function.blocks[block].instructions) {
      if (function.values[value].kind == Kind::Select)
        selects[function.values[value].inputs[0]] = true;
    }
  }
  return rewrite_with_ranges(
      function, context, [&](ValueId value, RangeAnalysis& ranges, Algebra& builder) {
        Instruction comparison = function.values[value];
        if (!is_integral_comparison(function, comparison)) return false;
        const std::size_t side = constant_of(function, comparison.inputs[0]) ? 1 : 0;
        const std::optional<Bits> bound = constant_of(function, comparison.inputs[1 - side]);
        const Instruction sum = function.values[comparison.inputs[side]];
        const bool is_equality = comparison.op == Op::Eq || comparison.op == Op::Ne;
        if (is_equality && bound == Bits{0} && sum.is_scalar(Op::Sub)) {
          function.values[value].inputs = sum.inputs;
          return true;
        }
        const std::optional<Number> addend = signed_addend(function, sum);
        if (!bound || !addend || (uses[comparison.inputs[side]] > 1 && !selects[value]))
          return false;
        const Number moved = number_of(sum.type, *bound) - *addend;
        const bool is_exact =
            never_wraps(sum, *addend, ranges) && Bounds{moved, moved}.within(limits_of(sum.type));
        if (!is_exact && !is_equality) return false;
        comparison.inputs[side] = sum.inputs[0];
        comparison.inputs[1 - side] = builder.constant(sum.type, static_cast<Bits>(moved));
        function.values[value] = comparison;
        return true;
      });
}

}  // namespace stagecraft::optimizer
