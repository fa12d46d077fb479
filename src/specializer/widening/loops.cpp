#include "specializer/widening/loops.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <queue>
#include <utility>

#include "specializer/widening/computed_jumps.h"
#include "specializer/widening/deep_stack.h"
#include "specializer/widening/guest_place.h"
#include "specializer/widening/linked/accesses.h"
#include "specializer/widening/linked/dynamic_pc.h"
#include "specializer/widening/merge.h"
#include "specializer/widening/refusals.h"
#include "specializer/widening/walk.h"

namespace stagecraft::widening {
namespace {

class LoopSpecializer {
 public:
  LoopSpecializer(Attempt& attempt, Frame& frame, std::uint32_t loop, std::vector<Edge> entries)
      : attempt_(attempt),
        frame_(frame),
        plan_(frame.plan),
        loop_(loop),
        entries_(std::move(entries)),
        outer_context_(entries_.front().path.context),
        context_(outer_context_.then(frame.call_path).then(loop)),
        passes_invariants_(entries_.size() > 1 || !plan_.loops[loop].has_one_header),
        is_lifted_guest_(attempt.job.source.linkage &&
                         plan_.blocks[entries_.front().target].has_pins),
        walk_(attempt, frame, loop, passes_invariants_),
        shapes_(attempt, plan_, attempt.job.allowances.loop_variables != 0) {}

  std::vector<Edge> run() {
    check_stack();
    const Scoped<std::uint32_t> depth(attempt_.nesting.depth, attempt_.nesting.depth + 1);
    if (!passes_invariants_) set_invariants_aside(entries_.front());
    const std::map<Trail, Edge>& given_up = attempt_.speculation.given_up_loops;
    if (const auto earlier = given_up.find(context_); earlier != given_up.end()) {
      hint_ = earlier->second;
    }
    if (hint_ || entries_.size() > 1 || is_lifted_guest_ || !unroll()) build_versions();
    if (is_lifted_guest_ && !is_running_guest(attempt_)) forget_last_pc(attempt_, exits_);
    for (Edge& exit : exits_) exit.path.context = outer_context_;
    return std::move(exits_);
  }

 private:
  struct Version {
    Edge shape;
    std::uint32_t walks = 0;
    bool is_queued = false;
    bool is_computed_jump = false;
  };

  /// A key that has been reached. It starts a version, or else one ran through it on some walk.
  struct Station {
    std::uint32_t version = kNone;
    std::uint32_t walk : 31 = 0;
    bool is_junction : 1 = false;
  };

  /// With one way in, values from outside the loop dominate all of it and need not be passed round.
  void set_invariants_aside(Edge& entry) {
    invariants_ = entry.values;
    entry.values.resize(plan_.function.blocks[entry.target].parameters.size());
  }

  /// An inner loop with several ways in may have rebound them to its own parameters.
  void bind_invariants(const Edge& start) {
    const std::vector<LocalId>& live = plan_.blocks[start.target].live;
    for (std::size_t at = start.values.size(); at < invariants_.size(); ++at) {
      frame_.values[live[at]] = invariants_[at];
    }
  }

  bool goes_round(const Edge& edge) const {
    return plan_.blocks.contains(edge.target) && plan_.blocks[edge.target].headed_loop == loop_;
  }

  /// Walks one trip, and moves the edges that leave the loop to `exits`. Gives the others.
  std::vector<Edge>& make_trip(Edge&& start, std::vector<Edge>& exits) {
    const Trip trip(attempt_, frame_, start.target);
    attempt_.speculation.check_outermost_call();
    bind_invariants(start);
    std::vector<Edge>& edges = walk_.run(std::move(start));
    if (std::ranges::all_of(edges, [&](const Edge& edge) { return goes_round(edge); }))
      return edges;
    const auto left =
        std::ranges::stable_partition(edges, [&](const Edge& edge) { return goes_round(edge); });
    std::ranges::move(left, std::back_inserter(exits));
    edges.erase(left.begin(), left.end());
    return edges;
  }

  /// Whether the header's own test for the end of the loop was decided on the last trip.
  bool has_known_count(BlockId header) const {
    const Terminator& test = plan_.function.blocks[header].terminator;
    if (plan_.blocks[header].has_pins || test.kind != Exit::If || !test.operands[0].is_local()) {
      return false;
    }
    const auto is_outside = [&](BlockId target) {
      return index_of(target) >= plan_.loops[loop_].end;
    };
    return frame_.values[test.operands[0].local_id()].is_known() &&
           std::ranges::any_of(test.targets, is_outside);
  }

