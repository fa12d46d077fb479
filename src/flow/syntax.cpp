#include "flow/syntax.h"

#include <fmt/core.h>

#include <bit>
#include <charconv>

#include "core/printer.h"
#include "hashing/writer.h"

namespace stagecraft::flow {
namespace {

/// Comes before the bits of a NaN that is not the canonical one.
constexpr std::string_view kOddNan = "NaN.";
constexpr std::string_view kSingle =
    "_f32";  ///< Ends an F32, which is otherwise spelled as an F64.

const TypeTable& leaf_types() {
  static const TypeTable types;
  return types;
}

template <class Number, class... Base>
std::optional<Bits> parse_whole(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, base...);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  if constexpr (std::is_floating_point_v<Number>) {
    return float_bits(sizeof number == 4 ? kF32 : kF64, number);
  } else {
    return static_cast<Bits>(number);
  }
}

}  // namespace

std::string type_name(TypeId type) { return print_type(leaf_types(), type); }

std::string print_constant(TypeId type, Bits bits) {
  if (type == kHostError) return "null";
  const std::string_view suffix = type == kF32 ? kSingle : "";
  if (with_canonical_nan(type, bits) != bits) return fmt::format("{}{:x}{}", kOddNan, bits, suffix);
  return print_value(leaf_types(), {type, bits}).append(suffix);
}

std::optional<Bits> parse_constant(TypeId type, std::string_view text) {
  if (is_float(type)) {
    if (type == kF32 && !text.ends_with(kSingle)) return std::nullopt;
    if (type == kF32) text.remove_suffix(kSingle.size());
    if (text.starts_with(kOddNan)) return parse_whole<Bits>(text.substr(kOddNan.size()), 16);
    return type == kF32 ? parse_whole<float>(text) : parse_whole<double>(text);
  }
  if (!is_integer(type)) {
    for (const Bits bits : {0, 1}) {
      if (text == print_constant(type, bits)) return bits;
    }
    return std::nullopt;
  }
  const auto bits = is_signed(type) ? parse_whole<std::int64_t>(text) : parse_whole<Bits>(text);
  return bits && normalize(type, *bits) == *bits ? bits : std::nullopt;
}

std::vector<TypeId> parameter_types(const Function& function, BlockId block) {
  std::vector<TypeId> types;
  for (const ValueId id : function.blocks[block].parameters) {
    types.push_back(function.values[id].type);
  }
  return types;
}

std::vector<TypeId> payload_types(const Module& module, ErrorTag error) {
  if (index_of(error) >= module.errors.size()) return {};
  return module.errors[index_of(error)].payload;
}

std::vector<TypeId> implied_types(const Module& module, const Function& function,
                                  const Instruction& instruction) {
  const TypeId type = instruction.type;
  const auto of_variable = [&](unsigned position) {
    const Instruction& operand = function.values[instruction.inputs[position]];
    return operand.kind == Kind::Constant ? kUnit : operand.type;
  };
  switch (instruction.kind) {
    case Kind::Scalar:
      if (op_info(instruction.op).result == Sort::Own) return {};
      if (is_comparison(instruction.op)) return {of_variable(1), of_variable(0)};
      return {type, type};
    case Kind::Select: return {kBool, type, type};
    case Kind::Load:
    case Kind::Store:
    case Kind::MemoryGrow: return {kU32, kU32};
    case Kind::Fill: return {kU32, kU8, kU32};
    case Kind::Copy: return {kU32, kU32, kU32};
    case Kind::SetGlobal: return {module.globals[instruction.index].type};
    case Kind::Call: return parameter_types(module.functions[id_at<FunctionId>(instruction.index)]);
    case Kind::HostCall: return module.imports[instruction.index].parameters;
    default: return {};
  }
}

std::vector<TypeId> implied_types(const Module& module, const Function& function,
                                  const Terminator& exit) {
  if (exit.kind == Exit::Raise) return payload_types(module, exit.error);
  return exit.kind == Exit::Return ? function.results : std::vector<TypeId>{};
}

}  // namespace stagecraft::flow
