// Numbers and memory. An instruction's text, such as "i64.load16_s", says all that is needed.
#include <algorithm>
#include <array>

#include "core/signature.h"
#include "lift/lift_code.h"

namespace stagecraft::lift {
namespace {

TypeId integer_of(unsigned bytes, bool is_signed) {
  return id_at<TypeId>(index_of(is_signed ? kI8 : kU8) + std::countr_zero(bytes));
}

/// Core's `neg` and `abs` do not keep a NaN's bits.
std::optional<Op> op_named(std::string_view name) {
  const auto* row = std::ranges::find(kOps, name, &OpInfo::spelling);
  if (row == kOps.end() || !is_scalar_op(row->op) || row->op == Op::Neg || row->op == Op::Abs)
    return std::nullopt;
  return row->op;
}

}  // namespace

Operand Code::cast(const Operand& value, TypeId to) {
  if (type_of(value) == to) return value;
  if (!value.is_local() && is_integer(value.type) && is_integer(to))
    return Operand::literal(to, normalize(to, value.bits));
  return apply(Op::Cast, to, {value});
}

Operand Code::f64_constant(Bits bits) {
  if (!is_nan(kF64, bits)) return Operand::literal(kF64, bits);
  return apply(Op::Reinterpret, kF64, {Operand::literal(kU64, bits)});
}

const Operand* Code::test_behind(const Operand& value) const {
  const auto found = value.is_local() ? tests_.find(value.local_id()) : tests_.end();
  return found == tests_.end() ? nullptr : &found->second;
}

Operand Code::truth(const Operand& test) {
  const Operand number = cast(test, kU32);
  tests_.emplace(number.local_id(), test);
  return number;
}

Operand Code::condition(const Operand& value) {
  const Operand* test = test_behind(value);
  return test != nullptr ? *test : apply(Op::Ne, kBool, {value, u32_literal(0)});
}

Operands Code::choose(const Operand& test, const Operands& if_true, const Operands& if_false) {
  std::vector<Variable> chosen;
  for (const Operand& leaf : if_true) chosen.push_back(add_variable(type_of(leaf)));
  const BlockId otherwise = branch(test);
  const BlockId join = add_block();
  for (const Operands* side : {&if_true, &if_false}) {
    for (std::size_t at = 0; at < chosen.size(); ++at) set(chosen[at], (*side)[at]);
    jump(join);
    move_to(otherwise);
  }
  move_to(join);
  Operands leaves;
  for (const Variable variable : chosen) leaves.push_back(get(variable));
  return leaves;
}

Operands Code::unpack(const Operand& result) {
  const TypeId type = type_of(result);
  if (is_leaf(type)) return type == kUnit ? Operands{} : Operands{result};
  Operands leaves;
  for (const Field& field : lifting.program.types.fields(type)) {
    leaves.push_back(
        apply(Op::Project, field.type, {result}, static_cast<std::uint32_t>(leaves.size())));
  }
  return leaves;
}

Operand Code::start_foreign(std::uint32_t foreign, Operands operands) {
  Program& program = lifting.program;
  const TypeId result = result_of(program.types, program.linkage->foreigns[foreign].gives);
  return apply(Op::Foreign, result, std::move(operands), foreign);
}

std::optional<Operands> Code::access(const WasmInstruction& instruction, const Operands& operands) {
  const OpcodeInfo& info = instruction.info();
  const bool is_load = !info.type.results.empty();
  const auto peek = [&](TypeId type, std::uint32_t further) {
    return apply(Op::Peek, type, {operands[0]}, instruction.index + further, Mode::Checked);
  };
  const auto poke = [&](const Operand& value, std::uint32_t further) {
    apply(Op::Poke, kUnit, {operands[0], value}, instruction.index + further, Mode::Checked);
    return Operands{};
  };
  if (info.text.starts_with("v128")) {
    if (info.width != 16 || instruction.index > UINT32_MAX - 8) return std::nullopt;
    if (is_load) return Operands{peek(kU64, 0), peek(kU64, 8)};
    poke(operands[2], 8);  // The high half traps whenever the whole would.
    return poke(operands[1], 0);
  }
  const TypeId stored =
      info.text.starts_with("f64") ? kF64 : integer_of(info.width, info.text.ends_with("_s"));
  if (is_load) return Operands{cast(peek(stored, 0), leaves_of(info.type.results)[0])};
  return poke(cast(operands[1], stored), 0);
}

std::optional<Operand> Code::convert(std::string_view name, TypeId result, const Operand& value) {
  const TypeId from = type_of(value);
  const bool is_signed = name.ends_with("_s");
  if (name.starts_with("reinterpret"))
    return from == result ? value : apply(Op::Reinterpret, result, {value});
  if (name.starts_with("trunc_sat_f64"))
    return cast(cast(value, integer_of(byte_width(result), is_signed)), result);
  if (name == "wrap_i64" || name.starts_with("extend_i32") ||
      (name.starts_with("convert") && result == kF64)) {
    return cast(cast(value, integer_of(byte_width(from), is_signed)), result);
  }
  if (!name.starts_with("extend")) return std::nullopt;
  return cast(cast(value, name == "extend8_s" ? kI8 : name == "extend16_s" ? kI16 : kI32), result);
}

Operand Code::arithmetic(Op op, bool is_signed, Operands operands) {
  const TypeId type = type_of(operands[0]);
  const Operand* first = test_behind(operands.front());
  const Operand* last = test_behind(operands.back());
  const bool is_logic = op == Op::And || op == Op::Or || op == Op::Xor;
  if (is_logic && first != nullptr && last != nullptr)
    return truth(apply(op, kBool, {*first, *last}));
  for (Operand& operand : operands) {
    if (is_signed) operand = cast(operand, integer_of(byte_width(type), true));
  }
  if (is_comparison(op)) return truth(apply(op, kBool, std::move(operands)));
  const TypeId own = type_of(operands[0]);
  const Mode mode = op == Op::Div && is_signed ? Mode::Checked : Mode::Wrapping;
  return cast(apply(op, own, std::move(operands), 0, mode), type);
}

std::optional<Operands> Code::plain(const WasmInstruction& instruction, const Operands& operands) {
  const OpcodeInfo& info = instruction.info();
  if (info.width != 0) return access(instruction, operands);
  const Operand low = Operand::literal(kU64, instruction.bits);
  switch (instruction.opcode) {
    case Opcode::I32Const:
    case Opcode::F32Const: return Operands{u32_literal(instruction.bits)};
    case Opcode::I64Const: return Operands{low};
    case Opcode::F64Const: return Operands{f64_constant(instruction.bits)};
    case Opcode::V128Const: return Operands{low, Operand::literal(kU64, instruction.high_bits)};
    default: break;
  }
  if (info.text == "f32.reinterpret_i32") return operands;
  const std::string_view family = info.text.substr(0, 4);
  if (family != "i32." && family != "i64." && family != "f64.") return std::nullopt;
  const std::string_view name = info.text.substr(family.size());
  if (name == "eqz") {
    const Operand* test = test_behind(operands[0]);
    if (test != nullptr) return Operands{truth(apply(Op::Not, kBool, {*test}))};
    return Operands{
        arithmetic(Op::Eq, false, {operands[0], Operand::literal(type_of(operands[0]), 0)})};
  }
  const bool is_signed = name.ends_with("_s");
  const bool has_sign = is_signed || name.ends_with("_u");
  if (const std::optional<Op> op = op_named(name.substr(0, name.size() - (has_sign ? 2 : 0))))
    return Operands{arithmetic(*op, is_signed, operands)};
  const std::optional<Operand> converted =
      convert(name, leaves_of(info.type.results)[0], operands[0]);
  return converted ? std::optional(Operands{*converted}) : std::nullopt;
}

}  // namespace stagecraft::lift
