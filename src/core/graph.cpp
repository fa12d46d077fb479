#include "core/graph.h"

#include <algorithm>
#include <numeric>

namespace stagecraft {
namespace {

struct DepthFirstSearch {
  std::vector<std::uint32_t> preorder;
  std::vector<std::uint32_t> postorder;
  std::vector<std::uint32_t> number;  ///< By node: its place in `preorder`, or kNoNode.
  std::vector<std::uint32_t> parent;  ///< By number: the parent's number.
};

/// Takes the last successor first, so that reverse postorder has the first one first.
DepthFirstSearch search_depth_first(const Digraph& graph, std::uint32_t root) {
  struct Visit {
    std::uint32_t node;
    std::size_t remaining;
  };
  DepthFirstSearch search;
  search.number.assign(graph.size(), kNoNode);
  std::vector<Visit> path;
  for (auto* each : {&search.preorder, &search.postorder, &search.parent})
    each->reserve(graph.size());
  path.reserve(graph.size());
  const auto enter = [&](std::uint32_t node) {
    search.number[node] = static_cast<std::uint32_t>(search.preorder.size());
    search.preorder.push_back(node);
    search.parent.push_back(path.empty() ? 0 : search.number[path.back().node]);
    path.push_back({node, graph.successors(node).size()});
  };

  enter(root);
  while (!path.empty()) {
    Visit& top = path.back();
    if (top.remaining == 0) {
      search.postorder.push_back(top.node);
      path.pop_back();
    } else if (const std::uint32_t next = graph.successors(top.node)[--top.remaining];
               search.number[next] == kNoNode) {
      enter(next);
    }
  }
  return search;
}

/// The semidominator of each node, all by preorder number (Lengauer and Tarjan, 1979, with simple
/// path compression).
std::vector<std::uint32_t> semidominators(const Digraph& graph, const DepthFirstSearch& search) {
  const Digraph predecessors = graph.reversed();
  std::vector<std::uint32_t> semi(search.preorder.size());
  std::iota(semi.begin(), semi.end(), 0);
  std::vector<std::uint32_t> least = semi;  // Over the compressed path to `ancestor`.
  std::vector<std::uint32_t> ancestor = search.parent;
  std::vector<std::uint32_t> path;

  for (auto current = static_cast<std::uint32_t>(semi.size() - 1); current > 0; --current) {
    for (const std::uint32_t node : predecessors.successors(search.preorder[current])) {
      const std::uint32_t from = search.number[node];
      if (from == kNoNode) continue;
      for (std::uint32_t at = from; ancestor[at] > current; at = ancestor[at]) path.push_back(at);
      for (; !path.empty(); path.pop_back()) {
        const std::uint32_t at = path.back();
        least[at] = std::min(least[at], least[ancestor[at]]);
        ancestor[at] = ancestor[ancestor[at]];
      }
      semi[current] = std::min(semi[current], least[from]);
    }
    least[current] = semi[current];
  }
  return semi;
}

/// Semi-NCA (Georgiadis, 2005): the immediate dominator is the nearest dominator of the search
/// parent that is not below the semidominator. Skew-binary skip links (Myers, 1983) make that climb
/// logarithmic, where the plain one is quadratic on ladders.
std::vector<std::uint32_t> immediate_dominators(const Digraph& graph,
                                                const DepthFirstSearch& search) {
  const std::vector<std::uint32_t> semi = semidominators(graph, search);
  std::vector<std::uint32_t> dominator(semi.size());
  std::vector<std::uint32_t> skip(semi.size());
  std::vector<std::uint32_t> depth(semi.size());
  for (std::uint32_t current = 1; current < semi.size(); ++current) {
    std::uint32_t above = search.parent[current];
    while (above > semi[current])
      above = skip[above] > semi[current] ? skip[above] : dominator[above];
    dominator[current] = above;
    depth[current] = depth[above] + 1;
    const std::uint32_t far = skip[above];
    skip[current] = depth[above] - depth[far] == depth[far] - depth[skip[far]] ? skip[far] : above;
  }
  return dominator;
}

}  // namespace

Digraph::Digraph(std::size_t nodes, const std::vector<Edge>& edges)
    : starts_(nodes + 1), targets_(edges.size()) {
  for (const Edge& edge : edges) ++starts_[edge.first];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
    targets_[--starts_[edge->first]] = edge->second;
  }
}

