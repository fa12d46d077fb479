// Computes in 32 bits the 64-bit values whose upper halves nobody looks at. A guest with only wide
// registers does all its 32-bit arithmetic so, and masks before each right shift.
#include <algorithm>

#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// Whether the lower half of the result needs only those of the operands.
bool works_upwards(const Function& function, const Instruction& made) {
  if (!is_long(made.type)) return false;
  if (made.kind != Kind::Scalar) return made.kind == Kind::Select;
  const Op op = made.op;
  return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::And || op == Op::Or ||
         op == Op::Xor || op == Op::Not ||
         constant_operand(function, made, Op::Shl).value_or(32) < 32 ||
         (op == Op::Cast && is_long(function.values[made.inputs[0]].type));
}

bool is_low_mask(const Function& function, const Instruction& made) {
  return is_long(made.type) &&
         constant_operand(function, made, Op::And).value_or(UINT64_MAX) <= UINT32_MAX;
}

/// Whether the upper half is zero by the way in which the value is made.
bool is_extended(const Function& function, ValueId value) {
  const Instruction& made = function.values[value];
  return is_low_mask(function, made) ||
         (is_integral_cast(function, made) && function.values[made.inputs[0]].type == kU32);
}

bool shifts_low_half(const Function& function, const Instruction& made) {
  return is_long(made.type) && constant_operand(function, made, Op::Shr).value_or(32) < 32 &&
         is_extended(function, made.inputs[0]);
}

IdVector<ValueId, bool> find_whole_values(const Function& function, const Cfg& cfg) {
  const auto root = static_cast<std::uint32_t>(function.values.size());
  std::vector<Digraph::Edge> needs;
  const auto need = [&](std::uint32_t user, ValueId value) {
    if (is_long(function.values[value].type)) needs.emplace_back(user, index_of(value));
  };
  for (const BlockId id : cfg.order()) {
    const Block& block = function.blocks[id];
    for (const ValueId parameter : block.parameters) {
      if (!can_change_parameters(function, cfg, id)) need(root, parameter);
    }
    for (const ValueId value : block.instructions) {
      const Instruction& made = function.values[value];
      if (is_low_mask(function, made) || (is_integral_cast(function, made) && !is_long(made.type)))
        continue;
      for (const ValueId operand : function.operands(value))
        need(works_upwards(function, made) ? index_of(value) : root, operand);
    }
    for (const ValueId operand : block.terminator.operands) need(root, operand);
    for (const Edge& edge : block.terminator.edges) {
      for (std::size_t i = 0; i < edge.arguments.size(); ++i)
        need(index_of(function.blocks[edge.target].parameters[i]), edge.arguments[i]);
    }
  }
  IdVector<ValueId, bool> is_whole(root + 1);
  for (const std::uint32_t node : reverse_postorder({root + 1, needs}, root))
    is_whole[id_at<ValueId>(node)] = true;
  return is_whole;
}

/// The value becomes the extension of the same operation in 32 bits.
void halve(Function& function, Algebra& builder, ValueId value) {
  Instruction half = function.values[value];
  const TypeId type = std::exchange(half.type, kU32);
  for (unsigned i = half.kind == Kind::Select ? 1 : 0; i < half.count; ++i)
    half.inputs[i] = builder.cast(kU32, half.inputs[i]);
  const ValueId low = builder.make(half);
  function.values[value] = flow::scalar(Op::Cast, type, low);
}

}  // namespace

bool drop_upper_halves(Function& function, const Context& context) {
  const auto shifts = [&](const Instruction& made) { return shifts_low_half(function, made); };
  // Machines add and multiply as fast in 64 bits. It is the masks that cost.
  if (std::ranges::none_of(function.values, shifts)) return false;
  const Cfg& cfg = context.cfg(function);
  const IdVector<ValueId, bool> is_whole = find_whole_values(function, cfg);
  Algebra builder(function);
  bool changed = false;
  for (const BlockId block : cfg.order()) {
    builder.move_to(block);
    for (const ValueId value : take_instructions(function, block)) {
      const Instruction& made = function.values[value];
      if (is_low_mask(function, made) || shifts(made) ||
          (works_upwards(function, made) && !is_whole[value])) {
        halve(function, builder, value);
        changed = true;
      }
      function.blocks[block].instructions.push_back(value);
    }
  }
  for (const BlockId block : cfg.order()) {
    for (std::size_t i = 0; i < function.blocks[block].parameters.size(); ++i) {
      const ValueId parameter = function.blocks[block].parameters[i];
      if (!is_long(function.values[parameter].type) || is_whole[parameter]) continue;
      narrow_parameter(function, cfg, block, i, kU32);
      changed = true;
    }
  }
  return changed;
}

}  // namespace stagecraft::optimizer
