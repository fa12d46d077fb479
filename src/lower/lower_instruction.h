#pragma once

#include <algorithm>
#include <span>

#include "lower/arithmetic.h"
#include "lower/arrays.h"
#include "lower/boundary.h"
#include "lower/lowering_context.h"
#include "lower/runtime.h"

namespace stagecraft::flow {

/// Lowers the instructions of one Core function, and keeps the leaves of each of its locals.
class InstructionLowering {
 public:
  InstructionLowering(LoweringContext& context, Builder& builder, FunctionId function)
      : context_(context),
        b_(builder),
        source_(context.program.functions[function]),
        starts_(source_.locals.size()) {}

  const stagecraft::Function& source() const { return source_; }
  TypeId type_of(const Operand& operand) const {
    return stagecraft::type_of(context_.program, source_, operand);
  }

  /// Gives the locals their leaves, in order.
  void bind(std::span<const LocalId> locals, std::span<const ValueId> leaves) {
    auto start = static_cast<std::uint32_t>(pool_.size());
    pool_.insert(pool_.end(), leaves.begin(), leaves.end());
    for (const LocalId local : locals) {
      starts_[local] = start;
      start +=
          static_cast<std::uint32_t>(context_.shapes.leaves(source_.locals[local].type).size());
    }
  }

  Values leaves(std::span<const Operand> operands) {
    Values all;
    for (const Operand& operand : operands) append_leaves(operand, all);
    return all;
  }

  ValueId first_leaf(const Operand& operand) {
    if (operand.is_local()) return pool_[starts_[operand.local_id()]];
    if (operand.kind == Operand::Kind::Literal) return b_.constant(operand.type, operand.bits);
    return leaves({&operand, 1}).front();
  }

  /// With `once`, the instruction runs at most once in a call of `main`.
  void lower(const stagecraft::Instruction& instruction, bool once) {
    const auto operands = [&] { return leaves(instruction.operands); };
    const auto give = [&](const Values& value) { bind({&instruction.result, 1}, value); };
    switch (instruction.op) {
      case STAGECRAFT_ANY(SCALAR):
        starts_[instruction.result] = static_cast<std::uint32_t>(pool_.size());
        return pool_.push_back(lower_scalar_op(instruction));
      case STAGECRAFT_ANY(ARRAY): return give(lower_array_op(instruction, once));
      case STAGECRAFT_ANY(CELL):
        return give(lower_cell_op(b_, context_.runtime, instruction.op, operands()));
      case STAGECRAFT_ANY(STATE): return give(lower_state_op(instruction));
      case Op::Use:
      case Op::Tuple:
      case Op::AssertStatic:
      case Op::Dynamic:
      case Op::Variant: return give(operands());
      case Op::Region:
      case Op::Buffer:
      case Op::Forget:
      case Op::Context: return give({first_leaf(instruction.operands[0])});
      case Op::Peek:
      case Op::Poke: return give(access_memory(instruction, operands()));
      case Op::Project: {
        const Operand& tuple = instruction.operands[0];
        const auto start =
            tuple.is_local() ? starts_[tuple.local_id()] : static_cast<std::uint32_t>(pool_.size());
        if (!tuple.is_local()) append_leaves(tuple, pool_);
        starts_[instruction.result] =
            start + context_.shapes.of(type_of(tuple)).field_starts[instruction.index];
        return;
      }
      case Op::Construct:
        return give(
            context_.shapes.of(result_type(instruction)).pack(b_, instruction.index, operands()));
      case Op::Call:
      case Op::HostCall:
      case Op::Foreign:
        return finish_call(instruction, call_results(instruction, start_call(instruction)));
      case Op::ArenaMark: return give({context_.runtime.mark(b_)});
      case Op::ArenaRelease: context_.runtime.release(b_, operands()[0]); return give({});
      case Op::Split: {
        const Values range = operands();
        b_.require(b_.binary(Op::Ge, range[0], range[1]), ErrorTag::Bounds);
        b_.require(b_.binary(Op::Lt, range[0], range[2]), ErrorTag::Bounds);
        return give({range[0]});
      }
      case Op::Among: {
        const Values all = operands();
        return give({array_code(type_of(instruction.operands[1])).find({all[1], all[2]}, all[0])});
      }
    }
  }

  /// The two halves of a Call or HostCall, between which a Try can add its outputs.
  ValueId start_call(const stagecraft::Instruction& instruction) {
    Values arguments = leaves(instruction.operands);
    if (instruction.op == Op::HostCall) {
      const ValueId call = b_.call(Kind::HostCall, instruction.index, std::move(arguments));
      for (const Operand& operand : instruction.operands) {
        b_.function().values[call].is_wild |=
            context_.program.types[type_of(operand)].mutability == Mutability::Unique;
      }
      return call;
    }
    if (instruction.op == Op::Foreign) {
      const ValueId call = b_.call(Kind::HostCall, instruction.index, std::move(arguments));
      b_.function().values[call].is_wild =
          context_.program.linkage->foreigns[instruction.index].effect >= Foreign::Effect::Fills;
      return call;
    }
    return context_.call(b_, id_at<FunctionId>(instruction.index), arguments);
  }

