#include "specializer/widening/loop_forest.h"

#include <algorithm>
#include <utility>

namespace stagecraft::widening {
namespace {

using Nodes = std::vector<std::uint32_t>;

class LoopFinder {
 public:
  LoopFinder(const Digraph& graph, const std::vector<bool>& pinned, std::uint64_t max_nesting,
             const std::vector<bool>& needs_pins)
      : graph_(graph),
        predecessors_(graph.reversed()),
        pinned_(pinned),
        max_nesting_(max_nesting),
        needs_pins_(needs_pins),
        starts_at_pins_(!needs_pins.empty()),
        rank_(graph.size()),
        position_(graph.size(), kNoNode),
        owner_(graph.size()) {
    forest_.headed_loop.assign(graph.size(), kNoNode);
  }

  LoopForest run() {
    const Nodes nodes = reverse_postorder(graph_);
    for (std::uint32_t at = 0; at < nodes.size(); ++at) rank_[nodes[at]] = at;
    lay_out(nodes, 0);
    return std::move(forest_);
  }

 private:
  /// A strongly connected component, or a loop with what it has taken in.
  struct Group {
    Nodes nodes{};
    Nodes headers{};  ///< Empty unless it is cyclic.
    bool is_pinned = false;
    std::uint32_t host = kNoNode;  ///< The group that has taken this one in.
    std::uint32_t exit = kNoNode;  ///< The first group on the way here from the host.
  };

  bool is_header(std::uint32_t node) const { return forest_.headed_loop[node] != kNoNode; }

  bool has_back_edge(std::uint32_t node) const {
    return std::ranges::any_of(predecessors_.successors(node),
                               [&](std::uint32_t from) { return rank_[from] >= rank_[node]; });
  }

  /// Orders a region, given in reverse postorder, ignoring the edges to its headers.
  void lay_out(const Nodes& region, unsigned depth) {
    const auto starts_cycle = [&](std::uint32_t node) {
      return !is_header(node) && has_back_edge(node);
    };
    if (std::ranges::none_of(region, starts_cycle)) {
      forest_.order.insert(forest_.order.end(), region.begin(), region.end());
      return;
    }
    for (Group& group : groups_of(region)) {
      if (group.host != kNoNode) continue;
      if (group.headers.empty()) {
        forest_.order.push_back(group.nodes.front());
      } else {
        lay_out_loop(group, depth + 1);
      }
    }
  }

  void lay_out_loop(Group& group, unsigned depth) {
    const auto loop = static_cast<std::uint32_t>(forest_.loops.size());
    forest_.loops.push_back({static_cast<std::uint32_t>(forest_.order.size())});
    std::ranges::sort(group.nodes, {}, [&](std::uint32_t node) { return rank_[node]; });
    for (const std::uint32_t header : group.headers) forest_.headed_loop[header] = loop;
    if (depth >= max_nesting_ || (group.headers.size() > 1 && !group.is_pinned)) {
      flatten(group, loop);
    }
    lay_out(group.nodes, depth);
    forest_.loops[loop].end = static_cast<std::uint32_t>(forest_.order.size());
    forest_.loops[loop].has_one_header =
        group.headers.size() == 1 && !(starts_at_pins_ && group.is_pinned);
  }

  /// Makes a header of each inner loop's head, and of each node that two headers share, which
  /// would otherwise be copied once for each.
  void flatten(Group& group, std::uint32_t loop) {
    for (const std::uint32_t node : group.nodes) {
      owner_[node] = node;
      if (is_header(node)) continue;
      const auto from = predecessors_.successors(node);
      const auto same_owner = [&](std::uint32_t other) { return owner_[other] == owner_[from[0]]; };
      if (!has_back_edge(node) && std::ranges::all_of(from, same_owner)) {
        owner_[node] = owner_[from[0]];
      } else {
        forest_.headed_loop[node] = loop;
        group.headers.push_back(node);
      }
    }
  }

  /// In topological order.
  std::vector<Group> groups_of(const Nodes& region) {
    for (std::uint32_t at = 0; at < region.size(); ++at) position_[region[at]] = at;
    std::vector<Digraph::Edge> edges;
    for (const std::uint32_t node : region) {
      if (is_header(node)) continue;
      for (const std::uint32_t from : predecessors_.successors(node)) {
        if (position_[from] != kNoNode) edges.emplace_back(position_[from], position_[node]);
      }
    }
    const Components components = strong_components(Digraph(region.size(), edges));
    std::vector<Group> groups(components.is_cyclic.size());
    const auto last = static_cast<std::uint32_t>(groups.size() - 1);
    for (const std::uint32_t node : region) {
      owner_[node] = last - components.of_node[position_[node]];
      groups[owner_[node]].nodes.push_back(node);
    }
    for (std::uint32_t id = 0; id <= last; ++id) {
      connect(groups, id, components.is_cyclic[last - id]);
    }
    for (const std::uint32_t node : region) position_[node] = kNoNode;
    return groups;
  }

  /// Finds a group's headers, and hands it to a pinned loop if only one exit of that loop leads
  /// here.
  void connect(std::vector<Group>& groups, std::uint32_t id, bool is_cyclic) {
    Group& group = groups[id];
    std::vector<std::pair<std::uint32_t, std::uint32_t>> ways_in;  // Host and exit.
    for (const std::uint32_t node : group.nodes) {
      if (is_header(node)) return;
      const std::size_t before = ways_in.size();
      for (const std::uint32_t from : predecessors_.successors(node)) {
        if (position_[from] == kNoNode) {
          ways_in.emplace_back(kNoNode, kNoNode);
          continue;
        }
        if (owner_[from] == id) continue;
        const Group& source = groups[owner_[from]];
        ways_in.push_back(source.is_pinned ? std::pair(owner_[from], id)
                                           : std::pair(source.host, source.exit));
      }
      if (is_cyclic && ways_in.size() > before) {
        group.headers.push_back(node);
        group.is_pinned |= pinned_[node];
      }
    }
    const auto is_pinned = [&](std::uint32_t node) { return pinned_[node]; };
    if (starts_at_pins_ && is_cyclic && std::ranges::any_of(group.nodes, is_pinned)) {
      group.headers.clear();
      std::ranges::copy_if(group.nodes, std::back_inserter(group.headers), is_pinned);
      group.is_pinned = true;
    }
    if (group.is_pinned || ways_in.empty() || ways_in[0].first == kNoNode) return;
    if (!std::ranges::all_of(ways_in, [&](const auto& way) { return way == ways_in[0]; })) return;
    if (starts_at_pins_ && !needs_pins_[group.nodes.front()]) return;
    group.host = ways_in[0].first;
    group.exit = ways_in[0].second;
    Nodes& taken = groups[group.host].nodes;
    taken.insert(taken.end(), group.nodes.begin(), group.nodes.end());
  }

  const Digraph& graph_;
  Digraph predecessors_;
  const std::vector<bool>& pinned_;
  std::uint64_t max_nesting_;
  const std::vector<bool>& needs_pins_;
  bool starts_at_pins_;
  Nodes rank_;
  Nodes position_;  ///< Within the region being grouped.
  Nodes owner_;     ///< A node's group, or while flattening the header that it belongs to.
  LoopForest forest_;
};

}  // namespace

LoopForest find_loops(const Digraph& graph, const std::vector<bool>& pinned,
                      std::uint64_t max_nesting, const std::vector<bool>& needs_pins) {
  return LoopFinder(graph, pinned, max_nesting, needs_pins).run();
}

}  // namespace stagecraft::widening
