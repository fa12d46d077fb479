// Specializes a loop on a small state. A variable whose next value depends on nothing but itself
// runs through a cycle. One trip for each value of the cycle is laid end to end, where the value is
// a constant and the branches on it are gone, behind a single test of the loop's windows.
#include <algorithm>
#include <map>
#include <set>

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
  std::vector<Bits> values{};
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

/// One trip of a loop, of whose variables only the state is known.
class Trip {
 public:
  Trip(const LoopView& view, ValueId state, Bits value) : view_(view), known_{{state, value}} {
    for (const BlockId id : view.cfg.blocks_of(view.loop)) {
      if (id != view.loop.header && !reached_.contains(id)) continue;
      for (const ValueId made : view.function.blocks[id].instructions) compute(made);
      leave(view.function.blocks[id].terminator);
    }
  }

  /// Whether the state has decided a branch within the loop, or a select between unknown values.
  bool is_steered() const { return is_steered_; }
  std::optional<Bits> next(ValueId state) const { return content(next_, state); }

 private:
  using Known = std::map<ValueId, std::optional<Bits>>;

  std::optional<Bits> content(const Known& known, ValueId value) const {
    const auto found = known.find(value);
    return found != known.end() ? found->second : constant_of(view_.function, value);
  }

  void compute(ValueId value) {
    const Instruction& made = view_.function.values[value];
    if (made.kind != Kind::Select && made.kind != Kind::Scalar) return;
    const std::optional<Bits> first = content(known_, made.inputs[0]);
    if (!first) return;
    if (made.kind == Kind::Select) {
      known_[value] = content(known_, made.inputs[*first != 0 ? 1 : 2]);
      is_steered_ |= !known_[value];
    } else if (const auto last = content(known_, made.inputs[made.count - 1]);
               last && is_integral(made.type) && effects_of(view_.function, made).is_speculable()) {
      const TypeId from = view_.function.values[made.inputs[0]].type;
      known_[value] = apply_scalar(made.op, Mode::Wrapping, from, made.type, *first, *last).bits;
    }
  }

  void leave(const Terminator& end) {
    const auto stays = [&](const Edge& edge) { return view_.cfg.holds(view_.loop, edge.target); };
    const bool chooses = end.kind == Exit::Branch || end.kind == Exit::Switch;
    const std::optional<Bits> choice = chooses ? content(known_, end.operands[0]) : std::nullopt;
    is_steered_ |= choice && std::ranges::count_if(end.edges, stays) > 1;
    for (const Edge& edge : end.edges) {
      if (stays(edge) && (!choice || &edge == &end.edges[edge_taken(end, *choice)])) follow(edge);
    }
  }

  void follow(const Edge& edge) {
    const bool is_first = reached_.insert(edge.target).second;
    Known& into = edge.target == view_.loop.header ? next_ : known_;
    for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
      const std::optional<Bits> passed = content(known_, edge.arguments[i]);
      std::optional<Bits>& held = into[view_.function.blocks[edge.target].parameters[i]];
      held = is_first || held == passed ? passed : std::nullopt;
    }
  }

  const LoopView& view_;
  Known known_;
  Known next_;
  std::set<BlockId> reached_;
  bool is_steered_ = false;
};

std::optional<Cycle> cycle_of(const LoopView& view, std::size_t position) {
  const ValueId state = view.carried()[position];
  if (!is_integral(view.function.values[state].type) || view.step_of(state)) return std::nullopt;
  std::vector<Bits> seen;
  for (auto now = starting_value(view, state); now && seen.size() <= 2 * kMaxPeriod;) {
    if (const auto again = std::ranges::find(seen, *now); again != seen.end())
      return Cycle{position, {again, seen.end()}};
    seen.push_back(*now);
    const Trip trip(view, state, *now);
    now = trip.is_steered() ? trip.next(state) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Cycle> find_cycle(const LoopView& view) {
  if (view.loop.height != 1 || view.is_cold() || !view.back_edge()) return std::nullopt;
  const std::span<const BlockId> blocks = view.cfg.blocks_of(view.loop);
  const auto starts_cycle = [&](BlockId block) { return view.cfg.starts_cycle(block); };
  if (std::ranges::count_if(blocks, starts_cycle) != 1) return std::nullopt;
  const std::size_t weight = weight_of(view.function, blocks);
  for (std::size_t i = 0; 2 * weight <= kMaxUnrolledWeight && i < view.carried().size(); ++i) {
    const std::optional<Cycle> cycle = cycle_of(view, i);
    const std::size_t length = cycle ? cycle->values.size() : 0;
    if (length < 2 || length > std::min(kMaxPeriod, kMaxUnrolledWeight / weight)) continue;
    return !view.has_call() && Windows(view, Windows::Exits::All).moving() != 0 ? cycle
                                                                                : std::nullopt;
  }
  return std::nullopt;
}

/// The loop's own body makes the trips before the cycle's first value comes up, and the last ones.
void unroll_cycle(const LoopView& view, const Cycle& cycle) {
  Function& function = view.function;
  const auto length = static_cast<std::uint32_t>(cycle.values.size());
  const Windows windows(view, Windows::Exits::All);
  Algebra builder(function);
  const std::vector<ValueId> sizes = windows.make_sizes(builder.in(view.preheader()), length);
  const BlockId header = view.loop.header;
  const auto state_in = [&](std::uint32_t trip) {
    return builder.constant(builder.type(view.carried()[cycle.position]),
                            cycle.values[trip % length]);
  };
  const ValueId first = state_in(0);
  const BlockId gate = add_forwarder(function, header);
  const BlockId round = add_forwarder(function, header);
  const std::span<const BlockId> blocks = view.cfg.blocks_of(view.loop);
  const EdgeRef back = *view.back_edge();
  BlockId next = round;
  for (std::uint32_t trip = length; trip > 0; --trip) {
    Copier copier(function, function);
    const BlockId copy = copier.copy(blocks);
    Edge& onward = edge_at(function, {copier(back.from), back.index});
    onward.target = std::exchange(next, copy);
    onward.arguments[cycle.position] = state_in(trip);
    windows.remove_tests(copier);
  }
  std::vector<ValueId> arguments = function.blocks[round].parameters;
  arguments[cycle.position] = first;
  const ValueId fits = windows.are_inside(builder.in(round), arguments, sizes, length);
  builder.branch(fits, {next, arguments}, {header, arguments});
  arguments = function.blocks[gate].parameters;
  const ValueId is_first = builder.move_to(gate).binary(Op::Eq, arguments[cycle.position], first);
  builder.branch(is_first, {round, arguments}, {header, arguments});
  edge_at(function, back).target = gate;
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
