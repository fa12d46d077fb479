// Graph algorithms over numbered nodes, shared by Core, the flow graph and call graphs. None
// recurses, so the depth of the input never becomes native stack depth.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace stagecraft {

inline constexpr std::uint32_t kNoNode = UINT32_MAX;

class Digraph {
 public:
  using Edge = std::pair<std::uint32_t, std::uint32_t>;

  /// The successors of a node keep the order of `edges`.
  Digraph(std::size_t nodes, const std::vector<Edge>& edges);

  std::uint32_t size() const { return static_cast<std::uint32_t>(starts_.size() - 1); }
  std::span<const std::uint32_t> successors(std::uint32_t node) const {
    return {targets_.data() + starts_[node], targets_.data() + starts_[node + 1]};
  }
  Digraph reversed() const;
  bool operator==(const Digraph&) const = default;

 private:
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> targets_;
};

/// The nodes reachable from `root`. Where the order is free, earlier successors come first.
std::vector<std::uint32_t> reverse_postorder(const Digraph& graph, std::uint32_t root = 0);
/// The nodes that any of the roots reaches.
std::vector<std::uint32_t> reverse_postorder(const Digraph& graph,
                                             const std::vector<std::uint32_t>& roots);

struct Components {
  /// Numbered so that an edge never leads to a higher component: callees come before callers.
  std::vector<std::uint32_t> of_node;
  std::vector<bool> is_cyclic;  ///< By component; a self-edge counts.
};

Components strong_components(const Digraph& graph);

/// Gives `visit` each value in turn, with the nodes at whose start it is live, until that returns
/// false. `homes` has the node that defines each value, and `reads` pairs a value with a reader.
void for_each_live_range(
    const Digraph& graph, const std::vector<std::uint32_t>& homes,
    const std::vector<Digraph::Edge>& reads,
    const std::function<bool(std::uint32_t value, std::span<const std::uint32_t> nodes)>& visit);

class DominatorTree {
 public:
  explicit DominatorTree(const Digraph& graph, std::uint32_t root = 0);

  /// kNoNode for the root and for unreachable nodes.
  std::uint32_t parent(std::uint32_t node) const { return parents_[node]; }
  bool is_reachable(std::uint32_t node) const { return enter_[node] != kNoNode; }
  /// In `preorder`.
  std::uint32_t position(std::uint32_t node) const { return enter_[node]; }
  /// A node dominates itself. Both must be reachable.
  bool dominates(std::uint32_t above, std::uint32_t below) const {
    return enter_[above] <= enter_[below] && enter_[below] < leave_[above];
  }
  /// The reachable nodes, each before those it dominates. Only an edge that closes a cycle leads
  /// backwards.
  const std::vector<std::uint32_t>& preorder() const { return preorder_; }

 private:
  std::vector<std::uint32_t> parents_;
  std::vector<std::uint32_t> enter_;
  std::vector<std::uint32_t> leave_;
  std::vector<std::uint32_t> preorder_;
};

}  // namespace stagecraft
