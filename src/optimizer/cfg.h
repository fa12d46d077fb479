// A snapshot of a function's control flow: predecessors, dominators and natural loops.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "flow/analysis.h"
#include "flow/builder.h"

namespace stagecraft::optimizer {

using flow::add_constant;
using flow::add_parameter;
using flow::append;
using flow::Block;
using flow::branch_on;
using flow::Edge;
using flow::effects_of;
using flow::Exit;
using flow::Function;
using flow::Instruction;
using flow::jump_along;
using flow::kEntry;
using flow::Kind;
using flow::Module;
using flow::Terminator;
using flow::ValueId;

enum class LoopId : std::uint32_t {};

inline constexpr ValueId kNoValue = kNo<ValueId>;
inline constexpr BlockId kNoBlock = kNo<BlockId>;
inline constexpr LoopId kNoLoop = kNo<LoopId>;

/// The edge at `index` of the terminator of `from`.
struct EdgeRef {
  BlockId from{};
  std::uint32_t index = 0;
};

inline Edge& edge_at(Function& function, EdgeRef edge) {
  return function.blocks[edge.from].terminator.edges[edge.index];
}

struct Loop {
  BlockId header{};
  LoopId parent = kNoLoop;
  std::uint32_t height = 1;  ///< 1 if it holds no other loop.
  std::uint32_t first = 0;   ///< Of its blocks, in an order that keeps those of each loop together.
  std::uint32_t blocks = 0;
};

/// Covers the blocks that the entry reaches. A cycle with several entries is not a Loop.
class Cfg {
 public:
  explicit Cfg(const Function& function);

  /// Whether the function still has just the edges that it had.
  bool describes(const Function& function) const;
  const Digraph& graph() const { return graph_; }

  /// A preorder of the dominator tree in which only an edge that closes a cycle leads backwards.
  const std::vector<BlockId>& order() const { return order_; }
  std::uint32_t position(BlockId block) const { return tree_.position(index_of(block)); }
  bool leads_back(BlockId from, BlockId to) const { return position(from) >= position(to); }

  std::span<const EdgeRef> predecessors(BlockId block) const {
    return {edges_.data() + nodes_[block].first_edge, nodes_[block].edge_count};
  }
  /// Whether an edge leads back to the block.
  bool starts_cycle(BlockId block) const { return nodes_[block].starts_cycle; }

  BlockId dominator(BlockId block) const { return id_at<BlockId>(tree_.parent(index_of(block))); }
  bool dominates(BlockId above, BlockId below) const {
    return tree_.dominates(index_of(above), index_of(below));
  }

  /// An inner loop comes before the loop that holds it.
  const IdVector<LoopId, Loop>& loops() const { return loops_; }
  /// The innermost loop that holds the block.
  LoopId loop_of(BlockId block) const { return nodes_[block].loop; }
  std::span<const BlockId> blocks_of(const Loop& loop) const {
    return {nested_.data() + loop.first, loop.blocks};
  }
  /// False for kNoBlock, and for a block that is newer than the snapshot.
  bool holds(const Loop& loop, BlockId block) const {
    return nodes_.contains(block) && nodes_[block].nested_position - loop.first < loop.blocks;
  }

 private:
  struct Node {
    std::uint32_t nested_position = UINT32_MAX;
    std::uint32_t first_edge = 0;
    std::uint32_t edge_count = 0;
    LoopId loop = kNoLoop;
    bool starts_cycle = false;
  };

  void find_loops();
  void nest_blocks();

  Digraph graph_;
  DominatorTree tree_;
  IdVector<BlockId, Node> nodes_;
  std::vector<BlockId> order_;
  std::vector<BlockId> nested_;
  std::vector<EdgeRef> edges_;
  IdVector<LoopId, Loop> loops_;
};

/// The block of each value, or kNoBlock for a constant.
IdVector<ValueId, BlockId> defining_blocks(const Function& function, const Cfg& cfg);

}  // namespace stagecraft::optimizer
