#include "optimizer/cfg.h"

#include <algorithm>

#include "flow/loop_order.h"

namespace stagecraft::optimizer {

Cfg::Cfg(const Function& function)
    : graph_(flow::block_graph(function)), tree_(graph_), nodes_(graph_.size()) {
  for (const std::uint32_t node : tree_.preorder()) {
    order_.push_back(id_at<BlockId>(node));
    for (const std::uint32_t next : graph_.successors(node)) {
      ++nodes_[id_at<BlockId>(next)].edge_count;
    }
  }
  std::uint32_t total = 0;
  for (Node& node : nodes_) {
    node.first_edge = total;
    total += std::exchange(node.edge_count, 0);
  }
  edges_.resize(total);
  for (const BlockId block : order_) {
    std::uint32_t index = 0;
    for (const std::uint32_t next : graph_.successors(index_of(block))) {
      Node& target = nodes_[id_at<BlockId>(next)];
      edges_[target.first_edge + target.edge_count++] = {block, index++};
      target.starts_cycle |= leads_back(block, id_at<BlockId>(next));
    }
  }
  if (std::ranges::any_of(nodes_, &Node::starts_cycle)) find_loops();
}

bool Cfg::describes(const Function& function) const {
  if (function.blocks.size() != graph_.size()) return false;
  const auto target = [](const Edge& edge) { return index_of(edge.target); };
  for (const BlockId block : function.blocks.ids()) {
    const std::vector<Edge>& edges = function.blocks[block].terminator.edges;
    if (!std::ranges::equal(edges, graph_.successors(index_of(block)), {}, target)) return false;
  }
  return true;
}

// Goes backwards, so that the blocks and loops that a header takes in are those on top of a stack.
void Cfg::find_loops() {
  const std::vector<flow::OrderedNode> nested = flow::order_by_loops(graph_);
  for (const flow::OrderedNode& each : nested) nested_.push_back(id_at<BlockId>(each.node));
  std::vector<BlockId> loose;
  for (auto at = static_cast<std::uint32_t>(nested.size()); at-- > 0;) {
    const BlockId header = nested_[at];
    nodes_[header].nested_position = at;
    const auto comes_from_aside = [&](EdgeRef edge) {
      return leads_back(edge.from, header) && !dominates(header, edge.from);
    };
    if (nested[at].loop_end != kNoNode &&
        std::ranges::none_of(predecessors(header), comes_from_aside)) {
      Loop loop{.header = header, .first = at, .blocks = nested[at].loop_end - at};
      const LoopId id = nodes_[header].loop = id_at<LoopId>(loops_.size());
      for (; !loose.empty() && holds(loop, loose.back()); loose.pop_back()) {
        LoopId& inner = nodes_[loose.back()].loop;
        if (inner != kNoLoop) loop.height = std::max(loop.height, loops_[inner].height + 1);
        (inner == kNoLoop ? inner : loops_[inner].parent) = id;
      }
      loops_.add(loop);
    }
    loose.push_back(header);
  }
}

IdVector<ValueId, BlockId> defining_blocks(const Function& function, const Cfg& cfg) {
  IdVector<ValueId, BlockId> blocks(function.values.size(), kNoBlock);
  for (const BlockId block : cfg.order()) {
    for (const ValueId value : function.blocks[block].parameters) blocks[value] = block;
    for (const ValueId value : function.blocks[block].instructions) blocks[value] = block;
  }
  return blocks;
}

}  // namespace stagecraft::optimizer
