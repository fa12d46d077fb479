#pragma once

#include "wasm/assembler.h"
#include "wasm/locals.h"

namespace stagecraft::wasm {

/// Writes the code of expression trees. An integer narrower than 32 bits is extended to an i32
/// whenever it is in a local, or leaves the function. Within a tree, that is done only if a user
/// looks at more than its low bytes.
class ExpressionWriter {
 public:
  ExpressionWriter(const flow::Function& function, const Trees& trees, const Locals& locals,
                   Assembler& out)
      : function_(function), trees_(trees), locals_(locals), out_(out) {}

  /// Only the low `bytes` of the result need be right.
  void push(flow::ValueId value, unsigned bytes = 8);
  /// Pushes an i32 that is nonzero exactly when the Bool equals `wanted`.
  void push_condition(flow::ValueId value, bool wanted);
  /// Any instruction but a Check, a call or a call's output.
  void compute(const flow::Instruction& instruction, unsigned bytes = 8);

 private:
  TypeId type_of(flow::ValueId value) const { return function_.values[value].type; }
  std::optional<Bits> constant_of(flow::ValueId value) const;
  void push_operands(const flow::Instruction& instruction, unsigned bytes = 8);
  void apply(Opcode opcode, TypeId type, Bits right);
  void extend(TypeId type, unsigned bytes);

  void access_memory(const flow::Instruction& instruction, TypeId type);
  /// Applies `op` to the instruction's operands.
  void compute_scalar(const flow::Instruction& instruction, Op op, unsigned bytes = 8);
  void divide(const flow::Instruction& instruction, Opcode opcode, unsigned bytes);
  void shift(const flow::Instruction& instruction, Opcode opcode, unsigned bytes);
  void rotate(const flow::Instruction& instruction, Opcode opcode, unsigned bytes);
  void count_bits(const flow::Instruction& instruction, Opcode opcode);
  void choose_extreme(const flow::Instruction& instruction, unsigned bytes);
  void cast(flow::ValueId operand, TypeId to, unsigned bytes);
  void truncate_float(TypeId to);
  void reinterpret(const flow::Instruction& instruction);

  // In vectors.cpp.
  void emit_vector(std::string_view text);
  /// A scalar goes into every lane.
  void push_lanes(flow::ValueId value);
  void compute_vector(const flow::Instruction& instruction);

  const flow::Function& function_;
  const Trees& trees_;
  const Locals& locals_;
  Assembler& out_;
};

}  // namespace stagecraft::wasm
