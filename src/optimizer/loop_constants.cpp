// What stays constant round a loop: a variable that every trip leaves as it found it, such as a
// guest's scratch cell, and a test that ends the loop after its first trip.
#include <algorithm>
#include <unordered_map>

#include "optimizer/editing.h"
#include "optimizer/loop_view.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

struct Equality {
  ValueId value;
  ValueId constant;
};

/// What the test shows on one of its edges, as that a counter has run out.
Equality equality_on(const Function& function, const Terminator& end, const Edge& edge) {
  if (end.kind != Exit::Branch) return {kNoValue, kNoValue};
  const Instruction& test = function.values[end.operands[0]];
  const bool shows_it = test.is_scalar(&edge == &end.edges[0] ? Op::Eq : Op::Ne) &&
                        is_integral_comparison(function, test) &&
                        constant_of(function, test.inputs[1]);
  return shows_it ? Equality{test.inputs[0], test.inputs[1]} : Equality{kNoValue, kNoValue};
}

/// Takes each parameter and select for a constant until something else is seen to flow into it.
class SteadyValues {
 public:
  /// Ignores what `entry`, if any, passes that is no constant.
  SteadyValues(const Function& function, std::span<const BlockId> blocks,
               const Edge* entry = nullptr)
      : function_(function) {
    if (entry != nullptr) add(*entry, true, {kNoValue, kNoValue});
    for (const BlockId block : blocks) {
      for (const ValueId value : function.blocks[block].instructions) {
        const Instruction& select = function.values[value];
        if (select.kind != Kind::Select) continue;
        flows_.insert(flows_.end(), {{select.inputs[1], value}, {select.inputs[2], value}});
      }
      const Terminator& end = function.blocks[block].terminator;
      for (const Edge& edge : end.edges) add(edge, false, equality_on(function, end, edge));
    }
    std::ranges::sort(flows_);
    for (const Flow& flow : flows_) sources_.emplace(flow.second, kNoValue);
    std::vector<ValueId> pending;
    for (const auto& [from, to] : flows_) {
      if (!sources_.contains(from) && receive(to, from)) pending.push_back(to);
    }
    while (!pending.empty()) {
      const ValueId from = pending.back();
      pending.pop_back();
      for (const Flow& flow : std::ranges::equal_range(flows_, from, {}, &Flow::first)) {
        if (receive(flow.second, sources_.at(from))) pending.push_back(flow.second);
      }
    }
  }

  /// The Constant that it always equals, or else kNoValue.
  ValueId constant(ValueId value) const {
    const auto found = sources_.find(value);
    const bool is_steady = found != sources_.end() && found->second != kNoValue &&
                           constant_of(function_, found->second);
    return is_steady ? found->second : kNoValue;
  }

 private:
  using Flow = std::pair<ValueId, ValueId>;

  void add(const Edge& edge, bool only_constants, Equality known) {
    for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
      const ValueId parameter = function_.blocks[edge.target].parameters[i];
      if (only_constants && !constant_of(function_, edge.arguments[i])) continue;
      flows_.emplace_back(edge.arguments[i] == known.value ? known.constant : edge.arguments[i],
                          parameter);
    }
  }

  /// A source that is no constant stands for any value.
  bool receive(ValueId value, ValueId source) {
    ValueId& known = sources_.at(value);
    if (known != kNoValue && (!constant_of(function_, known) ||
                              constant_of(function_, known) == constant_of(function_, source))) {
      return false;
    }
    known = known == kNoValue ? source : value;
    return true;
  }

  const Function& function_;
  std::vector<Flow> flows_;
  std::unordered_map<ValueId, ValueId> sources_;
};

/// The positions of the unknown arguments that stay zero if they start so. None unless arithmetic
/// gains by it.
std::vector<std::size_t> scratch_of(const LoopView& view) {
  const Function& function = view.function;
  const std::span<const BlockId> blocks = view.cfg.blocks_of(view.loop);
  const SteadyValues steady(function, blocks, &view.entry());
  const auto is_zero = [&](ValueId value) {
    return is_integer(function.values[value].type) && steady.constant(value) != kNoValue &&
           constant_of(function, steady.constant(value)) == Bits{0};
  };
  const auto gains = [&](ValueId value) {
    return function.values[value].kind == Kind::Scalar &&
           std::ranges::any_of(function.operands(value), is_zero);
  };
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < view.carried().size(); ++i) {
    if (is_zero(view.carried()[i]) && !constant_of(function, view.entry().arguments[i]))
      positions.push_back(i);
  }
  const bool is_useful = std::ranges::any_of(blocks, [&](BlockId block) {
    return std::ranges::any_of(function.blocks[block].instructions, gains);
  });
  return is_useful ? positions : std::vector<std::size_t>{};
}