  /// Why unrolling must stop after a trip, if it must.
  std::optional<std::string_view> obstacle(const std::vector<Edge>& back, std::size_t old_exits,
                                           std::uint64_t trips, const Effort& start) const {
    const auto differs = [&](const Edge& edge) {
      return attempt_.keys.of_version(plan_, edge) != attempt_.keys.of_version(plan_, back.front());
    };
    const bool may_leave =
        std::ranges::any_of(std::span(exits_).subspan(old_exits),
                            [](const Edge& exit) { return exit.target != kRaised; });
    if ((may_leave && (trips >= attempt_.job.allowances.trips_with_dynamic_exit ||
                       !has_known_count(back.front().target))) ||
        std::ranges::any_of(std::span(back).subspan(1), differs)) {
      return "its control depends on a dynamic value";
    }
    return attempt_.speculation.overdrawn(start, allowance_at(back.front().target));
  }

  std::uint64_t allowance_at(BlockId header) const {
    const Allowances& allowances = attempt_.job.allowances;
    return plan_.blocks[header].has_pins ? allowances.pinned_loop_work : allowances.static_work;
  }

  /// Whether a walk over syntax has moved on to other trees. Its first trip is then kept as it is,
  /// since walking each subtree again at every level above it would take quadratic time.
  bool has_left_tree(const Edge& entry, const std::vector<Edge>& back) const {
    const auto is_tree = [&](const Partial& value) {
      return attempt_.types.is_recursive(value.type);
    };
    const auto returns = [&](const Edge& edge) {
      return attempt_.keys.of_version(plan_, edge) == attempt_.keys.of_version(plan_, entry);
    };
    return std::ranges::any_of(entry.values, is_tree) && std::ranges::none_of(back, returns);
  }

  /// Gives false if versions must be built for `entries_`.
  bool unroll() {
    const Edge& entry = entries_.front();
    const Effort start = attempt_.speculation.now;
    const std::uint32_t last = attempt_.draft.checkpoint(entry.path.block);
    Edge current = entry;
    // The first trip has the context of the version that would replace it.
    current.path.context = context_.then(attempt_.keys.of_version(plan_, entry));
    std::uint64_t trips = 1;
    const std::uint64_t allowance = allowance_at(entry.target);
    // What the loop below does for such a trip, on the same clock.
    const auto next_trip = [&](std::size_t values) -> std::optional<Trail> {
      Effort earlier = start;
      earlier.ticks -= values * attempt_.job.allowances.bookkeeping_ticks;
      if (attempt_.speculation.overdrawn(earlier, allowance)) return std::nullopt;
      attempt_.count_bookkeeping(values);
      attempt_.speculation.check_outermost_call();
      return Trail{context_.low + trips++, context_.high};
    };
    const Scoped<decltype(Walk::next_trip)> shortcut(walk_.next_trip, {});
    if (!passes_invariants_ && !attempt_.job.source.linkage) walk_.next_trip = std::ref(next_trip);
    for (;; ++trips) {
      const std::size_t old_exits = exits_.size();
      std::vector<Edge>& back = make_trip(std::move(current), exits_);
      if (back.empty()) return true;
      if (const auto reason = obstacle(back, old_exits, trips, start)) {
        if (trips == 1 && has_left_tree(entry, back)) {
          entries_ = std::move(back);
          return false;
        }
        if (attempt_.keys.of_version(plan_, back.front()) ==
            attempt_.keys.of_version(plan_, entry)) {
          hint_ = std::move(back.front());
        }
        attempt_.not_folded.emplace(origin_of(plan_, entry.target),
                                    NotFolded{"this loop", *reason});
        break;
      }
      current = merge_paths(attempt_, plan_, back);
      current.path.context = {context_.low + trips, context_.high};
    }
    attempt_.speculation.give_up(start);
    attempt_.draft.rewind(entry.path.block, last);
    exits_.clear();
    return false;
  }

  void build_versions() {
    for (const Edge& entry : entries_) arrive(entry, nullptr);
    std::map<std::uint32_t, std::vector<Edge>> exits;
    while (!queue_.empty()) {
      const std::uint32_t id = queue_.top().second;
      queue_.pop();
      versions_[id].is_queued = false;
      const Scoped<std::uint64_t> epoch(attempt_.storage.epoch, ++attempt_.storage.epochs);
      std::vector<Edge> left;
      walk_version(id, left);
      exits.erase(id);
      if (!left.empty()) exits.emplace(id, std::move(left));
    }
    for (auto& version : exits) std::ranges::move(version.second, std::back_inserter(exits_));
    attempt_.speculation.given_up_loops[context_] = versions_.front().shape;
  }

