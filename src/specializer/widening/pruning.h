#pragma once

#include <vector>

#include "specializer/widening/variable_removal.h"

namespace stagecraft::widening {

/// Finds what a draft function really needs. Versions pass every dynamic value as a parameter, and
/// most of those turn out to have one source or no use.
class Pruning {
 public:
  explicit Pruning(Draft& draft);

  /// Analyses one function, and gives its reachable blocks in reverse postorder.
  std::vector<BlockId> run(BlockId entry, std::uint64_t sweeps);

  /// What stands in the operand's place once needless parameters are gone.
  Operand resolve(Operand operand);
  bool is_live(LocalId local) const { return locals_[local].is_live; }
  bool is_needed(const DraftInstruction& instruction) const { return is_live(instruction.result); }
  /// Whether the block has one way in, and that a Jump.
  bool continues_predecessor(BlockId block) const { return blocks_[block].jumps.count == 1; }
  /// Whether only jumps lead to the block, so that its parameters are free to go.
  bool is_jump_target(BlockId block) const { return blocks_[block].jumps.count != 0; }

 private:
  struct LocalState {
    Operand replacement{};
    bool is_replaced = false;
    bool is_live = false;
    BlockId block = kNo<BlockId>;  ///< Of a parameter.
    std::uint32_t position =
        kNone;  ///< Among the block's parameters, or else among all instructions.
  };

  struct BlockState {
    Span jumps{};  ///< Into jumps_: the blocks that jump here, in order.
    bool is_reached = false;
  };

  void bypass_superseded(BlockId id);
  std::vector<BlockId> find_blocks(BlockId entry);
  void index(const std::vector<BlockId>& order);
  void replace(LocalId local, Operand value);
  bool replace_parameters(BlockId id);
  void mark_live(const std::vector<BlockId>& order);

  Draft& draft_;
  VariableRemoval variables_;
  IdVector<LocalId, LocalState> locals_;
  IdVector<BlockId, BlockState> blocks_;
  std::vector<BlockId> jumps_;
};

}  // namespace stagecraft::widening
