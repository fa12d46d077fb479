#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/program.h"

namespace stagecraft::corevm {

inline Operand i64_literal(std::int64_t value) {
  return Operand::literal(kI64, static_cast<Bits>(value));
}

/// Writes one P1V0 function, term by term. Each path must end in `give`, `tail_call` or a branch.
class TermWriter {
 public:
  using Operands = std::vector<Operand>;

  /// Fills in the function `id`, which must exist in `program`.
  TermWriter(Program& program, FunctionId id, const std::string& name, TypeId result);

  Function& function() { return function_; }

  Operand parameter(TypeId type, const std::string& name);
  Operand let(Op op, TypeId type, Operands operands, std::uint32_t index = 0);
  Operand project(const Operand& tuple, std::uint32_t field);
  Operand call(FunctionId callee, TypeId result, Operands arguments);

  void give(const Operand& result);
  void tail_call(FunctionId callee, Operands arguments);
  void branch(const Operand& condition, const std::function<void(bool)>& write_side);
  /// `write_arm` gets each constructor in turn, with its fields.
  void match(const Operand& sum,
             const std::function<void(std::uint32_t, const Operands&)>& write_arm);
  /// A balanced tree of comparisons, with a leaf for each value of `index` from `low` up to `high`.
  void select(const Operand& index, std::uint32_t low, std::uint32_t high,
              const std::function<void(std::uint32_t)>& write_leaf);

 private:
  /// Ends the current block, and gives its new targets.
  std::vector<BlockId> end_block(Terminator exit, std::size_t targets = 0);

  Program& program_;
  Function& function_;
  BlockId block_ = kEntryBlock;
};

}  // namespace stagecraft::corevm
