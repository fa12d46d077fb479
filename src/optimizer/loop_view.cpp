#include "optimizer/loop_view.h"

#include <algorithm>

#include "optimizer/editing.h"
#include "optimizer/regions.h"

namespace stagecraft::optimizer {

bool LoopView::has_call() const {
  return std::ranges::any_of(cfg.blocks_of(loop), [&](BlockId block) {
    return std::ranges::any_of(function.blocks[block].instructions,
                               [&](ValueId value) { return function.values[value].is_call(); });
  });
}

std::optional<EdgeRef> LoopView::back_edge() const {
  const auto edges = cfg.predecessors(loop.header);
  return edges.size() == 2 ? std::optional(edges[1]) : std::nullopt;
}

std::optional<std::size_t> LoopView::position_of(ValueId value) const {
  if (function.values[value].kind != Kind::Parameter || is_outside(value) ||
      homes[value] != loop.header) {
    return std::nullopt;
  }
  return std::ranges::find(carried(), value) - carried().begin();
}

bool LoopView::follows_from(ValueId value, std::span<const ValueId> known, int depth) const {
  if (is_outside(value)) return true;
  const Instruction& instruction = function.values[value];
  if (instruction.kind == Kind::Parameter) return std::ranges::count(known, value) != 0;
  return depth > 0 && effects_of(function, instruction).is_speculable() &&
         std::ranges::all_of(function.operands(value), [&](ValueId operand) {
           return follows_from(operand, known, depth - 1);
         });
}

ValueId LoopView::remake(Algebra& builder, ValueId value,
                         std::span<const ValueId> parameters) const {
  if (is_outside(value)) return value;
  if (const auto position = position_of(value)) return parameters[*position];
  Instruction again = function.values[value];
  for (unsigned i = 0; i < again.count; ++i)
    again.inputs[i] = remake(builder, again.inputs[i], parameters);
  return builder.make(again);
}

std::optional<Bits> LoopView::evaluate(
    ValueId value, const std::function<std::optional<Bits>(ValueId)>& given) const {
  const Instruction& made = function.values[value];
  if (made.kind == Kind::Constant) return made.bits;
  if (made.kind == Kind::Parameter || is_outside(value)) return given(value);
  const std::optional<Bits> first = evaluate(made.inputs[0], given);
  if (!first || !is_integral(made.type)) return std::nullopt;
  if (made.kind == Kind::Select) return evaluate(made.inputs[*first != 0 ? 1 : 2], given);
  const std::optional<Bits> second = made.count == 1 ? first : evaluate(made.inputs[1], given);
  if (!second) return std::nullopt;
  return apply_scalar(made.op, Mode::Wrapping, function.values[made.inputs[0]].type, made.type,
                      *first, *second)
      .bits;
}

std::optional<Number> LoopView::step_of(ValueId value, int depth) const {
  const Instruction& made = function.values[value];
  if (is_invariant(value)) return 0;
  if (depth == 0 || !is_integer(made.type)) return std::nullopt;
  const auto as_step = [&](Bits bits) { return nearest_to_zero(made.type, bits); };
  if (const auto position = position_of(value)) {
    if (!back_edge()) return std::nullopt;
    const Shifted next = as_shifted(function, edge_at(function, *back_edge()).arguments[*position]);
    return next.root == value ? std::optional(as_step(next.offset)) : std::nullopt;
  }
  const auto first = made.kind == Kind::Scalar ? step_of(made.inputs[0], depth - 1) : std::nullopt;
  if (!first) return std::nullopt;
  const auto bits = static_cast<Bits>(*first);
  if (const auto factor = constant_factor(function, made)) return as_step(bits * *factor);
  if (made.op == Op::Add || made.op == Op::Sub) {
    const auto second = step_of(made.inputs[1], depth - 1);
    if (!second) return std::nullopt;
    return as_step(static_cast<Bits>(made.op == Op::Add ? *first + *second : *first - *second));
  }
  if (!is_integral_cast(function, made)) return std::nullopt;
  const TypeId from = function.values[made.inputs[0]].type;
  if (bit_width(from) >= bit_width(made.type)) return as_step(bits);
  // A wider copy of a counter moves as the counter does, if that never wraps.
  const Shifted form = as_shifted(function, made.inputs[0]);
  if (!position_of(form.root)) return std::nullopt;
  const Bounds bounds =
      Range::kept_in(function.values[form.root]).shifted(form.offset).bounds(from);
  const bool is_far_from_wrapping =
      bounds.high - bounds.low + std::max(*first, -*first) <= mask_of(from);
  return is_far_from_wrapping ? first : std::nullopt;
}

bool works_in_variables(const LoopView& view) {
  constexpr std::size_t kMaxWeight = 1'500;
  const auto has_effect = [&](ValueId value) {
    const Instruction& instruction = view.function.values[value];
    return instruction.kind == Kind::Call || is_access(instruction);
  };
  const auto has_any = [&](BlockId block) {
    return std::ranges::any_of(view.function.blocks[block].instructions, has_effect);
  };
  return !view.is_cold() && view.loop.blocks <= kMaxWeight &&
         std::ranges::none_of(view.cfg.blocks_of(view.loop), has_any) &&
         weighs_at_most(view.function, view.cfg, view.loop, kMaxWeight);
}

IdVector<LoopId, std::uint32_t> lasting_heights(Function& function, const Cfg& cfg) {
  if (cfg.loops().empty()) return {};
  const IdVector<ValueId, BlockId> homes = defining_blocks(function, cfg);
  IdVector<LoopId, std::uint32_t> heights(cfg.loops().size());
  for (const BlockId block : cfg.order()) {
    const LoopId id = cfg.loop_of(block);
    if (id == kNoLoop || heights[id] != 0) continue;
    const LoopView view{function, cfg, cfg.loops()[id], homes};
    const auto lasts = [&](ValueId value) {
      const Instruction& instruction = function.values[value];
      return instruction.is_call() ||
             (is_access(instruction) && !view.is_invariant(instruction.inputs[1]));
    };
    if (std::ranges::any_of(function.blocks[block].instructions, lasts)) heights[id] = 1;
  }
  for (const LoopId id : cfg.loops().ids()) {
    const LoopId parent = cfg.loops()[id].parent;
    if (parent != kNoLoop && heights[id] != 0)
      heights[parent] = std::max(heights[parent], heights[id] + 1);
  }
  return heights;
}

bool rewrite_outermost(Function& function, const Cfg& cfg, std::size_t most_weight,
                       const std::function<bool(const LoopView&)>& is_wanted,
                       const std::function<void(const LoopView&)>& rewrite) {
  if (cfg.loops().empty()) return false;
  IdVector<ValueId, BlockId> homes = defining_blocks(function, cfg);
  IdVector<LoopId, bool> is_copied(cfg.loops().size());
  std::vector<const Loop*> chosen;
  Regions regions;
  std::size_t growth = 0;
  for (std::size_t i = cfg.loops().size(); i-- > 0 && growth < most_weight;) {
    const auto id = id_at<LoopId>(i);
    const Loop& loop = cfg.loops()[id];
    is_copied[id] = loop.parent != kNoLoop && is_copied[loop.parent];
    if (is_copied[id] || !is_wanted({function, cfg, loop, homes})) continue;
    is_copied[id] = true;
    chosen.push_back(&loop);
    growth += weight_of(function, regions.emplace_back(cfg.blocks_of(loop)));
  }
  if (chosen.empty()) return false;
  close_regions(function, cfg, regions);
  homes = defining_blocks(function, cfg);
  for (const Loop* loop : chosen) rewrite({function, cfg, *loop, homes});
  return true;
}

BlockId copy_as_cold(Function& function, std::span<const BlockId> blocks) {
  const BlockId first = Copier(function, function).copy(blocks);
  for (Block& block : std::span(function.blocks).last(blocks.size())) block.is_cold = true;
  return first;
}

}  // namespace stagecraft::optimizer
