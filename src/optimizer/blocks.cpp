// Skips empty blocks, reduces branches that decide nothing, and joins blocks that follow each
// other.
#include <algorithm>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

class BlockMerger {
 public:
  explicit BlockMerger(Function& function) : function_(function) {}

  bool run() {
    const std::vector<BlockId> blocks = flow::reachable_blocks(function_);
    uses_ = count_uses(function_, blocks);
    // Later blocks come first, so a chain of empty blocks is skipped in one step from each.
    IdVector<BlockId, bool> is_skipped(function_.blocks.size());
    // An empty loop header stays, or its loop would become one with the next loop inside.
    IdVector<BlockId, bool> is_entered_later(function_.blocks.size());
    for (auto id = blocks.rbegin(); id != blocks.rend(); ++id) {
      Block& block = function_.blocks[*id];
      for (Edge& edge : block.terminator.edges) {
        if (is_skipped[edge.target]) skip(edge);
        is_entered_later[edge.target] = true;
      }
      if (block.terminator.kind == Exit::Branch) reduce_branch(*id);
      if (block.terminator.kind == Exit::Switch) reduce_switch(block);
      is_skipped[*id] = !is_entered_later[*id] && only_forwards(block);
    }
    join_chains(changed_ ? flow::reachable_blocks(function_) : blocks);
    return changed_;
  }

 private:
  /// Whether the block is a bare jump that alone uses its parameters.
  bool only_forwards(const Block& block) const {
    if (!block.instructions.empty() || block.terminator.kind != Exit::Jump) return false;
    const std::vector<ValueId>& arguments = block.terminator.edges[0].arguments;
    if (block.parameters.size() > kMaxForwarded || arguments.size() > kMaxForwarded) return false;
    return std::all_of(block.parameters.begin(), block.parameters.end(), [&](ValueId parameter) {
      return uses_[parameter] == std::count(arguments.begin(), arguments.end(), parameter);
    });
  }

  void skip(Edge& edge) {
    const Block& empty = function_.blocks[edge.target];
    Edge onward = empty.terminator.edges[0];
    for (ValueId& argument : onward.arguments) {
      const auto found = std::find(empty.parameters.begin(), empty.parameters.end(), argument);
      if (found != empty.parameters.end()) {
        argument = edge.arguments[found - empty.parameters.begin()];
      }
    }
    for (const ValueId argument : edge.arguments) --uses_[argument];
    for (const ValueId argument : onward.arguments) ++uses_[argument];
    edge = std::move(onward);
    changed_ = true;
  }

  void reduce_branch(BlockId id) {
    Block& block = function_.blocks[id];
    Terminator& branch = block.terminator;
    if (const Instruction& inner = function_.values[branch.operands[0]]; inner.is_scalar(Op::Not)) {
      branch.operands[0] = inner.inputs[0];
      std::swap(branch.edges[0], branch.edges[1]);
    }
    for (const std::size_t side : {0, 1}) {
      const Block& other = function_.blocks[branch.edges[1 - side].target];
      const Terminator& end = other.terminator;
      const bool is_bare = other.instructions.empty() && end.operands.empty();
      if (is_bare && end.kind == Exit::Raise) {
        add_check(id, branch.operands[0], side == 0, end.error);
      } else if (branch.edges[0] != branch.edges[1] &&
                 !(is_bare && end.kind == Exit::Unreachable)) {
        continue;
      }
      take_edge(block, side);
      changed_ = true;
      return;
    }
  }

  void add_check(BlockId block, ValueId condition, bool expected, ErrorTag error) {
    if (!expected) condition = append(function_, block, flow::scalar(Op::Not, kBool, condition));
    append(function_, block,
           {.kind = Kind::Check, .count = 1, .inputs = {condition}, .index = index_of(error)});
  }

  void reduce_switch(Block& block) {
    const std::vector<Edge>& edges = block.terminator.edges;
    if (std::adjacent_find(edges.begin(), edges.end(), std::not_equal_to{}) != edges.end()) return;
    take_edge(block, 0);
    changed_ = true;
  }

  void join_chains(const std::vector<BlockId>& blocks) {
    IdVector<BlockId, std::uint32_t> entries(function_.blocks.size());
    for (const BlockId block : blocks) {
      for (const Edge& edge : function_.blocks[block].terminator.edges) ++entries[edge.target];
    }
    Replacements replacements;
    for (const BlockId id : blocks) {
      Block& block = function_.blocks[id];
      while (block.terminator.kind == Exit::Jump &&
             entries[block.terminator.edges[0].target] == 1) {
        const Edge& edge = block.terminator.edges[0];
        Block next = std::exchange(function_.blocks[edge.target], {});
        for (std::size_t i = 0; i < next.parameters.size(); ++i) {
          replacements.set(next.parameters[i], edge.arguments[i]);
        }
        block.instructions.insert(block.instructions.end(), next.instructions.begin(),
                                  next.instructions.end());
        block.terminator = std::move(next.terminator);
        changed_ = true;
      }
    }
    replacements.apply(function_);
  }

  /// Each edge into a skipped block gets its own copy of the arguments.
  static constexpr std::size_t kMaxForwarded = 32;

  Function& function_;
  IdVector<ValueId, std::uint32_t> uses_;  ///< Never below the true count.
  bool changed_ = false;
};

}  // namespace

bool merge_blocks(Function& function, const Context& /*context*/) {
  return BlockMerger(function).run();
}

}  // namespace stagecraft::optimizer
