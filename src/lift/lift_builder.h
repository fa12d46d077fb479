#pragma once

#include <unordered_map>
#include <vector>

#include "core/program.h"

namespace stagecraft::lift {

/// Builds a Core function from code that assigns variables. A block gets a parameter only for a
/// variable that is live there and has several sources.
class SsaBuilder {
 public:
  using Variable = std::uint32_t;

  SsaBuilder() { add_block(); }

  Variable add_variable(TypeId type, NameId name = {});
  Operand get(Variable variable) { return value_at_end(block_, variable); }
  /// Every path to a `get` must have set the variable.
  void set(Variable variable, const Operand& value) { ends_[key(block_, variable)] = value; }

  BlockId add_block();
  /// Of the entry, or of a block that takes no jump.
  Operand add_parameter(BlockId block, TypeId type, NameId name = {});
  /// The head of a loop. Its first parameter is a Unit, so that a pin can name the block.
  BlockId add_header();
  void move_to(BlockId block) { block_ = block; }

  TypeId type_of(const Operand& operand) const {
    return operand.is_local() ? function_.locals[operand.local_id()].type : operand.type;
  }
  Operand emit(Instruction instruction, TypeId result, NameId name = {});
  void finish(Terminator exit);
  void jump(BlockId target) { finish({.kind = Exit::Jump, .targets = {target}}); }
  /// Goes on where the Bool is true, and gives the block for where it is false.
  BlockId branch(const Operand& condition);

  /// Every block must be reachable and finished.
  Function complete() &&;

  OriginId origin{};  ///< Of what is added from now on.

 private:
  struct Join {
    BlockId block{};
    Variable variable = 0;
    LocalId parameter{};
    std::vector<Operand> sources{};
  };

  static std::uint64_t key(BlockId block, Variable variable) {
    return std::uint64_t{index_of(block)} << 32 | variable;
  }
  Operand value_at_end(BlockId block, Variable variable);
  Operand resolve(Operand operand);
  void remove_needless_joins();
  void renumber();

  Function function_;
  BlockId block_ = kEntryBlock;
  std::vector<Local> variables_;
  std::unordered_map<std::uint64_t, Operand> ends_;
  IdVector<BlockId, std::vector<BlockId>> predecessors_;
  IdVector<BlockId, OriginId> starts_;
  std::vector<Join> joins_;
  IdVector<LocalId, Operand> replacements_;
};

}  // namespace stagecraft::lift
