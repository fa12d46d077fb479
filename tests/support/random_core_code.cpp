#include "support/random_core_code.h"

#include <algorithm>

#include "core/effects.h"
#include "core/p1v0.h"
#include "core/signature.h"

namespace stagecraft::testing::random_core {
namespace {

TypeId any_number(World& world) {
  Dice& dice = world.dice;
  if (world.features.data && dice.percent(15)) return kF32;
  return id_at<TypeId>(index_of(kI8) + dice.below(index_of(kF64) - index_of(kBool)));
}

bool can_narrow(Op op, TypeId on) {
  if (on == kBool || op == Op::Neg || p1v0::primitive_tag(op, on)) return true;
  return on == kI64 && (is_comparison(op) || op == Op::Abs || op == Op::Min || op == Op::Max ||
                        op == Op::Not || op == Op::Cast);
}

}  // namespace

CodeWriter::CodeWriter(World& world, FunctionId id)
    : world_(world),
      dice_(world.dice),
      types_(world.program.types),
      function_(world.program.functions[id]),
      scope_(function_.parameters()) {}

BlockId CodeWriter::new_block(const std::vector<TypeId>& parameters) {
  Block block;
  for (const TypeId parameter : parameters)
    block.parameters.push_back(function_.add_local(parameter));
  return function_.blocks.add(std::move(block));
}

void CodeWriter::enter(BlockId block, std::size_t outer_scope) {
  block_ = block;
  leave_scope(outer_scope);
  for (const LocalId parameter : function_.blocks[block].parameters) scope_.push_back(parameter);
}

void CodeWriter::jump(BlockId target, std::vector<Operand> arguments) {
  end({.kind = Exit::Jump, .operands = std::move(arguments), .targets = {target}});
}

std::vector<Operand> CodeWriter::parameters_of(BlockId block) const {
  std::vector<Operand> all;
  for (const LocalId parameter : function_.blocks[block].parameters)
    all.push_back(Operand::local(parameter));
  return all;
}

BlockId CodeWriter::handler() {
  if (handlers_.back() == kNo<BlockId>) handlers_.back() = new_block({world_.program.error_type});
  return handlers_.back();
}

BlockId CodeWriter::pop_handler() {
  const BlockId block = handlers_.back();
  handlers_.pop_back();
  return block;
}

void CodeWriter::raise(std::uint32_t tag, std::vector<Operand> payload) {
  if (!has_handler())
    return end({.kind = Exit::Raise, .index = tag, .operands = std::move(payload)});
  const Operand error = emit(Op::Construct, world_.program.error_type, std::move(payload), tag);
  jump(handler(), {error});
}

Operand CodeWriter::emit(Op op, TypeId result, std::vector<Operand> operands, std::uint32_t index,
                         Mode mode) {
  const Operand value =
      bind({.op = op, .mode = mode, .index = index, .operands = std::move(operands)}, result);
  if (op != Op::ArrayView) scope_.push_back(value.local_id());
  return value;
}

Operand CodeWriter::bind(Instruction instruction, TypeId result) {
  const LocalId local = instruction.result = function_.add_local(result);
  const Op op = instruction.op;
  const bool never_raises = is_cell_op(op) && !has_trait(op, OpTrait::Stale | OpTrait::Bounds);
  const bool may_raise =
      op == Op::Call ||
      (!never_raises && !effects_of(world_.program, function_, instruction).empty());
  function_.blocks[block_].instructions.push_back(std::move(instruction));
  if (may_raise && has_handler()) {
    const BlockId success = new_block();
    const BlockId failure = new_block({world_.program.error_type});
    end({.kind = Exit::Try, .targets = {success, failure}});
    block_ = failure;
    jump(handler(), parameters_of(failure));
    block_ = success;
  }
  return Operand::local(local);
}

/// A local in scope whose type is accepted, more likely a recent one.
template <class Accept>
std::optional<Operand> CodeWriter::find(Accept accept) {
  std::vector<LocalId> candidates;
  for (const LocalId local : scope_) {
    if (accept(function_.locals[local].type)) candidates.push_back(local);
  }
  if (candidates.empty()) return std::nullopt;
  const std::uint32_t first = dice_.below(candidates.size());
  return Operand::local(candidates[std::max(first, dice_.below(candidates.size()))]);
}

Operand CodeWriter::operand(TypeId wanted) {
  const std::optional<Operand> local = find([&](TypeId each) { return each == wanted; });
  const bool cannot_build = !world_.has_wide_data() && types_[wanted].kind == TypeKind::Array;
  return local && (cannot_build || dice_.percent(80)) ? *local : build(wanted);
}

std::vector<Operand> CodeWriter::operands(const std::vector<TypeId>& wanted) {
  std::vector<Operand> all;
  for (const TypeId each : wanted) all.push_back(operand(each));
  return all;
}

std::vector<Operand> CodeWriter::fields(TypeId aggregate, std::uint32_t constructor) {
  std::vector<Operand> all;
  for (const Field& field : types_.fields(aggregate, constructor))
    all.push_back(operand(field.type));
  return all;
}

Operand CodeWriter::build(TypeId wanted) {
  if (wanted == kCell) return emit(Op::CellNew, kCell, {operand(kI64)});
  if (is_scalar(wanted)) {
    const bool converts = world_.has_wide_data() && is_number(wanted) && dice_.percent(40);
    const std::optional<Operand> source = converts ? find(is_number) : std::nullopt;
    return source ? emit(Op::Cast, wanted, {*source}) : literal(wanted);
  }
  const Type& shape = types_[wanted];
  if (shape.mutability == Mutability::Unique) return new_array(wanted);
  const bool may_be_constant =
      types_.holds_array(wanted) ? world_.has_wide_data() : world_.is_wide();
  if (shape.kind == TypeKind::Array || (may_be_constant && dice_.percent(20))) {
    world_.program.constants.push_back(random_value(dice_, types_, wanted));
    return Operand::constant(world_.program.constants.size() - 1);
  }
  if (shape.kind == TypeKind::Tuple) return emit(Op::Tuple, wanted, fields(wanted, 0));
  const std::uint32_t constructor = dice_.below(shape.constructors.size());
  return emit(Op::Construct, wanted, fields(wanted, constructor), constructor);
}

Operand CodeWriter::summary(TypeId wanted) {
  if (types_[wanted].kind == TypeKind::Tuple) {
    std::vector<Operand> parts;
    for (const Field& field : types_[wanted].fields) parts.push_back(summary(field.type));
    return emit(Op::Tuple, wanted, std::move(parts));
  }
  Operand total = operand(wanted);
  const auto can_mix = [&](TypeId each) {
    return each == wanted ||
           (world_.has_wide_data() && !is_float(wanted) && (each == kBool || is_number(each)));
  };
  const std::size_t outer_scope = scope_size();
  for (std::uint32_t left = is_number(wanted) ? dice_.below(6) : 0; left > 0; --left) {
    leave_scope(outer_scope);
    std::optional<Operand> part = find(can_mix);
    if (!part) break;
    if (type(*part) != wanted) part = emit(Op::Cast, wanted, {*part});
    if (!is_float(wanted)) total = emit(Op::Mul, wanted, {total, Operand::literal(wanted, 31)});
    total = emit(Op::Add, wanted, {total, *part});
  }
  return total;
}

Operand CodeWriter::condition() {
  if (dice_.percent(20)) return operand(kBool);
  if (!world_.is_wide()) {
    const Op op = dice_.one_of({Op::Lt, Op::Ge});
    return emit(op, kBool, operands({kI64, kI64}));
  }
  const TypeId compared = world_.has_wide_data() ? type(find(is_number).value_or(i64(0))) : kI64;
  const Op op = dice_.one_of({Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge});
  return emit(op, kBool, operands({compared, compared}));
}

Operand CodeWriter::small_number() {
  if (!world_.has_wide_data() || dice_.percent(50)) return i64(dice_.below(kSafeIndices));
  return emit(Op::And, kI64, {operand(kI64), i64(kSafeIndices - 1)});
}

Operand CodeWriter::index() {
  if (dice_.percent(has_handler() ? 72 : 95)) return small_number();
  if (dice_.percent(75)) return operand(kI64);
  return i64(
      dice_.one_of<std::int64_t>({-1, 9, 13, std::int64_t{1} << 32, (std::int64_t{1} << 32) + 1,
                                  std::int64_t{1} << 61, INT64_MIN}));
}

Mode CodeWriter::mode() {
  if (world_.features.checked_arithmetic && dice_.percent(has_handler() ? 45 : 12))
    return Mode::Checked;
  return dice_.percent(30) ? Mode::Saturating : Mode::Wrapping;
}

void CodeWriter::arithmetic() {
  if (!world_.is_wide()) {
    const p1v0::Primitive primitive =
        p1v0::kPrimitives[dice_.below(*p1v0::primitive_tag(Op::ArrayLen, kUnit))];
    return scalar_operation(primitive.op, primitive.operand);
  }
  const TypeId on = dice_.one_of(world_.scalars);
  Op op = Op::Use;
  do {
    // By tag, which keeps each seed's program as the table grows.
    const unsigned first = op_info(Op::Add).wide_tag;
    const unsigned end = op_info(dice_.percent(25) ? Op::Div : Op::Use).wide_tag;
    op = std::ranges::find(kOps, first + dice_.below(end - first), &OpInfo::wide_tag)->op;
    if (world_.features.data && dice_.percent(20))
      op = dice_.one_of({Op::FloatRem, Op::SwapBytes, Op::MulHigh});
  } while (!accepts_operand(op, on) || (op == Op::Bitcast && on == kU32 && !world_.features.data) ||
           (world_.features.narrowable && !can_narrow(op, on)));
  scalar_operation(op, on);
}

void CodeWriter::scalar_operation(Op op, TypeId on) {
  TypeId result = scalar_result(op, on);
  if (op == Op::Cast) result = world_.has_wide_data() ? any_number(world_) : kI64;
  std::vector<Operand> arguments = operands(std::vector(is_unary(op) ? 1 : 2, on));
  if ((op == Op::Div || op == Op::Rem) && !is_float(on) && dice_.percent(has_handler() ? 50 : 92)) {
    arguments[1] = dice_.percent(50) ? Operand::literal(on, 1 + dice_.below(16))
                                     : emit(Op::Or, on, {arguments[1], Operand::literal(on, 1)});
  }
  emit(op, result, std::move(arguments), 0, takes_mode(op, result) ? mode() : Mode::Wrapping);
}

void CodeWriter::aggregate() {
  const TypeId chosen = dice_.one_of(world_.carried);
  const Operand whole = operand(chosen);
  const std::vector<Field>& parts = types_[chosen].fields;
  if (parts.empty()) {
    emit(Op::Use, chosen, {whole});
    return;
  }
  const std::uint32_t field = dice_.below(parts.size());
  emit(Op::Project, parts[field].type, {whole}, field);
}

Operand CodeWriter::new_array(TypeId array) {
  const TypeId element = types_[array].element;
  if (dice_.percent(25)) {
    const Mutability source = dice_.one_of({Mutability::Read, Mutability::Unique});
    return emit(Op::ArrayCopy, array, {operand(types_.array(element, source))});
  }
  Operand length = i64(safe_length(dice_, element));
  if (dice_.percent(25)) length = emit(Op::Add, kI64, {length, small_number()});
  if (dice_.percent(2))
    length =
        i64(dice_.one_of<std::int64_t>({-1, 0, 5000, kMaxArrayLength + 1, std::int64_t{1} << 32}));
  return emit(Op::ArrayNew, array, {length, operand(element)});
}

Operand CodeWriter::any_array() {
  const std::optional<Operand> known =
      find([&](TypeId each) { return types_[each].kind == TypeKind::Array; });
  if (known && (!world_.is_wide() || dice_.percent(70))) return *known;
  const TypeId element = dice_.one_of(world_.elements);
  const bool is_unique = world_.has_wide_data() && dice_.percent(70);
  return build(types_.array(element, is_unique ? Mutability::Unique : Mutability::Read));
}

std::optional<Operand> CodeWriter::view(TypeId read_only) {
  const Type& shape = types_[read_only];
  if (!world_.has_wide_data() || shape.kind != TypeKind::Array ||
      shape.mutability != Mutability::Read)
    return std::nullopt;
  const TypeId unique = types_.array(shape.element, Mutability::Unique);
  const std::optional<Operand> owner = find([&](TypeId each) { return each == unique; });
  if (!owner) return std::nullopt;
  return emit(Op::ArrayView, read_only, {*owner});
}

void CodeWriter::array_access() {
  const Operand array = any_array();
  if (world_.features.data && dice_.percent(50)) slice_access(array);
  const Type& shape = types_[type(array)];
  if (shape.mutability == Mutability::Unique && dice_.percent(70)) {
    emit(Op::ArraySet, kUnit, {array, index(), operand(shape.element)});
  }
  if (dice_.percent(15)) emit(Op::ArrayLen, kI64, {array});
  if (dice_.percent(80)) emit(Op::ArrayGet, shape.element, {array, index()});
}

/// No slice stays in scope, since it is another name for its array.
void CodeWriter::slice_access(const Operand& array) {
  const Type& shape = types_[type(array)];
  const Operand count = dice_.percent(60) ? i64(1 + dice_.below(2)) : small_number();
  const auto slice_of = [&](const Operand& whole) {
    const Operand first = dice_.percent(50) ? i64(dice_.below(2)) : index();
    const Operand end = emit(Op::Add, kI64, {first, count});
    const std::size_t outer_scope = scope_size();
    const Operand slice = emit(Op::ArraySlice, type(whole), {whole, first, end});
    leave_scope(outer_scope);
    return slice;
  };
  const Operand slice = slice_of(array);
  if (shape.mutability == Mutability::Unique && dice_.percent(40)) {
    emit(Op::ArrayFill, kUnit, {slice, operand(shape.element)});
  } else if (shape.mutability == Mutability::Unique) {
    const Operand source = dice_.percent(50) ? array : operand(types_.array(shape.element));
    emit(Op::ArrayMove, kUnit, {slice, slice_of(source)});
  }
  emit(Op::ArrayGet, shape.element, {slice, i64(0)});
}

void CodeWriter::byte_access() {
  const Mutability mutability = dice_.percent(70) ? Mutability::Unique : Mutability::Read;
  const Operand bytes = operand(types_.array(kU8, mutability));

  if (mutability == Mutability::Unique) {
    const Op store = dice_.one_of({Op::StoreLe, Op::StoreBe});
    emit(store, kUnit, {bytes, index(), operand(any_number(world_))});
  }
  const Op load = dice_.one_of({Op::LoadLe, Op::LoadBe});
  const TypeId loaded = any_number(world_);
  emit(load, loaded, {bytes, index()});
}

void CodeWriter::host_call() {
  const std::uint32_t chosen = dice_.below(world_.program.imports.size());
  const Import& import = world_.program.imports[chosen];
  std::vector<Operand> arguments;
  for (const TypeId parameter : import.parameters) {
    const std::optional<Operand> lent = view(parameter);
    arguments.push_back(is_scalar(parameter) ? summary(parameter)
                        : lent               ? *lent
                                             : operand(parameter));
  }
  emit(Op::HostCall, import.result, std::move(arguments), chosen);
}

void CodeWriter::state_access() {
  const std::uint32_t chosen = dice_.below(world_.program.state.size());
  const TypeId held = world_.program.state[chosen].initial.type();
  if (!types_.holds_array(held) && dice_.percent(60)) {
    emit(Op::StateSet, kUnit, {summary(held)}, chosen);
  } else {
    emit(Op::StateGet, held, {}, chosen);
  }
}

void CodeWriter::cell_access() {
  if (dice_.percent(20)) emit(Op::CellCount, kI64, {});
  const Operand cell =
      dice_.percent(12) ? emit(Op::CellAt, kCell, {small_number()}) : operand(kCell);
  if (dice_.percent(60)) emit(Op::CellWrite, kUnit, {cell, operand(kI64)});
  if (dice_.percent(70)) emit(Op::CellRead, kI64, {operand(kCell)});
}

void CodeWriter::advice() {
  if (dice_.percent(25)) {
    emit(Op::AssertStatic, kI64, {literal(kI64)});
    return;
  }
  const Operand key = dice_.percent(94) ? small_number() : operand(kI64);
  emit(Op::Split, kI64, {key, i64(-std::int64_t{dice_.below(2)}), i64(kSafeIndices)});
}

}  // namespace stagecraft::testing::random_core
