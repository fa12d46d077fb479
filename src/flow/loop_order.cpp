// Havlak's loop nesting forest, made almost linear as in Ramalingam, "Identifying loops in almost
// linear time" (1999): an edge is looked at only once the search has come up to the common ancestor
// of its ends. Nodes are named by their depth-first preorder number throughout.
#include "flow/loop_order.h"

#include <algorithm>

#include "flow/disjoint_sets.h"

namespace stagecraft::flow {
namespace {

struct SearchTree {
  std::vector<std::uint32_t> nodes;  ///< By number.
  std::vector<std::uint32_t> postorder;
  std::vector<Digraph::Edge> back_edges;   ///< From header to source.
  std::vector<Digraph::Edge> other_edges;  ///< From source to target.
  std::vector<Digraph::Edge> met_at;       ///< From a common ancestor to one of `other_edges`.
};

SearchTree search_depth_first(const Digraph& graph) {
  SearchTree tree;
  std::vector<std::uint32_t> numbers(graph.size(), kNoNode);
  std::vector<std::uint32_t> path;
  std::vector<std::size_t> edges_left;
  const auto enter = [&](std::uint32_t node) {
    numbers[node] = static_cast<std::uint32_t>(tree.nodes.size());
    tree.nodes.push_back(node);
    path.push_back(numbers[node]);
    edges_left.push_back(graph.successors(node).size());
  };
  enter(0);
  while (!path.empty()) {
    const std::uint32_t source = path.back();
    if (edges_left.back() == 0) {
      tree.postorder.push_back(source);
      path.pop_back();
      edges_left.pop_back();
      continue;
    }
    // Taking the last successor first puts the first one first in reverse postorder.
    const std::uint32_t next = graph.successors(tree.nodes[source])[--edges_left.back()];
    const std::uint32_t ancestor = *(std::ranges::upper_bound(path, numbers[next]) - 1);
    if (ancestor == numbers[next]) {
      tree.back_edges.emplace_back(ancestor, source);
      continue;
    }
    if (numbers[next] == kNoNode) enter(next);
    tree.met_at.emplace_back(ancestor, tree.other_edges.size());
    tree.other_edges.emplace_back(source, numbers[next]);
  }
  return tree;
}

/// For each number, the header of the innermost loop around it. A header's is the next one out.
std::vector<std::uint32_t> find_enclosing_headers(const SearchTree& tree,
                                                  const Digraph& back_edges) {
  const auto count = static_cast<std::uint32_t>(tree.nodes.size());
  const Digraph met_at(count, tree.met_at);
  std::vector<std::uint32_t> headers(count, kNoNode);
  std::vector<std::uint32_t> first_edge_into(count, kNoNode);
  std::vector<std::uint32_t> next_edge(tree.other_edges.size());
  std::vector<std::uint32_t> pending;
  DisjointSets collapsed(count);
  for (std::uint32_t header = count; header-- > 0;) {
    for (const std::uint32_t edge : met_at.successors(header)) {
      const std::uint32_t target = collapsed.find(tree.other_edges[edge].second);
      next_edge[edge] = std::exchange(first_edge_into[target], edge);
    }
    const auto sources = back_edges.successors(header);
    pending.assign(sources.begin(), sources.end());
    while (!pending.empty()) {
      const std::uint32_t member = collapsed.find(pending.back());
      pending.pop_back();
      if (member == header) continue;
      headers[member] = header;
      collapsed.merge_into(member, header);
      for (std::uint32_t edge = first_edge_into[member]; edge != kNoNode; edge = next_edge[edge]) {
        pending.push_back(tree.other_edges[edge].first);
      }
    }
  }
  return headers;
}

}  // namespace

std::vector<OrderedNode> order_by_loops(const Digraph& graph) {
  const SearchTree tree = search_depth_first(graph);
  const auto count = static_cast<std::uint32_t>(tree.nodes.size());
  const Digraph back_edges(count, tree.back_edges);
  const std::vector<std::uint32_t> headers = find_enclosing_headers(tree, back_edges);

  std::vector<std::uint32_t> sizes(count, 1);
  for (std::uint32_t number = count; number-- > 0;) {
    if (headers[number] != kNoNode) sizes[headers[number]] += sizes[number];
  }
  // In reverse postorder, each node takes the next free run of its loop.
  std::vector<OrderedNode> order(count);
  std::vector<std::uint32_t> next_inside(count);
  std::uint32_t next_outside = 0;
  for (std::uint32_t rank = count; rank-- > 0;) {
    const std::uint32_t number = tree.postorder[rank];
    std::uint32_t& next = headers[number] == kNoNode ? next_outside : next_inside[headers[number]];
    const std::uint32_t position = std::exchange(next, next + sizes[number]);
    next_inside[number] = position + 1;
    order[position] = {tree.nodes[number], back_edges.successors(number).empty() ? kNoNode : next};
  }
  return order;
}

}  // namespace stagecraft::flow
