#include "specializer/widening/walk.h"

#include <utility>

#include "specializer/widening/emit.h"
#include "specializer/widening/loops.h"
#include "specializer/widening/merge.h"
#include "specializer/widening/refusals.h"

namespace stagecraft::widening {
namespace {

/// Splits edges into groups with equal keys, in order of first appearance.
template <class KeyOf>
std::vector<std::pair<Key, std::vector<Edge>>> group_edges(std::vector<Edge> edges,
                                                           const KeyOf& key_of) {
  std::vector<std::pair<Key, std::vector<Edge>>> groups;
  HashIndex index;
  for (Edge& edge : edges) {
    const Key key = key_of(edge);
    const std::uint32_t group =
        index.find_or_add(mix(0, index_of(key)), static_cast<std::uint32_t>(groups.size()),
                          [&](std::uint32_t other) { return groups[other].first == key; });
    if (group == groups.size()) groups.emplace_back(key, std::vector<Edge>{});
    groups[group].second.push_back(std::move(edge));
  }
  return groups;
}

}  // namespace

Walk::Walk(Attempt& attempt, Frame& frame, std::uint32_t loop, bool passes_invariants)
    : attempt_(attempt),
      frame_(frame),
      plan_(frame.plan),
      loop_(loop),
      extent_(loop == kNoNode ? LoopExtent{0, kNoNode} : plan_.loops[loop]),
      passes_invariants_(passes_invariants) {}

std::vector<Edge>& Walk::run(Edge&& start) {
  leaving_.clear();
  pending_.clear();
  context_ = start.path.context;
  is_on_first_path_ = true;
  follow(std::move(start));
  is_on_first_path_ = false;
  while (!pending_.empty()) {
    const auto first = next_pending();
    const BlockId target = first->first;
    const BlockFacts& facts = plan_.blocks[target];
    if (facts.headed_loop != kNoNode) {
      enter_loop(facts.headed_loop);
    } else if (facts.is_join && !first->second.is_merged) {
      settle(take_pending(target, id_at<BlockId>(index_of(target) + 1)));
    } else {
      follow(std::move(pending_.extract(first).mapped()));
    }
  }
  return leaving_;
}

void Walk::follow(Edge&& edge) {
  const std::vector<LocalId>& live = plan_.blocks[edge.target].live;
  for (std::size_t at = 0; at < edge.values.size(); ++at) frame_.values[live[at]] = edge.values[at];
  path_ = std::move(edge.path);
  spare_values_ = std::move(edge.values);
  for (Next next = edge.target; next;) next = execute(*next);
  // A second owner would make the next write copy the heap.
  path_.heap.reset();
}

/// A path that enters a loop beside its headers goes on to one of them first.
std::multimap<BlockId, Edge>::iterator Walk::next_pending() {
  const std::uint32_t loop = plan_.blocks[pending_.begin()->first].headed_loop;
  if (loop == kNoNode || plan_.loops[loop].has_one_header) return pending_.begin();
  const auto end = pending_.lower_bound(id_at<BlockId>(plan_.loops[loop].end));
  const auto beside = std::find_if(pending_.begin(), end, [&](const auto& each) {
    return plan_.blocks[each.first].headed_loop != loop;
  });
  return beside != end ? beside : pending_.begin();
}

std::vector<Edge> Walk::take_pending(BlockId first, BlockId end) {
  std::vector<Edge> edges;
  for (auto at = pending_.lower_bound(first); at != pending_.end() && at->first < end;)
    edges.push_back(std::move(pending_.extract(at++).mapped()));
  return edges;
}

/// Merged, they would have to count as one array that is written, with its length in a variable.
std::vector<LocalId> Walk::arrays_passed(const Edge& edge) const {
  std::vector<LocalId> arrays;
  for (const Partial& value :
       std::span(edge.values).first(plan_.function.blocks[edge.target].parameters.size())) {
    if (value.is_hole() && attempt_.types[value.type].kind == TypeKind::Array)
      arrays.push_back(materialize(attempt_, edge.path, value, {}).local_id());
  }
  return arrays;
}

void Walk::settle(std::vector<Edge> edges) {
  // Relevant values that multiply without end are merged, and the pin that they feed is refused.
  const bool is_one_group = edges.size() == 1 || edges.size() > attempt_.most_paths();
  const bool minds_arrays = edges.size() <= attempt_.job.allowances.paths_apart_by_array;
  auto groups = group_edges(std::move(edges), [&](const Edge& edge) {
    return is_one_group
               ? Key{}
               : attempt_.keys.of_join(frame_.relevance, edge, 0,
                                       minds_arrays ? arrays_passed(edge) : std::vector<LocalId>{});
  });
  for (auto& [key, group] : groups) {
    Edge merged = merge_paths(attempt_, plan_, group);
    check_pins(attempt_, plan_, merged.target, merged.values, {});
    merged.path.context = groups.size() == 1 ? context_ : context_.then(key);
    merged.is_merged = true;
    pending_.emplace(merged.target, std::move(merged));
  }
}

void Walk::enter_loop(std::uint32_t loop) {
  const LoopExtent& extent = plan_.loops[loop];
  std::vector<Edge> entries =
      take_pending(id_at<BlockId>(extent.first), id_at<BlockId>(extent.end));
  if (entries.size() == 1 || !extent.has_one_header) {
    for (Edge& exit : specialize_loop(attempt_, frame_, loop, std::move(entries))) {
      queue(std::move(exit));
    }
    return;
  }
  // Entries that differ only in pinned parameters share the loop's versions. Any other relevant
  // difference would be lost in them, so it gets a copy of the loop.
  const BlockId header = entries.front().target;
  const std::size_t first =
      plan_.blocks[header].has_pins ? plan_.function.blocks[header].parameters.size() : 0;
  auto copies = group_edges(std::move(entries), [&](const Edge& edge) {
    return attempt_.keys.of_join(frame_.relevance, edge, first);
  });
  for (auto& [key, copy] : copies) {
    std::vector<Edge> merged;
    for (auto& group : group_edges(std::move(copy), [&](const Edge& edge) {
           return attempt_.keys.of_version(plan_, edge);
         })) {
      merged.push_back(merge_paths(attempt_, plan_, group.second));
      merged.back().path.context = copies.size() == 1 ? context_ : context_.then(key);
    }
    for (Edge& exit : specialize_loop(attempt_, frame_, loop, std::move(merged))) {
      queue(std::move(exit));
    }
  }
}

bool Walk::leaves(BlockId target) const {
  if (!plan_.blocks.contains(target)) return true;
  return loop_ != kNoNode && (is_outside(target) || plan_.blocks[target].headed_loop == loop_);
}

void Walk::queue(Edge&& edge) {
  edge.is_merged = false;
  if (!leaves(edge.target)) {
    pending_.emplace(edge.target, std::move(edge));
    return;
  }
  if (!passes_invariants_ && plan_.blocks.contains(edge.target) &&
      plan_.blocks[edge.target].headed_loop == loop_) {
    edge.values.resize(plan_.function.blocks[edge.target].parameters.size());
  }
  leaving_.push_back(std::move(edge));
}

void Walk::queue(BlockId target, std::span<const Partial> arguments, Path&& path, OriginId origin) {
  Edge edge{.target = target, .values = std::move(spare_values_), .path = std::move(path)};
  if (!plan_.blocks.contains(target)) {
    edge.values.assign(arguments.begin(), arguments.end());
  } else {
    check_pins(attempt_, plan_, target, arguments, origin);
    const BlockFacts& facts = plan_.blocks[target];
    const bool is_back_edge = !passes_invariants_ && facts.headed_loop == loop_;
    edge.values.resize(is_back_edge ? arguments.size() : facts.live.size());
    attempt_.count_bookkeeping(edge.values.size());
    for (std::size_t at = 0; at < edge.values.size(); ++at) {
      edge.values[at] = at < arguments.size() ? arguments[at] : frame_.values[facts.live[at]];
    }
  }
  queue(std::move(edge));
}

Walk::Next Walk::go(BlockId target, std::span<const Partial> arguments, OriginId origin) {
  const BlockFacts& facts = plan_.blocks[target];
  const bool is_alone = is_on_first_path_ && pending_.empty() && leaving_.empty();
  const std::optional<Trail> next = next_trip && is_alone && facts.headed_loop == loop_
                                        ? next_trip(arguments.size())
                                        : std::nullopt;
  if (next) {
    context_ = path_.context = *next;
  } else if (must_wait(target) || facts.headed_loop != kNoNode || leaves(target)) {
    queue(target, arguments, std::move(path_), origin);
    return std::nullopt;
  }
  check_pins(attempt_, plan_, target, arguments, origin);
  for (std::size_t at = 0; at < arguments.size(); ++at)
    frame_.values[facts.live[at]] = arguments[at];
  return target;
}

}  // namespace stagecraft::widening
