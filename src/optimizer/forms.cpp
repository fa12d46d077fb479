#include "optimizer/forms.h"

#include <utility>

namespace stagecraft::optimizer {
namespace {

/// Simplified code has shorter chains. The limit keeps other code from costing quadratic time.
constexpr int kMaxFormDepth = 8;

TypeId accessed_type(const Function& function, const Instruction& access) {
  return access.kind == Kind::Load ? access.type : function.values[access.inputs[2]].type;
}

}  // namespace

Bounds solutions(Op op, TypeId type, Number bound) {
  const Bounds all = limits_of(type);
  switch (op) {
    case Op::Lt: return {all.low, bound - 1};
    case Op::Le: return {all.low, bound};
    case Op::Gt: return {bound + 1, all.high};
    case Op::Ge: return {bound, all.high};
    case Op::Eq: return {bound, bound};
    case Op::Ne: return {bound + 1, bound + mask_of(type)};
    case STAGECRAFT_ANY(NON_COMPARISON): break;
  }
  misrouted(op);
}

Instruction inverse_of(Instruction comparison) {
  comparison.op = mirrored(opposite(comparison.op));
  if (comparison.op == Op::Eq || comparison.op == Op::Ne) return comparison;
  std::swap(comparison.inputs[0], comparison.inputs[1]);
  return comparison;
}

Shifted as_shifted(const Function& function, ValueId value) {
  Shifted form{value, 0};
  for (int depth = 0; depth < kMaxFormDepth; ++depth) {
    const Instruction& instruction = function.values[form.root];
    if (const auto addend = constant_operand(function, instruction, Op::Add)) {
      form.offset += *addend;
    } else if (!is_integral_cast(function, instruction) ||
               bit_width(function.values[instruction.inputs[0]].type) !=
                   bit_width(instruction.type)) {
      break;
    }
    form.root = instruction.inputs[0];
  }
  return form;
}

std::optional<RangeTest> as_range_test(const Function& function, ValueId condition) {
  const Instruction& comparison = function.values[condition];
  if (!is_integral_comparison(function, comparison)) return std::nullopt;
  const bool is_mirrored = constant_of(function, comparison.inputs[0]).has_value();
  const ValueId tested = comparison.inputs[is_mirrored ? 1 : 0];
  const auto bound = constant_of(function, comparison.inputs[is_mirrored ? 0 : 1]);
  const TypeId type = function.values[tested].type;
  if (!bound || type == kBool) return std::nullopt;
  const Op op = is_mirrored ? mirrored(comparison.op) : comparison.op;
  const Range allowed = Range::between(type, solutions(op, type, number_of(type, *bound)));
  if (allowed.is_all()) return std::nullopt;
  const Shifted form = as_shifted(function, tested);
  return RangeTest{form.root, allowed.shifted(-form.offset)};
}

Scaled as_scaled(const Function& function, ValueId value) {
  Scaled form{value, 1, 0};
  for (int depth = 0; depth < kMaxFormDepth; ++depth) {
    const Instruction& instruction = function.values[form.root];
    if (instruction.kind == Kind::Constant) {
      return {kNoValue, 0, form.offset + form.scale * static_cast<std::uint32_t>(instruction.bits)};
    }
    if (const auto addend = constant_operand(function, instruction, Op::Add)) {
      form.offset += form.scale * static_cast<std::uint32_t>(*addend);
    } else if (const auto factor = constant_factor(function, instruction)) {
      form.scale *= static_cast<std::uint32_t>(*factor);
    } else if (!is_integral_cast(function, instruction) ||
               bit_width(function.values[instruction.inputs[0]].type) < 32) {
      break;
    }
    form.root = instruction.inputs[0];
  }
  return form;
}

Location location_of(const Function& function, const Instruction& access) {
  Location location{access.index, access.inputs[0], as_scaled(function, access.inputs[1]),
                    accessed_type(function, access)};
  location.position.offset += static_cast<std::uint32_t>(access.bits);
  if (const auto address = constant_of(function, location.base)) {
    location.position.offset += static_cast<std::uint32_t>(*address);
    location.base = kNoValue;
  }
  return location;
}

Instruction load_at(const Function& function, const Instruction& access) {
  return {.kind = Kind::Load,
          .count = 2,
          .type = accessed_type(function, access),
          .inputs = {access.inputs[0], access.inputs[1]},
          .index = access.index,
          .bits = access.bits};
}

Instruction store_at(const Instruction& access, ValueId value) {
  return {.kind = Kind::Store,
          .count = 3,
          .inputs = {access.inputs[0], access.inputs[1], value},
          .index = access.index,
          .bits = access.bits};
}

}  // namespace stagecraft::optimizer