  void walk_version(std::uint32_t id, std::vector<Edge>& exits) {
    ++versions_[id].walks;
    const Edge shape = versions_[id].shape;
    attempt_.draft.rewind(shape.path.block, kNone);
    attempt_.draft.wide_split = kNo<BlockId>;
    std::vector<Edge> back =
        is_lifted_guest_ ? fetch_or_split(shape, exits) : run_straight(id, shape, exits);
    if (ends_in_computed_jump(back)) {
      versions_[id].is_computed_jump = true;
      back = compile_computed_jump(
          {attempt_, plan_, shapes_, shape, is_lifted_guest_ ? earlier_code_ : 0,
           [&](Edge start) { return std::move(make_trip(std::move(start), exits)); }},
          std::move(back));
    }
    for (Edge& edge : back) {
      if (dynamic_pc_.is_outside_guest(edge))
        give_up_guest(attempt_, edge.path, origin_of(plan_, edge.target));
      arrive(edge, &shape);
    }
  }

  /// Makes the version's trip, and those after it that would be the next to walk and have no other
  /// way in so far. Gives the edges that go round after the last.
  std::vector<Edge> run_straight(std::uint32_t id, const Edge& shape, std::vector<Edge>& exits) {
    std::vector<Edge>* back = &make_trip(Edge(shape), exits);
    std::optional<std::int64_t> reached;
    for (std::uint64_t trips = 1; trips < attempt_.job.allowances.trips_per_version; ++trips) {
      if (back->size() != 1 || !plan_.blocks[back->front().target].has_pins) break;
      Edge& edge = back->front();
      const std::int64_t next = priority_of(edge);
      if (next <= (reached ? *reached : priority_of(shape))) break;
      if (!queue_.empty() && queue_.top().first <= next) break;
      const Key key = key_of(edge);
      Station& station = station_at(key, edge);
      if (is_taken(station)) break;
      station = {id, versions_[id].walks & INT32_MAX};
      reached = next;
      edge.path.context = context_.then(key);
      attempt_.storage.epoch = ++attempt_.storage.epochs;
      back = &make_trip(Edge(std::move(edge)), exits);  // The walk reuses the vector that it is in.
      if (!ends_in_computed_jump(*back)) continue;
      // That is compiled from a shape, so this walk is made again and stops before it.
      station = {.is_junction = true};
      exits.clear();
      schedule(id);
      return {};
    }
    return std::move(*back);
  }

  bool ends_in_computed_jump(const std::vector<Edge>& back) const {
    return attempt_.draft.wide_split != kNo<BlockId> &&
           back.size() > attempt_.job.allowances.fast_jump_targets;
  }

  Key key_of(const Edge& edge) const {
    return attempt_.keys.of_version(plan_, edge, entries_.front().path.heap->arrays.size());
  }

  /// Valid until the next call.
  Station& station_at(Key key, const Edge& edge) {
    const auto fresh = static_cast<std::uint32_t>(stations_.size());
    // Keys are small numbers, mostly in order, so each serves as its own hash.
    const std::uint32_t found =
        index_.find_or_add(index_of(key), fresh, [](std::uint32_t) { return true; });
    if (found != fresh) return stations_[found];
    if (fresh >= attempt_.job.version_limit)
      refuse_endless_pin(attempt_, plan_, versions_[versions_.size() / 2].shape, edge);
    return stations_.emplace_back();
  }

  /// Whether the code for the station lies within that of a version, as that now stands.
  bool is_run_through(const Station& station) const {
    return station.walk != 0 && versions_[station.version].walks == station.walk &&
           !versions_[station.version].is_queued;
  }
  bool is_taken(const Station& station) const {
    return station.is_junction || is_run_through(station);
  }

  /// Makes the trip, unless it starts by fetching at a dynamic pc.
  std::vector<Edge> fetch_or_split(const Edge& shape, std::vector<Edge>& exits) {
    try {
      const Scoped<std::uint64_t> probe(
          attempt_.tracking.probes_until,
          attempt_.speculation.now.forks + attempt_.job.allowances.forks_before_fetch);
      return std::move(make_trip(Edge(shape), exits));
    } catch (const DynamicFetch& fetch) {
      attempt_.draft.rewind(shape.path.block, kNone);
      if (dynamic_pc_.locate(attempt_, shape, fetch))
        return dynamic_pc_.split(attempt_, shape, origin_of(plan_, shape.target));
    }
    const Scoped<std::uint64_t> no_probe(attempt_.tracking.probes_until, 0);
    return std::move(make_trip(Edge(shape), exits));
  }

