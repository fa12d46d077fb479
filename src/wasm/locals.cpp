// Linear scan over one interval for each value. Exact liveness would be quadratic on deep nests of
// loops, and would gain little: optimizing engines allocate registers afresh anyway.
#include "wasm/locals.h"

#include <algorithm>
#include <map>
#include <queue>
#include <set>
#include <unordered_map>

#include "flow/disjoint_sets.h"

namespace stagecraft::wasm {
namespace {

using flow::ValueId;

/// A value may take the local of an operand that dies at the same point.
struct Lifetime {
  std::uint32_t start = 0;
  std::uint32_t end = 0;
};

using Lifetimes = IdVector<ValueId, Lifetime>;

/// A definition comes before its uses in the layout, and only the back edge of a loop that holds a
/// use but not the definition can lead to that use from later on. A parameter's life starts at its
/// block, not at the moves: they run on the edge, where only what the block needs is alive.
class LifetimeScan {
 public:
  LifetimeScan(const flow::Function& function, const Trees& trees)
      : function_(function), trees_(trees), lifetimes_(function.values.size()) {}

  Lifetimes run(const Layout& layout) {
    std::vector<std::uint32_t> starts{0};
    for (const Step& step : layout.steps) {
      const std::size_t size =
          step.is_head() ? 0 : function_.blocks[step.block].instructions.size();
      starts.push_back(starts.back() + static_cast<std::uint32_t>(size) + 2);
    }
    for (std::size_t index = 0; index < layout.steps.size(); ++index) {
      const Step& step = layout.steps[index];
      point_ = starts[index];
      while (!loops_.empty() && loops_.back().end <= point_) loops_.pop_back();
      if (step.is_head()) {
        loops_.push_back({point_, starts[step.loop_end]});
      } else {
        scan(function_.blocks[step.block]);
      }
    }
    return std::move(lifetimes_);
  }

 private:
  void scan(const flow::Block& block) {
    for (const ValueId parameter : block.parameters) lifetimes_[parameter] = {point_, point_ + 1};
    for (const ValueId value : block.instructions) {
      const Placement placement = trees_.placements[value];
      if (placement != Placement::Local && placement != Placement::Statement) continue;
      if (!function_.values[value].is_call_output()) {
        ++point_;
        for (const ValueId operand : function_.operands(value)) use(operand);
      }
      lifetimes_[value] = {point_, point_ + 1};
    }
    ++point_;
    flow::for_each_use(block.terminator, [&](ValueId operand) { use(operand); });
  }

  void use(ValueId operand) {
    for_each_local_read(function_, trees_, operand, [&](ValueId value) {
      Lifetime& lifetime = lifetimes_[value];
      const auto loop = std::ranges::upper_bound(loops_, lifetime.start, {}, &Lifetime::start);
      lifetime.end = std::max(lifetime.end, loop == loops_.end() ? point_ : loop->end);
    });
  }

  const flow::Function& function_;
  const Trees& trees_;
  Lifetimes lifetimes_;
  std::vector<Lifetime> loops_;  ///< Those around `point_`, outermost first.
  std::uint32_t point_ = 0;
};

/// Sets of values with disjoint lifetimes.
class Coalescer {
 public:
  explicit Coalescer(const Lifetimes& lifetimes) : lifetimes_(lifetimes), sets_(lifetimes.size()) {}

  ValueId leader(ValueId value) { return id_at<ValueId>(sets_.find(index_of(value))); }

  void try_merge(ValueId first, ValueId second) {
    ValueId small = leader(first);
    ValueId large = leader(second);
    if (small == large) return;
    if (intervals(small).size() > intervals(large).size()) std::swap(small, large);
    if (conflicts_.contains(std::minmax(small, large))) return;
    if (overlap(intervals(small), intervals(large))) {
      conflicts_.insert(std::minmax(small, large));
      return;
    }
    intervals(large).merge(intervals(small));
    intervals_.erase(small);
    sets_.merge_into(index_of(small), index_of(large));
  }

 private:
  using Intervals = std::map<std::uint32_t, std::uint32_t>;  ///< From end to start.

  Intervals& intervals(ValueId set) {
    Intervals& found = intervals_[set];
    if (found.empty()) found.emplace(lifetimes_[set].end, lifetimes_[set].start);
    return found;
  }

