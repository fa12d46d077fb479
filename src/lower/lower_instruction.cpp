#include "lower/lower_instruction.h"

#include <algorithm>

#include "lower/arithmetic.h"
#include "lower/arrays.h"
#include "lower/boundary.h"
#include "lower/transactions.h"

namespace stagecraft::flow {

InstructionLowering::InstructionLowering(LoweringContext& context, Builder& builder,
                                         FunctionId function)
    : context_(context),
      b_(builder),
      source_(context.program.functions[function]),
      starts_(source_.locals.size()) {}

TypeId InstructionLowering::type_of(const Operand& operand) const {
  return stagecraft::type_of(context_.program, source_, operand);
}

void InstructionLowering::bind(std::span<const LocalId> locals, std::span<const ValueId> leaves) {
  auto start = static_cast<std::uint32_t>(pool_.size());
  pool_.insert(pool_.end(), leaves.begin(), leaves.end());
  for (const LocalId local : locals) {
    starts_[local] = start;
    start += static_cast<std::uint32_t>(context_.shapes.leaves(source_.locals[local].type).size());
  }
}

void InstructionLowering::append_leaves(const Operand& operand, Values& leaves) {
  const std::vector<TypeId>& types = context_.shapes.leaves(type_of(operand));
  for (std::size_t leaf = 0; leaf < types.size(); ++leaf) {
    if (operand.is_local()) {
      leaves.push_back(pool_[starts_[operand.local_id()] + leaf]);
    } else if (operand.kind == Operand::Kind::Literal) {
      leaves.push_back(b_.constant(types[leaf], operand.bits));
    } else {
      leaves.push_back(b_.constant(types[leaf], context_.constants.at(operand.bits)[leaf]));
    }
  }
}

Values InstructionLowering::leaves(std::span<const Operand> operands) {
  Values all;
  for (const Operand& operand : operands) append_leaves(operand, all);
  return all;
}

ValueId InstructionLowering::first_leaf(const Operand& operand) {
  if (operand.is_local()) return pool_[starts_[operand.local_id()]];
  if (operand.kind == Operand::Kind::Literal) return b_.constant(operand.type, operand.bits);
  return leaves({&operand, 1}).front();
}

Values InstructionLowering::construct(TypeId sum, std::uint32_t constructor, const Values& fields) {
  const Shape& shape = context_.shapes.of(sum);
  Values value;
  for (const TypeId leaf : shape.leaves) value.push_back(b_.constant(leaf, 0));
  value[0] = b_.constant(kU32, constructor);
  std::ranges::copy(fields, value.begin() + shape.field_starts[constructor].front());
  return value;
}

void InstructionLowering::lower(const stagecraft::Instruction& instruction, bool once) {
  if (is_scalar_op(instruction.op)) {
    const ValueId value = lower_scalar_op(instruction);
    starts_[instruction.result] = static_cast<std::uint32_t>(pool_.size());
    pool_.push_back(value);
  } else if (instruction.op == Op::Call || instruction.op == Op::HostCall) {
    finish_call(instruction, call_results(instruction, start_call(instruction)));
  } else if (instruction.op == Op::Project && instruction.operands[0].is_local()) {
    const Operand& tuple = instruction.operands[0];
    starts_[instruction.result] =
        starts_[tuple.local_id()] +
        context_.shapes.of(type_of(tuple)).field_starts[0][instruction.index];
  } else {
    bind({&instruction.result, 1}, lower_value(instruction, once));
  }
}

ValueId InstructionLowering::lower_scalar_op(const stagecraft::Instruction& instruction) {
  if (type_of(instruction.operands[0]) == kUnit) {
    return b_.constant(kBool, instruction.op == Op::Eq ? 1 : 0);
  }
  const ValueId left = first_leaf(instruction.operands.front());
  const ValueId right = first_leaf(instruction.operands.back());
  return lower_scalar(b_, instruction.op, instruction.mode, result_type(instruction), left, right);
}

ValueId InstructionLowering::start_call(const stagecraft::Instruction& instruction) {
  Values arguments = leaves(instruction.operands);
  if (instruction.op == Op::HostCall) {
    return b_.call(Kind::HostCall, instruction.index, std::move(arguments));
  }
  return context_.call(b_, id_at<FunctionId>(instruction.index), arguments);
}

Values InstructionLowering::call_results(const stagecraft::Instruction& instruction, ValueId call) {
  std::vector<TypeId> types = context_.shapes.leaves(result_type(instruction));
  if (instruction.op == Op::HostCall) std::ranges::transform(types, types.begin(), host_type);
  return b_.results(call, types);
}

void InstructionLowering::finish_call(const stagecraft::Instruction& instruction, Values results) {
  if (instruction.op == Op::HostCall && !results.empty()) {
    results[0] = normalize_from_host(b_, result_type(instruction), results[0]);
  }
  bind({&instruction.result, 1}, results);
}

Values InstructionLowering::lower_value(const stagecraft::Instruction& instruction, bool once) {
  const Op op = instruction.op;
  if (op >= Op::ArrayLen && op <= Op::StoreBe) return lower_array_op(instruction, once);
  Values operands = leaves(instruction.operands);
  if (is_cell_op(op)) return lower_cell_op(b_, context_.runtime, op, operands);
  switch (op) {
    case Op::Project: {
      const auto& starts = context_.shapes.of(type_of(instruction.operands[0])).field_starts[0];
      return {operands.begin() + starts[instruction.index],
              operands.begin() + starts[instruction.index + 1]};
    }
    case Op::Construct: return construct(result_type(instruction), instruction.index, operands);
    case Op::ArenaMark: return {context_.runtime.mark(b_)};
    case Op::ArenaRelease: context_.runtime.release(b_, operands[0]); return {};
    case Op::Split:
      b_.require(b_.binary(Op::Ge, operands[0], operands[1]), ErrorTag::Bounds);
      b_.require(b_.binary(Op::Lt, operands[0], operands[2]), ErrorTag::Bounds);
      return {operands[0]};
    default: return operands;
  }
}

Values InstructionLowering::lower_array_op(const stagecraft::Instruction& instruction, bool once) {
  const Op op = instruction.op;
  const Values operands = leaves(instruction.operands);
  const TypeId type =
      op == Op::ArrayNew ? result_type(instruction) : type_of(instruction.operands[0]);
  const abi::ElementLayout& layout = context_.shapes.layout(context_.program.types[type].element);
  const auto from = [&](std::ptrdiff_t leaf) {
    return Values(operands.begin() + leaf, operands.end());
  };
  const auto both = [](Array array) { return Values{array.address, array.length}; };
  ArrayCode code(b_, context_.runtime);
  if (op == Op::ArrayNew) return both(code.make(layout, operands[0], from(1), once));
  const Array array{operands[0], operands[1]};
  switch (op) {
    case Op::ArrayLen: return {b_.cast(kI64, array.length)};
    case Op::ArrayGet: return code.get(layout, array, operands[2]);
    case Op::ArraySet: code.set(layout, array, operands[2], from(3)); return {};
    case Op::ArrayCopy: return both(code.copy(layout, array, once));
    case Op::ArrayView: return both(array);
    case Op::LoadLe:
    case Op::LoadBe:
      return {code.load_number(result_type(instruction), array, operands[2], op == Op::LoadBe)};
    default: code.store_number(array, operands[2], operands[3], op == Op::StoreBe); return {};
  }
}

}  // namespace stagecraft::flow
