#include "optimizer/cfg.h"

#include <algorithm>

#include "flow/disjoint_sets.h"

namespace stagecraft::optimizer {

Cfg::Cfg(const Function& function)
    : graph_(flow::block_graph(function)), tree_(graph_), nodes_(graph_.size()) {
  order_.reserve(tree_.preorder().size());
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
  if (std::ranges::none_of(nodes_, &Node::starts_cycle)) return;
  find_loops();
  nest_blocks();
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

// Inner headers come later in the order, so going backwards finds each loop before its parent.
void Cfg::find_loops() {
  flow::DisjointSets collapsed(nodes_.size());
  std::vector<BlockId> pending;
  for (auto next = order_.rbegin(); next != order_.rend(); ++next) {
    const BlockId header = *next;
    const auto comes_from_aside = [&](EdgeRef edge) {
      return leads_back(edge.from, header) && !dominates(header, edge.from);
    };
    if (!starts_cycle(header) || std::ranges::any_of(predecessors(header), comes_from_aside))
      continue;
    Loop loop{.header = header, .blocks = 1};
    const LoopId id = nodes_[header].loop = id_at<LoopId>(loops_.size());
    for (const EdgeRef edge : predecessors(header)) {
      if (leads_back(edge.from, header)) pending.push_back(edge.from);
    }
    while (!pending.empty()) {
      const auto member = id_at<BlockId>(collapsed.find(index_of(pending.back())));
      pending.pop_back();
      if (member == header) continue;
      collapsed.merge_into(index_of(member), index_of(header));
      LoopId& inner = nodes_[member].loop;
      loop.blocks += inner == kNoLoop ? 1 : loops_[inner].blocks;
      if (inner != kNoLoop) loop.height = std::max(loop.height, loops_[inner].height + 1);
      (inner == kNoLoop ? inner : loops_[inner].parent) = id;
      for (const EdgeRef edge : predecessors(member)) pending.push_back(edge.from);
    }
    loops_.add(loop);
  }
}

// In the order, each block takes the next free place of its loop, and a header room for all of its.
void Cfg::nest_blocks() {
  nested_.resize(order_.size());
  IdVector<LoopId, std::uint32_t> next_inside(loops_.size());
  std::uint32_t next_outside = 0;
  for (const BlockId block : order_) {
    const LoopId own = loop_of(block);
    const bool is_header = own != kNoLoop && loops_[own].header == block;
    const LoopId around = is_header ? loops_[own].parent : own;
    std::uint32_t& next = around == kNoLoop ? next_outside : next_inside[around];
    const std::uint32_t place = std::exchange(next, next + (is_header ? loops_[own].blocks : 1));
    nested_[nodes_[block].nested_position = place] = block;
    if (is_header) next_inside[own] = (loops_[own].first = place) + 1;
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