Digraph Digraph::reversed() const {
  std::vector<Edge> edges;
  edges.reserve(targets_.size());
  for (std::uint32_t node = 0; node < size(); ++node) {
    for (const std::uint32_t next : successors(node)) edges.emplace_back(next, node);
  }
  return {size(), edges};
}

std::vector<std::uint32_t> reverse_postorder(const Digraph& graph, std::uint32_t root) {
  std::vector<std::uint32_t> order = search_depth_first(graph, root).postorder;
  std::ranges::reverse(order);
  return order;
}

std::vector<std::uint32_t> reverse_postorder(const Digraph& graph,
                                             const std::vector<std::uint32_t>& roots) {
  std::vector<Digraph::Edge> edges;
  for (std::uint32_t node = 0; node < graph.size(); ++node) {
    for (const std::uint32_t next : graph.successors(node)) edges.emplace_back(node, next);
  }
  for (const std::uint32_t root : roots) edges.emplace_back(graph.size(), root);
  std::vector<std::uint32_t> order = reverse_postorder({graph.size() + 1, edges}, graph.size());
  order.erase(order.begin());
  return order;
}

// Each value is traced back from its readers to its definition.
void for_each_live_range(
    const Digraph& graph, const std::vector<std::uint32_t>& homes,
    const std::vector<Digraph::Edge>& reads,
    const std::function<bool(std::uint32_t value, std::span<const std::uint32_t> nodes)>& visit) {
  const Digraph predecessors = graph.reversed();
  const Digraph readers(homes.size(), reads);
  std::vector<std::uint32_t> last_value(graph.size(), kNoNode);
  std::vector<std::uint32_t> live;
  for (std::uint32_t value = 0; value < homes.size(); ++value) {
    const auto reach = [&](std::span<const std::uint32_t> nodes) {
      for (const std::uint32_t node : nodes) {
        if (node == homes[value] || std::exchange(last_value[node], value) == value) continue;
        live.push_back(node);
      }
    };
    live.clear();
    reach(readers.successors(value));
    for (std::size_t next = 0; next < live.size();) reach(predecessors.successors(live[next++]));
    if (!live.empty() && !visit(value, live)) return;
  }
}

DominatorTree::DominatorTree(const Digraph& graph, std::uint32_t root)
    : parents_(graph.size(), kNoNode),
      enter_(graph.size(), kNoNode),
      leave_(graph.size(), kNoNode) {
  const DepthFirstSearch search = search_depth_first(graph, root);
  const std::vector<std::uint32_t> dominator = immediate_dominators(graph, search);
  for (std::size_t number = 1; number < dominator.size(); ++number) {
    parents_[search.preorder[number]] = search.preorder[dominator[number]];
  }

  std::vector<std::uint32_t> subtree(graph.size(), 1);
  for (const std::uint32_t node : search.postorder) {
    if (node != root) subtree[parents_[node]] += subtree[node];
  }
  // Siblings are laid out in reverse postorder. `leave_` grows as each child takes its room.
  preorder_.resize(search.preorder.size());
  for (auto node = search.postorder.rbegin(); node != search.postorder.rend(); ++node) {
    enter_[*node] = *node == root ? 0 : leave_[parents_[*node]];
    if (*node != root) leave_[parents_[*node]] += subtree[*node];
    leave_[*node] = enter_[*node] + 1;
    preorder_[enter_[*node]] = *node;
  }
}

}  // namespace stagecraft