  static bool overlap(const Intervals& small, const Intervals& large) {
    return std::ranges::any_of(small, [&](const auto& interval) {
      const auto next = large.upper_bound(interval.second);
      return next != large.end() && next->second < interval.first;
    });
  }

  const Lifetimes& lifetimes_;
  flow::DisjointSets sets_;
  std::unordered_map<ValueId, Intervals> intervals_;
  std::set<std::pair<ValueId, ValueId>> conflicts_;
};

void coalesce_edges(const flow::Function& function, const Layout& layout, const Trees& trees,
                    bool back_edges, Coalescer& coalescer) {
  for (std::uint32_t index = 0; index < layout.steps.size(); ++index) {
    if (layout.steps[index].is_head()) continue;
    const auto& edges = function.blocks[layout.steps[index].block].terminator.edges;
    for (std::size_t edge = 0; edge < edges.size(); ++edge) {
      if ((layout.route(index, edge).step < index) != back_edges) continue;
      const std::vector<ValueId>& parameters = function.blocks[edges[edge].target].parameters;
      for (std::size_t position = 0; position < parameters.size(); ++position) {
        const ValueId argument = trees.sources[edges[edge].arguments[position]];
        if (trees.placements[argument] == Placement::Local &&
            trees.placements[parameters[position]] == Placement::Local) {
          coalescer.try_merge(argument, parameters[position]);
        }
      }
    }
  }
}

/// Each set holds its local from the start of its first value to the end of its last.
Locals scan_linearly(const flow::Function& function, const Trees& trees, Lifetimes lifetimes,
                     Coalescer& sets) {
  std::vector<ValueId> values = function.parameters();
  for (const ValueId value : function.values.ids()) {
    if (trees.placements[value] != Placement::Local) continue;
    if (lifetimes[value].start != 0) values.push_back(value);
    std::uint32_t& end = lifetimes[sets.leader(value)].end;
    end = std::max(end, lifetimes[value].end);
  }
  std::ranges::stable_sort(values, {}, [&](ValueId value) { return lifetimes[value].start; });

  Locals locals{.of_value = IdVector<ValueId, std::uint32_t>(function.values.size(), kNoNode)};
  using Lease = std::pair<std::uint32_t, std::uint32_t>;  // Its end, and the local.
  std::priority_queue<Lease, std::vector<Lease>, std::greater<>> leases;
  std::map<ValueType, std::vector<std::uint32_t>> free_locals;
  for (const ValueId value : values) {
    const ValueId leader = sets.leader(value);
    if (locals.of_value[leader] == kNoNode) {
      for (; !leases.empty() && leases.top().first <= lifetimes[value].start; leases.pop()) {
        free_locals[locals.types[leases.top().second]].push_back(leases.top().second);
      }
      const ValueType type = value_type(function.values[value]);
      std::vector<std::uint32_t>& candidates = free_locals[type];
      if (candidates.empty()) {
        candidates.push_back(static_cast<std::uint32_t>(locals.types.size()));
        locals.types.push_back(type);
      }
      locals.of_value[leader] = candidates.back();
      leases.emplace(lifetimes[leader].end, candidates.back());
      candidates.pop_back();
    }
    locals.of_value[value] = locals.of_value[leader];
  }
  return locals;
}

/// Past this many, the gaps within sets may cost more than the moves that the sets save.
constexpr std::size_t kManyLocals = 1'024;

}  // namespace

Locals assign_locals(const flow::Function& function, const Layout& layout, const Trees& trees) {
  const Lifetimes lifetimes = LifetimeScan(function, trees).run(layout);
  Coalescer sets(lifetimes);
  coalesce_edges(function, layout, trees, true, sets);
  coalesce_edges(function, layout, trees, false, sets);
  Locals locals = scan_linearly(function, trees, lifetimes, sets);
  if (locals.types.size() <= kManyLocals) return locals;
  Coalescer singletons(lifetimes);
  Locals plain = scan_linearly(function, trees, lifetimes, singletons);
  const bool is_worth_it =
      locals.types.size() <= std::min(2 * plain.types.size(), kLocalLimit.most - 1);
  return is_worth_it ? std::move(locals) : std::move(plain);
}

}  // namespace stagecraft::wasm
