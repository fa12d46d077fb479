#include "optimizer/array_loop.h"

#include <algorithm>

#include "optimizer/editing.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxArrayLoopWeight = 200;

bool may_be_array_loop(const LoopView& view) {
  return view.loop.height == 1 && !view.is_cold() && view.back_edge() &&
         weighs_at_most(view.function, view.cfg, view.loop, kMaxArrayLoopWeight) &&
         std::ranges::all_of(view.carried(), [&](ValueId value) {
           const std::optional<Number> step = view.step_of(value);
           return step && std::max(*step, -*step) <= flow::kVectorBytes;
         });
}

}  // namespace

bool ArrayLoop::analyze() {
  const Function& function = view_.function;
  for (const BlockId block : windows_.blocks()) {
    if (block != view_.loop.header && !function.blocks[block].parameters.empty()) return false;
    for (const ValueId value : function.blocks[block].instructions) {
      const Instruction& instruction = function.values[value];
      if (instruction.kind == Kind::Check) {
        if (!windows_.settles(value)) tests_.emplace_back(instruction.inputs[0], true);
      } else if (is_access(instruction) ? !add_access(value)
                                        : !effects_of(function, instruction).is_pure()) {
        return false;
      }
    }
    if (!add_exit(block)) return false;
  }
  return !accesses_.empty() && windows_.moving() != 0;
}

bool ArrayLoop::add_access(ValueId value) {
  const Instruction& access = view_.function.values[value];
  const unsigned width = byte_width(location_of(view_.function, access).type);
  const std::optional<Number> step = view_.step_of(access.inputs[1]);
  if (accesses_.empty()) {
    width_ = width;
    goes_down_ = step < 0;
  }
  accesses_.push_back(value);
  return !access.is_wild && view_.is_invariant(access.inputs[0]) && width == width_ &&
         view_.follows_from(access.inputs[1], view_.carried()) &&
         step == (goes_down_ ? -Number{width} : width);
}

bool ArrayLoop::add_exit(BlockId block) {
  const Terminator& end = view_.function.blocks[block].terminator;
  if (end.kind == Exit::Jump || windows_.edge_from(block)) return true;
  if (end.kind != Exit::Branch) return false;
  const bool stays_if_true = view_.cfg.holds(view_.loop, end.edges[0].target);
  tests_.emplace_back(end.operands[0], stays_if_true);
  return stays_if_true != view_.cfg.holds(view_.loop, end.edges[1].target);
}

std::vector<ValueId> ArrayLoop::advance(Algebra& builder, std::vector<ValueId> parameters,
                                        ValueId trips) const {
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const ValueId count = builder.cast(builder.type(parameters[i]), trips);
    const auto step = static_cast<Bits>(*view_.step_of(view_.carried()[i]));
    parameters[i] = builder.binary(Op::Add, parameters[i], builder.binary(Op::Mul, count, step));
  }
  return parameters;
}

Instruction ArrayLoop::lowest(Algebra& builder, ValueId access, std::span<const ValueId> parameters,
                              ValueId trips) const {
  Instruction moved = view_.function.values[access];
  for (const std::size_t i : {0, 1})
    moved.inputs[i] = view_.remake(builder, moved.inputs[i], parameters);
  if (!goes_down_) return moved;
  const ValueId fall =
      builder.binary(Op::Mul, builder.binary(Op::Sub, trips, Bits{1}), Bits{width_});
  moved.inputs[1] = builder.binary(Op::Sub, moved.inputs[1], fall);
  return moved;
}

ValueId address_of(Algebra& builder, const Instruction& access) {
  return builder.binary(Op::Add, builder.binary(Op::Add, access.inputs[0], access.inputs[1]),
                        access.bits);
}

bool rewrite_array_loops(Function& function, const Context& context,
                         bool (*rewrite)(const LoopView&, const ArrayLoop&)) {
  // A linked module's compiler has done this already.
  if (context.module.is_linked || context.cfg(function).loops().empty()) return false;
  const Cfg& cfg = context.cfg_with_preheaders(function);
  const IdVector<ValueId, BlockId> homes = defining_blocks(function, cfg);
  bool changed = false;
  for (const Loop& loop : cfg.loops()) {
    const LoopView view{function, cfg, loop, homes};
    if (!may_be_array_loop(view)) continue;
    ArrayLoop walk(view);
    changed |= walk.analyze() && rewrite(view, walk);
  }
  return changed;
}

}  // namespace stagecraft::optimizer
