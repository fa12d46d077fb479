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
  TermWriter(Program& program, FunctionId id, const std::string& name, TypeId result)
      : program_(program), function_(program.functions[id]) {
    function_.wire_id = index_of(id);
    function_.regions = {0};
    function_.result = result;
    function_.name = program.debug.names.add(name);
    function_.blocks.add({});
  }

  Function& function() { return function_; }

  Operand parameter(TypeId type, const std::string& name) {
    const LocalId local = function_.add_local(type, program_.debug.names.add(name));
    function_.blocks[kEntryBlock].parameters.push_back(local);
    return Operand::local(local);
  }

  Operand let(Op op, TypeId type, Operands operands, std::uint32_t index = 0) {
    const LocalId result = function_.add_local(type);
    function_.blocks[block_].instructions.push_back(
        {.op = op, .result = result, .index = index, .operands = std::move(operands)});
    return Operand::local(result);
  }

  Operand project(const Operand& tuple, std::uint32_t field) {
    const TypeId type = program_.types.fields(type_of(program_, function_, tuple))[field].type;
    return let(Op::Project, type, {tuple}, field);
  }

  Operand call(FunctionId callee, TypeId result, Operands arguments) {
    return let(Op::Call, result, std::move(arguments), index_of(callee));
  }

  void give(const Operand& result) { end_block({.kind = Exit::Return, .operands = {result}}); }

  void tail_call(FunctionId callee, Operands arguments) {
    end_block(
        {.kind = Exit::TailCall, .index = index_of(callee), .operands = std::move(arguments)});
  }

  void branch(const Operand& condition, const std::function<void(bool)>& write_side) {
    const std::vector<BlockId> sides = end_block({.kind = Exit::If, .operands = {condition}}, 2);
    for (const BlockId side : sides) {
      block_ = side;
      write_side(side == sides.front());
    }
  }

  /// `write_arm` gets each constructor in turn, with its fields.
  void match(const Operand& sum,
             const std::function<void(std::uint32_t, const Operands&)>& write_arm) {
    const std::vector<Constructor>& constructors =
        program_.types[type_of(program_, function_, sum)].constructors;
    const std::vector<BlockId> arms =
        end_block({.kind = Exit::Case, .operands = {sum}}, constructors.size());
    for (std::uint32_t arm = 0; arm < arms.size(); ++arm) {
      block_ = arms[arm];
      Operands fields;
      for (const Field& field : constructors[arm].fields) {
        const LocalId binding = function_.add_local(field.type);
        function_.blocks[block_].parameters.push_back(binding);
        fields.push_back(Operand::local(binding));
      }
      write_arm(arm, fields);
    }
  }

  /// A balanced tree of comparisons, with a leaf for each value of `index` from `low` up to `high`.
  void select(const Operand& index, std::uint32_t low, std::uint32_t high,
              const std::function<void(std::uint32_t)>& write_leaf) {
    if (high - low == 1) return write_leaf(low);
    const std::uint32_t middle = (low + high) / 2;
    branch(let(Op::Lt, kBool, {index, i64_literal(middle)}), [&](bool below) {
      select(index, below ? low : middle, below ? middle : high, write_leaf);
    });
  }

 private:
  /// Ends the current block, and gives its new targets.
  std::vector<BlockId> end_block(Terminator exit, std::size_t targets = 0) {
    for (std::size_t i = 0; i < targets; ++i) exit.targets.push_back(function_.blocks.add({}));
    function_.blocks[block_].terminator = std::move(exit);
    return function_.blocks[block_].terminator.targets;
  }

  Program& program_;
  Function& function_;
  BlockId block_ = kEntryBlock;
};

}  // namespace stagecraft::corevm