/// Until the scratch variables are zero, a spare copy makes one trip at a time.
void wait_for_zeros(const LoopView& view) {
  Function& function = view.function;
  const std::vector<std::size_t> positions = scratch_of(view);
  const std::span<const BlockId> blocks = view.cfg.blocks_of(view.loop);
  const BlockId spare = copy_as_cold(function, blocks);
  const BlockId gate = add_forwarder(function, view.loop.header);
  function.blocks[gate].is_cold = true;
  for (Block& block : std::span(function.blocks).subspan(index_of(spare), blocks.size())) {
    for (Edge& edge : block.terminator.edges) {
      if (edge.target == spare) edge.target = gate;
    }
  }
  view.entry().target = gate;
  Algebra builder(function);
  builder.move_to(gate);
  const std::vector<ValueId> given = function.blocks[gate].parameters;
  std::vector<ValueId> steady = given;
  ValueId bits = kNoValue;
  for (const std::size_t i : positions) {
    const ValueId own = builder.cast(kU64, given[i]);
    bits = bits == kNoValue ? own : builder.binary(Op::Or, bits, own);
    steady[i] = builder.constant(builder.type(given[i]), 0);
  }
  const ValueId are_zero =
      bits == kNoValue ? builder.constant(kBool, 1) : builder.binary(Op::Eq, bits, Bits{0});
  builder.branch(are_zero, {view.loop.header, steady}, {spare, given});
}

bool replace_steady_values(Function& function, const Cfg& cfg) {
  const SteadyValues steady(function, cfg.order());
  Replacements replacements;
  for (const BlockId block : cfg.order()) {
    for (const ValueId parameter : function.blocks[block].parameters) {
      if (steady.constant(parameter) != kNoValue)
        replacements.set(parameter, steady.constant(parameter));
    }
  }
  drop_parameters(function, cfg.order(),
                  [&](ValueId value) { return replacements(value) != value; });
  replacements.apply(function);
  return !replacements.empty();
}

/// Whether the branch before a loop may leave the value just one choice.
bool may_be_flag(const Function& function, ValueId value) {
  const Instruction& root = function.values[as_shifted(function, value).root];
  return root.kind == Kind::Parameter || root.kind == Kind::Select || root.is_scalar(Op::Cast) ||
         root.is_scalar(Op::And);
}

}  // namespace

bool assume_steady_values(Function& function, const Context& context) {
  bool has_candidate = false;
  const auto has_scratch = [&](const LoopView& view) {
    if (!works_in_variables(view)) return false;
    has_candidate = true;
    return !scratch_of(view).empty();
  };
  const bool has_guessed = rewrite_outermost(function, context.cfg_with_preheaders(function),
                                             kMaxGrowth, has_scratch, wait_for_zeros);
  return (has_candidate && replace_steady_values(function, context.cfg(function))) || has_guessed;
}

bool open_single_trips(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg_with_preheaders(function);
  if (cfg.loops().empty()) return false;
  const IdVector<ValueId, BlockId> homes = defining_blocks(function, cfg);
  LazyRanges ranges(function, context);
  std::vector<EdgeRef> exits;
  for (const BlockId block : cfg.order()) {
    const LoopId id = cfg.loop_of(block);
    if (id == kNoLoop || cfg.loops()[id].header != block) continue;
    const LoopView view{function, cfg, cfg.loops()[id], homes};
    if (!view.back_edge()) continue;
    const EdgeRef back = *view.back_edge();
    const Terminator& test = function.blocks[back.from].terminator;
    if (test.kind != Exit::Branch || !view.follows_from(test.operands[0], view.carried())) continue;
    const auto first = view.evaluate(test.operands[0], [&](ValueId value) {
      const auto position = view.position_of(value);
      if (position) value = view.entry().arguments[*position];
      return may_be_flag(function, value) ? ranges.after(view.preheader()).constant(value)
                                          : constant_of(function, value);
    });
    if (first && edge_taken(test, *first) != back.index)
      exits.push_back({back.from, 1 - back.index});
  }
  for (const EdgeRef exit : exits) {
    Block& latch = function.blocks[exit.from];
    if (latch.terminator.kind == Exit::Branch) take_edge(latch, exit.index);
  }
  return !exits.empty();
}

}  // namespace stagecraft::optimizer
