// Small edits of a flow graph that many passes share.
#pragma once

#include <cstdint>
#include <vector>

#include "optimizer/cfg.h"

namespace stagecraft::optimizer {

/// Empties the block, for a pass that puts most of them back.
inline std::vector<ValueId> take_instructions(Function& function, BlockId block) {
  std::vector<ValueId>& listed = function.blocks[block].instructions;
  std::vector<ValueId> taken = listed;
  listed.clear();
  return taken;
}

/// A new block that takes what `target` takes and jumps there.
BlockId add_forwarder(Function& function, BlockId target);
/// Puts a new block without parameters on the edge.
BlockId split_edge(Function& function, EdgeRef edge);
/// Moves the instructions from `first` on, and the terminator, to a new block and jumps there.
BlockId split_block(Function& function, BlockId block, std::size_t first);
/// Makes the one block that returns.
BlockId gather_returns(Function& function);
/// Reduces the block's terminator to a jump along one of its edges.
void take_edge(Block& block, std::size_t index);
/// The edge that a Branch or Switch takes on this operand.
std::size_t edge_taken(const Terminator& terminator, Bits operand);

void add_preheaders(Function& function, const Cfg& cfg);
BlockId preheader_of(const Cfg& cfg, const Loop& loop);
std::vector<EdgeRef> exits_of(const Function& function, const Cfg& cfg, const Loop& loop);

/// Calls `visit` on a reference to each value that the block reads. It must add no value or block.
template <class SomeFunction, class Visit>
void for_each_use(SomeFunction& function, BlockId block, Visit&& visit) {
  for (const ValueId value : function.blocks[block].instructions) {
    for (auto& operand : function.operands(value)) visit(operand);
  }
  flow::for_each_use(function.blocks[block].terminator, visit);
}

IdVector<ValueId, std::uint32_t> count_uses(const Function& function,
                                            const std::vector<BlockId>& blocks);

/// The number of instructions and terminators: of some blocks, or of all that are reachable.
std::size_t weight_of(const Function& function, std::span<const BlockId> blocks);
std::size_t weight_of(const Function& function);
bool weighs_at_most(const Function& function, const Cfg& cfg, const Loop& loop, std::size_t limit);

/// Removes the parameters that `drop` picks, with their arguments. The entry keeps all its own.
template <class Drop>
void drop_parameters(Function& function, const std::vector<BlockId>& blocks, Drop drop) {
  for (const BlockId block : blocks) {
    for (Edge& edge : function.blocks[block].terminator.edges) {
      const std::vector<ValueId>& parameters = function.blocks[edge.target].parameters;
      std::size_t kept = 0;
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        if (!drop(parameters[i])) edge.arguments[kept++] = edge.arguments[i];
      }
      edge.arguments.resize(kept);
    }
  }
  for (const BlockId block : blocks) {
    if (block != kEntry) std::erase_if(function.blocks[block].parameters, drop);
  }
}

/// Whether code may be added at the start of every edge to it.
bool can_change_parameters(const Function& function, const Cfg& cfg, BlockId block);
/// A 64-bit parameter becomes a U32, and its old value the extension of that, read as `type`.
void narrow_parameter(Function& function, const Cfg& cfg, BlockId block, std::size_t position,
                      TypeId type);

/// Renumbers what the entry reaches and frees the rest.
void compact(Function& function);

/// Values that stand for others, gathered so that one sweep rewrites all their uses.
class Replacements {
 public:
  void set(ValueId from, ValueId to);
  ValueId operator()(ValueId value);
  bool empty() const { return targets_.empty(); }
  void apply(Function& function);

 private:
  IdVector<ValueId, ValueId> targets_;
};

}  // namespace stagecraft::optimizer
