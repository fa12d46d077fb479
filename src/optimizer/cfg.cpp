#include "optimizer/cfg.h"

#include <algorithm>

namespace stagecraft::optimizer {

Cfg::Cfg(const Function& function) : nodes_(function.blocks.size()) {
  order_blocks(function);
  list_predecessors(function);
  find_loops();
  nest_loops(function);
}

// The children of each node are laid out in reverse postorder, which keeps forward edges forward.
void Cfg::order_blocks(const Function& function) {
  const Digraph graph = flow::block_graph(function);
  const DominatorTree tree(graph);
  const std::vector<std::uint32_t> sorted = reverse_postorder(graph);
  for (std::size_t i = sorted.size(); i-- > 1;) {
    Node& node = nodes_[id_at<BlockId>(sorted[i])];
    node.dominator = id_at<BlockId>(tree.parent(sorted[i]));
    nodes_[node.dominator].dominated += node.dominated;
  }
  order_.resize(sorted.size());
  IdVector<BlockId, std::uint32_t> next_child(nodes_.size());
  for (const std::uint32_t number : sorted) {
    const auto block = id_at<BlockId>(number);
    Node& node = nodes_[block];
    node.position = 0;
    if (block != kEntry) {
      node.position = next_child[node.dominator];
      next_child[node.dominator] += node.dominated;
    }
    next_child[block] = node.position + 1;
    order_[node.position] = block;
  }
}

void Cfg::list_predecessors(const Function& function) {
  for (const BlockId block : order_) {
    for (const Edge& edge : function.blocks[block].terminator.edges) {
      ++nodes_[edge.target].edge_count;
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
    for (const Edge& edge : function.blocks[block].terminator.edges) {
      Node& target = nodes_[edge.target];
      edges_[target.first_edge + target.edge_count++] = {block, index++};
      target.starts_cycle |= leads_back(block, edge.target);
    }
  }
}

// Walks backwards from the latches of each header, inner headers first. A loop that is already
// found is stepped over as a whole, so the cost does not grow with the depth of nesting.
void Cfg::find_loops() {
  IdVector<LoopId, LoopId> outermost;
  const auto find_outermost = [&](LoopId loop) {
    while (outermost[loop] != loop) loop = outermost[loop] = outermost[outermost[loop]];
    return loop;
  };
  std::vector<BlockId> pending;
  for (auto header = order_.rbegin(); header != order_.rend(); ++header) {
    for (const EdgeRef edge : predecessors(*header)) {
      if (dominates(*header, edge.from)) pending.push_back(edge.from);
    }
    if (pending.empty()) continue;
    const LoopId loop = loops_.add({.header = *header});
    outermost.add(loop);
    nodes_[*header].loop = loop;
    while (!pending.empty()) {
      BlockId block = pending.back();
      pending.pop_back();
      if (nodes_[block].loop == kNoLoop) {
        nodes_[block].loop = loop;
      } else {
        const LoopId inner = find_outermost(nodes_[block].loop);
        if (inner == loop) continue;
        outermost[inner] = loops_[inner].parent = loop;
        block = loops_[inner].header;
      }
      for (const EdgeRef edge : predecessors(block)) pending.push_back(edge.from);
    }
  }
}

void Cfg::nest_loops(const Function& function) {
  for (const BlockId block : order_) {
    if (loop_of(block) == kNoLoop) continue;
    Loop& loop = loops_[loop_of(block)];
    ++loop.blocks;
    loop.weight += function.blocks[block].instructions.size() + 1;
  }
  for (const Loop& loop : loops_) {
    if (loop.parent == kNoLoop) continue;
    Loop& parent = loops_[loop.parent];
    parent.blocks += loop.blocks;
    parent.weight += loop.weight;
    parent.height = std::max(parent.height, loop.height + 1);
  }
  std::uint32_t next_outside = 0;
  IdVector<LoopId, std::uint32_t> next_inside(loops_.size());
  const auto next = [&](LoopId loop) -> std::uint32_t& {
    return loop == kNoLoop ? next_outside : next_inside[loop];
  };
  nested_.resize(order_.size());
  for (const BlockId block : order_) {
    const LoopId id = loop_of(block);
    if (id != kNoLoop && loops_[id].header == block) {
      Loop& loop = loops_[id];
      next(id) = loop.first = next(loop.parent);
      next(loop.parent) += loop.blocks;
    }
    nodes_[block].nested_position = next(id);
    nested_[next(id)++] = block;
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
