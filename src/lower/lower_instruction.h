#pragma once

#include <span>
#include <vector>

#include "lower/lowering_context.h"

namespace stagecraft::flow {

/// Lowers the instructions of one Core function, and keeps the leaves of each of its locals.
class InstructionLowering {
 public:
  InstructionLowering(LoweringContext& context, Builder& builder, FunctionId function);

  const stagecraft::Function& source() const { return source_; }
  TypeId type_of(const Operand& operand) const;

  /// Gives the locals their leaves, in order.
  void bind(std::span<const LocalId> locals, std::span<const ValueId> leaves);
  Values leaves(std::span<const Operand> operands);
  ValueId first_leaf(const Operand& operand);

  /// With `once`, the instruction runs at most once in a call of `main`.
  void lower(const stagecraft::Instruction& instruction, bool once);
  /// The two halves of a Call or HostCall, between which a Try can add its outputs.
  ValueId start_call(const stagecraft::Instruction& instruction);
  Values call_results(const stagecraft::Instruction& instruction, ValueId call);
  void finish_call(const stagecraft::Instruction& instruction, Values results);

 private:
  Values lower_array_op(const stagecraft::Instruction& instruction, bool once);
  ValueId lower_scalar_op(const stagecraft::Instruction& instruction);
  void append_leaves(const Operand& operand, Values& leaves);
  TypeId result_type(const stagecraft::Instruction& instruction) const {
    return source_.locals[instruction.result].type;
  }

  LoweringContext& context_;
  Builder& b_;
  const stagecraft::Function& source_;
  IdVector<LocalId, std::uint32_t> starts_;  ///< Into `pool_`.
  Values pool_;
};

}  // namespace stagecraft::flow