  /// `before` is the shape of the version that the edge comes from, if there is one.
  void arrive(const Edge& edge, const Edge* before) {
    const Memory& memory = edge.path.heap->memory;
    if (attempt_.job.source.linkage && !is_lifted_guest_ && before != nullptr && !memory.is_lost &&
        attempt_.keys.of_memory(memory) != attempt_.keys.of_memory(before->path.heap->memory)) {
      pin_loop(attempt_, plan_, edge.target);
    }
    const Key key = key_of(edge);
    Station& station = station_at(key, edge);
    const auto fresh = static_cast<std::uint32_t>(versions_.size());
    if (!station.is_junction || station.version == kNone) {
      if (is_run_through(station)) schedule(station.version);
      station = {.version = fresh, .is_junction = true};
    }
    const std::uint32_t id = station.version;
    if (id == fresh) {
      const bool use_hint = fresh == 0 && hint_ && same_layout(edge, *hint_) &&
                            attempt_.keys.of_version(plan_, *hint_) == key;
      versions_.push_back({shapes_.open(edge, before, use_hint ? &*hint_ : nullptr)});
      versions_.back().shape.path.context = context_.then(key);
      if (is_lifted_guest_) dynamic_pc_.note_arrival(attempt_, plan_, versions_.back().shape, edge);
      shapes_.jump(versions_.back().shape, edge);
      schedule(id);
      return;
    }
    Edge& shape = versions_[id].shape;
    const bool is_untied =
        is_lifted_guest_ && dynamic_pc_.note_arrival(attempt_, plan_, shape, edge);
    if (!is_untied && shapes_.covers(shape, edge)) {
      shapes_.jump(shape, edge);
      return;
    }
    // The jumps to the old head stay as they are, and it passes on what it no longer assumes.
    const bool forgets = versions_[id].walks >= attempt_.job.allowances.walks_before_forgetting;
    const Edge old = std::exchange(
        shape,
        shapes_.widen(shape,
                      forgets ? without_details(attempt_, frame_.relevance, shape, edge) : edge));
    shapes_.jump(shape, edge);
    attempt_.draft.rewind(old.path.block, kNone);
    shapes_.jump(shape, old);
    attempt_.draft.blocks[old.path.block].is_superseded = true;
    schedule(id);
  }

  /// Low pinned values go first. For a guest laid out in program order, a loop then settles before
  /// the code after it is visited. Leaves those values in `pins_`.
  std::int64_t priority_of(const Edge& edge) {
    list_pinned_values(attempt_, plan_, edge, pins_);
    Bits priority = pins_.empty() ? index_of(edge.target) : 0;
    for (const PinnedValue& pin : pins_) priority += pin.bits;
    return static_cast<std::int64_t>(priority);
  }

  void schedule(std::uint32_t id) {
    Version& version = versions_[id];
    check_pins(attempt_, plan_, version.shape.target, version.shape.values, {});
    const std::int64_t priority = priority_of(version.shape);
    attempt_.draft.mark_point(version.shape.path.block, origin_of(plan_, version.shape.target),
                              pins_);
    if (std::exchange(version.is_queued, true)) return;
    // A computed jump is dear to rebuild, so it waits for all that may widen it.
    queue_.emplace(version.is_computed_jump ? INT64_MAX : priority, id);
  }

  using Queued = std::pair<std::int64_t, std::uint32_t>;

  Attempt& attempt_;
  Frame& frame_;
  const Plan& plan_;
  std::uint32_t loop_;
  std::vector<Edge> entries_;
  Trail outer_context_;
  Trail context_;
  bool passes_invariants_;
  bool is_lifted_guest_;
  DynamicPc dynamic_pc_;
  std::size_t earlier_code_ = attempt_.draft.instructions.size();
  Walk walk_;
  Shapes shapes_;
  std::vector<Partial> invariants_;
  std::optional<Edge> hint_;  ///< A state that is known to reach the first version.
  std::vector<Edge> exits_;
  std::vector<Version> versions_;
  std::vector<Station> stations_;
  BasicHashIndex<std::uint32_t> index_;
  std::vector<PinnedValue> pins_;
  std::priority_queue<Queued, std::vector<Queued>, std::greater<>> queue_;
};

}  // namespace

std::vector<Edge> specialize_loop(Attempt& attempt, Frame& frame, std::uint32_t loop,
                                  std::vector<Edge> entries) {
  return LoopSpecializer(attempt, frame, loop, std::move(entries)).run();
}

}  // namespace stagecraft::widening