  Values call_results(const stagecraft::Instruction& instruction, ValueId call) {
    std::vector<TypeId> types = context_.shapes.leaves(result_type(instruction));
    if (instruction.op == Op::HostCall) std::ranges::transform(types, types.begin(), host_type);
    return b_.results(call, types);
  }

  void finish_call(const stagecraft::Instruction& instruction, Values results) {
    if (instruction.op == Op::HostCall && !results.empty()) {
      results[0] = normalize_from_host(b_, result_type(instruction), results[0]);
    }
    bind({&instruction.result, 1}, results);
  }

 private:
  Values access_memory(const stagecraft::Instruction& instruction, const Values& operands) {
    const bool is_load = instruction.op == Op::Peek;
    const ValueId access =
        b_.append({.kind = is_load ? Kind::Load : Kind::Store,
                   .count = static_cast<std::uint8_t>(operands.size() + 1),
                   .is_wild = instruction.mode == Mode::Checked,
                   .type = result_type(instruction),
                   .inputs = {b_.constant(kU32, 0), operands[0], is_load ? ValueId{} : operands[1]},
                   .index = kLinked,
                   .bits = instruction.index});
    return is_load ? Values{access} : Values{};
  }

  ArrayCode array_code(TypeId array) {
    const TypeId element = context_.program.types[array].element;
    ArrayCode code(b_, context_.runtime, &located_);
    if (context_.storage.stored_elements.contains(element))
      code.set_stored(context_.shapes, element);
    return code;
  }

  Values lower_array_op(const stagecraft::Instruction& instruction, bool once) {
    const Op op = instruction.op;
    const Values operands = leaves(instruction.operands);
    const TypeId type =
        op == Op::ArrayNew ? result_type(instruction) : type_of(instruction.operands[0]);
    const abi::ElementLayout& layout = context_.shapes.layout(context_.program.types[type].element);
    const auto from = [&](std::ptrdiff_t leaf) {
      return Values(operands.begin() + leaf, operands.end());
    };
    const auto both = [](Array array) { return Values{array.address, array.length}; };
    ArrayCode code = array_code(type);
    const Array array{operands[0], operands.size() > 1 ? operands[1] : ValueId{}};  // Unless New.
    switch (op) {
      case Op::ArrayLen: return {b_.cast(kI64, array.length)};
      case Op::ArraySlice: return both(code.slice(layout, array, operands[2], operands[3]));
      case Op::ArrayFill: code.fill(layout, array, from(2)); return {};
      case Op::ArrayMove: code.move(layout, array, {operands[2], operands[3]}); return {};
      case Op::ArrayOpen:
      case Op::ArrayGet: return code.get(layout, array, operands[2]);
      case Op::ArraySet: code.set(layout, array, operands[2], from(3)); return {};
      case Op::ArrayNew: return both(code.make(layout, operands[0], from(1), once));
      case Op::ArrayCopy: return both(code.copy(layout, array, once));
      case Op::ArrayOwn:
      case Op::ArrayView: return both(array);
      case Op::LoadLe:
      case Op::LoadBe:
        return {code.load_number(result_type(instruction), array, operands[2], op == Op::LoadBe)};
      case Op::StoreLe:
      case Op::StoreBe:
        code.store_number(array, operands[2], operands[3], op == Op::StoreBe);
        return {};
      case STAGECRAFT_ANY(NON_ARRAY): break;
    }
    misrouted(op);
  }

  Values lower_state_op(const stagecraft::Instruction& instruction) {
    const StateVariable& variable = context_.program.state[instruction.index];
    const TypeId type = variable.initial.type();
    ValueId address = b_.constant(kU32, context_.state[instruction.index]);
    if (context_.program.types.is_nested(type))
      address = HeapCode(b_, context_.runtime).fixed_container(address);
    if (context_.program.types.holds_array(type))
      return {address, b_.constant(kU32, variable.length)};
    ArrayCode code(b_, context_.runtime);
    const abi::ElementLayout& layout = context_.shapes.layout(type);
    const ValueId start = b_.constant(kU32, 0);
    if (instruction.op == Op::StateGet) return code.load_element(layout, address, start);
    code.store_element(layout, address, start, leaves(instruction.operands));
    return {};
  }

  ValueId lower_scalar_op(const stagecraft::Instruction& instruction) {
    if (type_of(instruction.operands[0]) == kUnit) {
      return b_.constant(kBool, instruction.op == Op::Eq ? 1 : 0);
    }
    const ValueId left = first_leaf(instruction.operands.front());
    const ValueId right = first_leaf(instruction.operands.back());
    if (instruction.op == Op::FloatRem) return float_remainder(b_, context_.runtime, left, right);
    return lower_scalar(b_, instruction.op, instruction.mode, result_type(instruction), left,
                        right);
  }

  void append_leaves(const Operand& operand, Values& leaves) {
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

  TypeId result_type(const stagecraft::Instruction& instruction) const {
    return source_.locals[instruction.result].type;
  }

  LoweringContext& context_;
  Builder& b_;
  const stagecraft::Function& source_;
  IdVector<LocalId, std::uint32_t> starts_;  ///< Into `pool_`.
  Values pool_;
  Located located_;
};

}  // namespace stagecraft::flow
