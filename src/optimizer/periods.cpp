// Specializes a loop on a small state. A variable whose next value depends on nothing but itself
// runs through a cycle. One trip for each value of the cycle is laid end to end, where the value is
// a constant and the branches on it are gone, behind a single test of the loop's windows.
#include <algorithm>
#include <map>

#include "optimizer/editing.h"
#include "optimizer/passes.h"
#include "optimizer/windows.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxPeriod = 128;
constexpr std::size_t kMaxUnrolledWeight = 3'000;
constexpr std::size_t kMaxUnrolledCycles = 8;
constexpr int kMaxTrace = 6;

struct Cycle {
  std::size_t position = 0;  ///< Of the state, among the header's parameters.
  Bits first = 0;
  std::uint32_t length = 0;
};

/// The constant with which the value starts, in this loop or in those around it.
std::optional<Bits> starting_value(const LoopView& view, ValueId value) {
  for (int depth = 0; depth < kMaxTrace && view.function.values[value].kind == Kind::Parameter;
       ++depth) {
    const BlockId block = view.homes[value];
    if (block == kEntry) break;
    const std::vector<ValueId>& all = view.function.blocks[block].parameters;
    value = edge_at(view.function, view.cfg.predecessors(block)[0])
                .arguments[std::ranges::find(all, value) - all.begin()];
  }
  return constant_of(view.function, value);
}

/// Whether the state decides a branch or a select, other than in making its own next value.
bool steers(const LoopView& view, ValueId state) {
  const auto is_decided = [&](ValueId value) {
    return view.follows_from(value, {&state, 1}) && !view.is_invariant(value);
  };
  return std::ranges::any_of(view.cfg.blocks_of(view.loop), [&](BlockId id) {
    const Block& block = view.function.blocks[id];
    const auto chooses = [&](ValueId value) {
      const Instruction& select = view.function.values[value];
      return select.kind == Kind::Select && is_decided(select.inputs[0]) && !is_decided(value);
    };
    const auto stays = [&](const Edge& edge) { return view.cfg.holds(view.loop, edge.target); };
    const Terminator& end = block.terminator;
    return std::ranges::any_of(block.instructions, chooses) ||
           (end.edges.size() > 1 && std::ranges::all_of(end.edges, stays) &&
            is_decided(end.operands[0]));
  });
}

std::optional<Cycle> cycle_of(const LoopView& view, std::size_t position) {
  const ValueId state = view.carried()[position];
  const ValueId next = edge_at(view.function, *view.back_edge()).arguments[position];
  if (!is_integral(view.function.values[state].type) || view.step_of(state) ||
      !view.follows_from(next, {&state, 1}))
    return std::nullopt;
  std::vector<Bits> seen;
  std::optional<Bits> now = starting_value(view, state);
  while (now && seen.size() <= 2 * kMaxPeriod) {
    if (const auto length = seen.end() - std::ranges::find(seen, *now); length != 0) {
      if (length == 1 || !steers(view, state)) break;
      return Cycle{position, *now, static_cast<std::uint32_t>(length)};
    }
    seen.push_back(*now);
    now = view.evaluate(next, [&](ValueId value) { return value == state ? now : std::nullopt; });
  }
  return std::nullopt;
}

std::optional<Cycle> find_cycle(const LoopView& view) {
  if (view.loop.height != 1 || view.is_cold() || !view.back_edge()) return std::nullopt;
  const std::size_t weight = weight_of(view.function, view.cfg.blocks_of(view.loop));
  for (std::size_t i = 0; 2 * weight <= kMaxUnrolledWeight && i < view.carried().size(); ++i) {
    const std::optional<Cycle> cycle = cycle_of(view, i);
    if (!cycle || cycle->length > std::min(kMaxPeriod, kMaxUnrolledWeight / weight)) continue;
    return !view.has_call() && Windows(view, Windows::Exits::All).moving() != 0 ? cycle
                                                                                : std::nullopt;
  }
  return std::nullopt;
}

/// The loop's own body makes the trips before the cycle's first value comes up, and the last ones.
void unroll_cycle(const LoopView& view, const Cycle& cycle) {
  Function& function = view.function;
  const Windows windows(view, Windows::Exits::All);
  Algebra builder(function);
  const std::vector<ValueId> sizes = windows.make_sizes(builder.in(view.preheader()), cycle.length);
  const BlockId header = view.loop.header;
  const ValueId first = builder.constant(builder.type(view.carried()[cycle.position]), cycle.first);
  const BlockId gate = add_forwarder(function, header);
  const BlockId round = add_forwarder(function, header);
  const std::span<const BlockId> blocks = view.cfg.blocks_of(view.loop);
  const auto lead_back_edge = [&](BlockId latch, BlockId from, BlockId to) {
    for (Edge& edge : function.blocks[latch].terminator.edges) {
      if (edge.target == from) edge.target = to;
    }
  };
  BlockId next = round;
  for (std::uint32_t trip = 0; trip < cycle.length; ++trip) {
    Copier copier(function, function);
    const BlockId copy = copier.copy(blocks);
    windows.remove_tests(copier);
    lead_back_edge(copier(view.back_edge()->from), copy, std::exchange(next, copy));
  }
  std::vector<ValueId> arguments = function.blocks[round].parameters;
  arguments[cycle.position] = first;
  const ValueId fits = windows.are_inside(builder.in(round), arguments, sizes, cycle.length);
  builder.branch(fits, {next, arguments}, {header, arguments});
  arguments = function.blocks[gate].parameters;
  const ValueId is_first = builder.move_to(gate).binary(Op::Eq, arguments[cycle.position], first);
  builder.branch(is_first, {round, arguments}, {header, arguments});
  lead_back_edge(view.back_edge()->from, header, gate);
  view.entry().target = gate;
  function.blocks[gate].is_cold = true;
}

}  // namespace

bool unroll_periods(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg_with_preheaders(function);
  std::map<BlockId, Cycle> cycles;
  const auto has_cycle = [&](const LoopView& view) {
    const std::optional<Cycle> cycle =
        cycles.size() < kMaxUnrolledCycles ? find_cycle(view) : std::nullopt;
    if (cycle) cycles[view.loop.header] = *cycle;
    return cycle.has_value();
  };
  return rewrite_outermost(function, cfg, kMaxGrowth, has_cycle, [&](const LoopView& view) {
    unroll_cycle(view, cycles.at(view.loop.header));
  });
}

}  // namespace stagecraft::optimizer
