#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/program.h"

namespace stagecraft::testing {

/// Writes a small function by hand, valid or not, as the last one of a program.
class Sketch {
 public:
  Sketch(Program& program, const std::vector<TypeId>& parameters, TypeId result)
      : program_(program) {
    id_ = program.functions.add(
        {.wire_id = static_cast<std::uint32_t>(program.functions.size()), .result = result});
    block(parameters);
  }

  Function& function() { return program_.functions[id_]; }

  Operand parameter(std::size_t index, BlockId of = kEntryBlock) {
    return Operand::local(function().blocks[of].parameters[index]);
  }

  BlockId block(const std::vector<TypeId>& parameters = {}) {
    Block made;
    for (const TypeId type : parameters) made.parameters.push_back(function().add_local(type));
    return function().blocks.add(std::move(made));
  }

  Sketch& in(BlockId block) {
    current_ = block;
    return *this;
  }

  Operand let(Op op, TypeId type, std::vector<Operand> operands, std::uint32_t index = 0,
              Mode mode = Mode::Wrapping) {
    const LocalId result = function().add_local(type);
    function().blocks[current_].instructions.push_back(
        {op, mode, false, false, result, index, std::move(operands)});
    return Operand::local(result);
  }

  void end(Exit kind, std::vector<Operand> operands, std::vector<BlockId> targets = {},
           std::uint32_t index = 0) {
    function().blocks[current_].terminator = {kind, index, std::move(operands), std::move(targets)};
  }

  void give(const Operand& result) { end(Exit::Return, {result}); }

 private:
  Program& program_;
  FunctionId id_{};
  BlockId current_ = kEntryBlock;
};

inline Operand number(std::int64_t value) {
  return Operand::literal(kI64, static_cast<Bits>(value));
}

/// The first diagnostic of the refusal that `action` throws, or one with the code "accepted".
template <class Action>
Diagnostic diagnostic_from(Action action) {
  try {
    action();
  } catch (const Refusal& refusal) {
    return refusal.diagnostics().front();
  }
  return {"accepted"};
}

}  // namespace stagecraft::testing
