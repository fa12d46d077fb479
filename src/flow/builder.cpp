#include "flow/builder.h"

#include <algorithm>

namespace stagecraft::flow {

ValueId add_constant(Function& function, TypeId type, Bits bits) {
  return function.values.add({.type = type, .bits = normalize(type, bits)});
}

ValueId add_parameter(Function& function, BlockId block, TypeId type) {
  const ValueId parameter = function.values.add({.kind = Kind::Parameter, .type = type});
  function.blocks[block].parameters.push_back(parameter);
  return parameter;
}

ValueId append(Function& function, BlockId block, const Instruction& instruction) {
  const ValueId value = function.values.add(instruction);
  function.blocks[block].instructions.push_back(value);
  return value;
}

Terminator jump_along(Edge edge) {
  Terminator jump{.kind = Exit::Jump};
  jump.edges.push_back(std::move(edge));
  return jump;
}

Terminator branch_on(ValueId condition, Edge if_true, Edge if_false) {
  return {.kind = Exit::Branch,
          .operands = {condition},
          .edges = {std::move(if_true), std::move(if_false)}};
}

Builder::Builder(Function& function) : function_(function) {
  if (function_.blocks.empty()) add_block();
}

ValueId Builder::append(Kind kind, TypeId type, std::initializer_list<ValueId> inputs,
                        std::uint32_t index, Bits bits) {
  Instruction instruction{.kind = kind,
                          .count = static_cast<std::uint8_t>(inputs.size()),
                          .type = type,
                          .index = index,
                          .bits = bits};
  std::ranges::copy(inputs, instruction.inputs.begin());
  return make(instruction);
}

ValueId Builder::constant(TypeId type, Bits bits) {
  bits = normalize(type, bits);
  const auto [entry, is_new] = constants_.try_emplace({type, bits});
  if (is_new) entry->second = add_constant(function_, type, bits);
  return entry->second;
}

ValueId Builder::make(const Instruction& instruction) {
  const std::optional<ValueId> folded = fold(instruction);
  return folded ? *folded : append(instruction);
}

std::optional<ValueId> Builder::fold(const Instruction& instruction) {
  const auto& [first, second, third] = instruction.inputs;
  if (instruction.kind == Kind::Select && known(first))
    return known(first) != Bits{0} ? second : third;
  if (instruction.kind != Kind::Scalar) return std::nullopt;
  const Op op = instruction.op;
  const TypeId result = instruction.type;
  const auto left = known(first);
  const auto right = instruction.count == 1 ? left : known(second);
  if (op == Op::Cast && type(first) == result) return first;
  if (left && right) {
    // A division by zero folds to 0, in code that its failed check makes dead.
    const ScalarResult folded =
        apply_scalar(op, Mode::Wrapping, type(first), result, *left, *right);
    if (op != Op::Reinterpret && is_nan(result, folded.bits)) return std::nullopt;
    return constant(result, folded.error ? 0 : folded.bits);
  }
  if (op == Op::Mul && is_integer(result) && right == Bits{1}) return first;
  return std::nullopt;
}

ValueId Builder::binary(Op op, ValueId left, ValueId right) {
  return make(scalar(op, is_comparison(op) ? kBool : type(left), left, right));
}

ValueId Builder::binary(Op op, ValueId left, Bits right) {
  return binary(op, left, constant(type(left), right));
}

ValueId Builder::select(ValueId condition, ValueId if_true, ValueId if_false) {
  return append(Kind::Select, type(if_true), {condition, if_true, if_false});
}

ValueId Builder::load(TypeId type, const Address& address) {
  return append(Kind::Load, type, {address.base, address.position}, address.alias, address.offset);
}

void Builder::store(const Address& address, ValueId value) {
  append(Kind::Store, kUnit, {address.base, address.position, value}, address.alias,
         address.offset);
}

void Builder::bulk(Kind kind, ValueId destination, ValueId source, ValueId size,
                   std::uint32_t alias) {
  append(kind, kUnit, {destination, source, size}, alias, kind == Kind::Copy ? alias : 0);
}

ValueId Builder::get_global(TypeId type, std::uint32_t global) {
  return append(Kind::GetGlobal, type, {}, global);
}

void Builder::set_global(std::uint32_t global, ValueId value) {
  append(Kind::SetGlobal, kUnit, {value}, global);
}

ValueId Builder::call(Kind kind, std::uint32_t callee, Values arguments) {
  function_.argument_lists.push_back(std::move(arguments));
  return append(kind, kUnit, {}, callee, function_.argument_lists.size() - 1);
}

Values Builder::results(ValueId call, const std::vector<TypeId>& types) {
  Values values;
  for (std::uint32_t position = 0; position < types.size(); ++position) {
    values.push_back(append(Kind::Result, types[position], {call}, position));
  }
  return values;
}

void Builder::require(ValueId condition, ErrorTag error) {
  if (known(condition) == Bits{1}) return;
  if (!handler_ || error == kOutOfMemory) {
    append(Kind::Check, kUnit, {condition}, index_of(error));
    return;
  }
  const BlockId passed = add_block();
  branch(condition, {passed}, handler_(error));
  move_to(passed);
}

void Builder::finish(Terminator terminator) {
  function_.blocks[block_].terminator = std::move(terminator);
}

void Builder::give_back(Values results) {
  finish({.kind = Exit::Return, .operands = std::move(results)});
}

void Builder::when(ValueId condition, const std::function<void()>& body) {
  const BlockId taken = add_block();
  const BlockId after = add_block();
  branch(condition, {taken}, {after});
  move_to(taken);
  body();
  jump({after});
  move_to(after);
}

void Builder::for_each_step(ValueId end, std::uint32_t step,
                            const std::function<void(ValueId)>& body) {
  const BlockId loop = add_block();
  const BlockId after = add_block();
  const ValueId position = add_parameter(loop, kU32);
  const ValueId zero = constant(kU32, 0);
  branch(binary(Op::Ne, end, zero), {loop, {zero}}, {after});
  move_to(loop);
  body(position);
  const ValueId next = binary(Op::Add, position, step);
  branch(binary(Op::Ne, next, end), {loop, {next}}, {after});
  move_to(after);
}

}  // namespace stagecraft::flow
