#include "native/expressions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "core/comparisons.h"

namespace stagecraft::native {
namespace {

using flow::Kind;
using flow::ValueId;
using fmt::format;

unsigned variable_bits(TypeId type) { return byte_width(type) == 8 ? 64 : 32; }

/// Cuts the value to the type's width, and extends it again.
std::string fitted(TypeId type, const std::string& value) {
  if (byte_width(type) >= 4) return value;
  return format("(uint32_t)({}int{}_t)({})", is_signed(type) ? "" : "u", bit_width(type), value);
}

/// With the number that it stands for.
std::string as_number(TypeId type, const std::string& operand) {
  return is_signed(type) ? format("(int{}_t){}", variable_bits(type), operand) : operand;
}

std::string_view sign_of(Op op) {
  static const std::map<Op, std::string_view> signs{
      {Op::Add, "+"}, {Op::Sub, "-"}, {Op::Mul, "*"}, {Op::Div, "/"}, {Op::Rem, "%"},
      {Op::And, "&"}, {Op::Or, "|"},  {Op::Xor, "^"}, {Op::Eq, "=="}, {Op::Ne, "!="},
      {Op::Lt, "<"},  {Op::Le, "<="}, {Op::Gt, ">"},  {Op::Ge, ">="}};
  return signs.at(op);
}

}  // namespace

std::string literal(TypeId type, Bits bits) {
  if (!is_float(type)) {
    const bool is_wide = variable_type(type) == "uint64_t";
    if (!is_wide) bits = normalize(kU32, bits);
    return (bits < 100'000 ? format("{}", bits) : format("{:#x}", bits)) + (is_wide ? "ull" : "u");
  }
  const double number = float_of(type, bits);
  if (!std::isfinite(number)) return format("fromBits{}({:#x}u)", variable_bits(type), bits);
  const std::string digits = format("{:a}{}", number, type == kF32 ? "f" : "");
  return std::signbit(number) ? "(" + digits + ")" : digits;
}

std::optional<Bits> Expressions::constant_of(ValueId value) const {
  const flow::Instruction& source = function_.values[trees_.sources[value]];
  return source.kind == Kind::Constant ? std::optional(source.bits) : std::nullopt;
}

const flow::Instruction* Expressions::inlined(ValueId value) const {
  value = trees_.sources[value];
  return trees_.placements[value] == wasm::Placement::Inline ? &function_.values[value] : nullptr;
}

std::string Expressions::whole(ValueId value) {
  if (const auto bits = constant_of(value)) return literal(type_of(value), *bits);
  if (const flow::Instruction* tree = inlined(value)) return compute(*tree);
  return format("v{}", locals_.of_value[trees_.sources[value]]);
}

std::string Expressions::operand(ValueId value) {
  return inlined(value) != nullptr ? "(" + whole(value) + ")" : whole(value);
}

std::string Expressions::condition(ValueId value, bool wanted) {
  const flow::Instruction* test = inlined(value);
  if (test != nullptr && test->is_scalar(Op::Not)) return condition(test->inputs[0], !wanted);
  if (test == nullptr || test->kind != Kind::Scalar || !is_comparison(test->op))
    return operand(value) + (wanted ? " != 0" : " == 0");
  if (wanted) return compare(test->op, *test);
  return is_float(type_of(test->inputs[0])) ? "!(" + compare(test->op, *test) + ")"
                                            : compare(opposite(test->op), *test);
}

std::string Expressions::compare(Op op, const flow::Instruction& instruction) {
  const TypeId type = op == Op::Eq || op == Op::Ne ? kU64 : type_of(instruction.inputs[0]);
  return format("{} {} {}", as_number(type, operand(instruction.inputs[0])), sign_of(op),
                as_number(type, operand(instruction.inputs[1])));
}

std::string Expressions::compute(const flow::Instruction& instruction) {
  const auto& [first, second, third] = instruction.inputs;
  switch (instruction.kind) {
    case Kind::Scalar:
      if (is_comparison(instruction.op))
        return "(uint32_t)(" + compare(instruction.op, instruction) + ")";
      if (op_info(instruction.op).result == Sort::Own) return convert(instruction);
      return is_float(instruction.type) ? on_floats(instruction) : on_integers(instruction);
    case Kind::Select:
      return format("{} ? {} : {}", condition(first, true), operand(second), operand(third));
    case Kind::Load: return load(instruction);
    case Kind::Store: return store(instruction);
    // The caller may pass a null pointer for an empty array.
    case Kind::Fill:
      return format("if ({0} != 0) memset({1}, (int){2}, {0})", operand(third), pointer(first),
                    operand(second));
    case Kind::Copy:
      return format("if ({0} != 0) memmove({1}, {2}, {0})", operand(third), pointer(first),
                    pointer(second));
    case Kind::MemorySize: return "in->own.pages";
    case Kind::MemoryGrow:
      return format("grow(&in->own.memory, &in->own.pages, &in->own.capacity, {}, {})",
                    whole(first), plan_.most_loans == 0 ? "UINT32_MAX" : "loans->lowest");
    case Kind::GetGlobal: return format("in->own.g{}", instruction.index);
    case Kind::SetGlobal: return format("in->own.g{} = {}", instruction.index, whole(first));
    case Kind::Constant:
    case Kind::Parameter:
    case Kind::Check:
    case Kind::Call:
    case Kind::HostCall:
    case Kind::Result:
    case Kind::Caught: break;
  }
  throw std::logic_error("this instruction is no part of an expression");
}

// Memory.

std::string Expressions::pointer(ValueId base, ValueId position, Bits offset) {
  Lender lender = plan_.lenders[id_][base];
  if (position != kNo<ValueId> && plan_.lenders[id_][position] != kOwnMemory) lender = kAnyLender;
  lenders_.insert(lender == kAnyLender ? kOwnMemory : lender);
  std::vector<std::string> terms;
  const auto add = [&](ValueId term) {
    if (const auto bits = constant_of(term)) {
      offset += normalize(kU32, *bits);
    } else {
      terms.push_back(operand(term));
    }
  };
  const bool is_in_entry = index_of(id_) < plan_.addresses.size();
  if (lender >= kAnyLender) {
    add(base);
  } else if (!is_in_entry || std::ranges::count(function_.parameters(), base) == 0) {
    terms.push_back(format("({} - start{})", operand(base), lender));
  }
  if (position != kNo<ValueId>) add(position);
  // The sum never wraps, and a compiler that is told so can put the offset into the instruction.
  if (lender != kAnyLender && !terms.empty()) terms[0].insert(0, "(size_t)");
  if (offset != 0 || terms.empty()) terms.push_back(format("{}u", normalize(kU32, offset)));
  const std::string sum = fmt::to_string(fmt::join(terms, " + "));
  if (lender == kAnyLender) return format("resolve(m, loans, {})", sum);
  return lender == kOwnMemory ? format("&m[{}]", sum) : format("&lent{}[{}]", lender, sum);
}

std::string Expressions::array(ValueId address, ValueId length) {
  return format("{} == 0 ? (void *)in : {}", operand(length), pointer(address));
}

std::string Expressions::reload_memory() {
  lenders_.insert(kOwnMemory);
  return "m = in->own.memory;";
}

std::string Expressions::pointer_declarations() const {
  std::string text;
  for (const Lender lender : lenders_) {
    text += lender == kOwnMemory ? format("  unsigned char *m = {};\n", plan_.memory_start())
                                 : format(
                                       "  unsigned char *const lent{0} = loans->all[{0}].data;\n"
                                       "  const uint32_t start{0} = loans->all[{0}].address;\n",
                                       lender);
  }
  return text;
}

std::string Expressions::load(const flow::Instruction& instruction) {
  const TypeId type = instruction.type;
  const std::string at = pointer(instruction.inputs[0], instruction.inputs[1], instruction.bits);
  const std::string bits = byte_width(type) > 1  ? format("load{}({})", 8 * byte_width(type), at)
                           : at.starts_with('&') ? at.substr(1)
                                                 : "*" + at;
  if (is_float(type)) return format("fromBits{}({})", variable_bits(type), bits);
  if (is_signed(type)) return fitted(type, bits);
  return byte_width(type) < 4 ? "(uint32_t)" + bits : bits;
}

std::string Expressions::store(const flow::Instruction& instruction) {
  const auto& [base, position, stored] = instruction.inputs;
  const TypeId type = type_of(stored);
  const unsigned width = 8 * byte_width(type);
  const std::string at = pointer(base, position, instruction.bits);
  if (is_float(type)) return format("store{0}({1}, toBits{0}({2}))", width, at, whole(stored));
  if (width > 16) return format("store{}({}, {})", width, at, whole(stored));
  if (width == 16) return format("store16({}, (uint16_t){})", at, operand(stored));
  return format("{} = (uint8_t){}", at.starts_with('&') ? at.substr(1) : "*" + at, operand(stored));
}

// Arithmetic.

std::string Expressions::on_floats(const flow::Instruction& instruction) {
  const Op op = instruction.op;
  const TypeId type = instruction.type;
  const std::string x = operand(instruction.inputs[0]);
  const std::string y = instruction.count > 1 ? operand(instruction.inputs[1]) : "";
  const auto call = [&](const char* name) {
    return format("{}{}({})", name, type == kF32 ? "f" : "", x);
  };
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div: return format("rounded{}({} {} {})", variable_bits(type), x, sign_of(op), y);
    case Op::Neg: return "-" + x;
    case Op::Abs: return call("fabs");
    case Op::Min: return format("({})lesser({}, {})", variable_type(type), x, y);
    case Op::Max: return format("({})greater({}, {})", variable_type(type), x, y);
    case Op::Sqrt: return call("sqrt");
    case Op::Floor: return call("floor");
    case Op::Ceil: return call("ceil");
    case Op::Trunc: return call("trunc");
    case Op::Nearest: return call("nearbyint");
    case STAGECRAFT_ANY(INTEGER):
    case STAGECRAFT_ANY(COMPARISON):
    case STAGECRAFT_ANY(EXPANDED):
    case STAGECRAFT_ANY(CONVERSION):
    case STAGECRAFT_ANY(NON_SCALAR): break;
  }
  misrouted(op);
}

std::string Expressions::on_integers(const flow::Instruction& instruction) {
  const Op op = instruction.op;
  const TypeId type = instruction.type;
  const std::string a = operand(instruction.inputs[0]);
  const std::string b = instruction.count > 1 ? operand(instruction.inputs[1]) : "";
  const unsigned bits = variable_bits(type);
  const unsigned width = 8 * byte_width(type);
  const std::string cast = format("({})", variable_type(type));
  const auto plain = [&] { return format("{} {} {}", a, sign_of(op), b); };
  const auto own_bits = [&] { return width < 32 ? format("({} & {}u)", a, (1U << width) - 1) : a; };
  const auto count = [&] {
    const std::optional<Bits> known = constant_of(instruction.inputs[1]);
    return known ? std::to_string(*known % width) : format("({} & {})", b, width - 1);
  };
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return fitted(type, plain());
    case Op::Div:
      return is_signed(type) ? fitted(type, format("divide{}({}, {})", bits, a, b)) : plain();
    case Op::Rem: return is_signed(type) ? format("modulo{}({}, {})", bits, a, b) : plain();
    case Op::Neg: return fitted(type, "0u - " + a);
    // The operands of these three are variables.
    case Op::Abs:
      return is_signed(type)
                 ? fitted(type, format("{0} < 0 ? 0u - {1} : {1}", as_number(type, a), a))
                 : a;
    case Op::Min: return format("{} ? {} : {}", compare(Op::Lt, instruction), a, b);
    case Op::Max: return format("{} ? {} : {}", compare(Op::Gt, instruction), a, b);
    case Op::And:
    case Op::Or:
    case Op::Xor: return plain();
    case Op::Not: return a + " ^ " + literal(type, type == kBool ? 1 : normalize(type, ~Bits{0}));
    case Op::Shl: return fitted(type, format("{} << {}", a, count()));
    case Op::Shr: return format("{}({} >> {})", cast, as_number(type, a), count());
    case Op::Rotl:
    case Op::Rotr: {
      // Copies of a narrow value side by side rotate as it does.
      const std::string copies =
          width < 32 ? format("{} * {:#x}u", own_bits(), UINT32_MAX / ((1U << width) - 1)) : a;
      return fitted(type,
                    format("rotate{}({}, {}{})", bits, copies, op == Op::Rotr ? "0u - " : "", b));
    }
    case Op::Clz: return format("{}leadingZeros({}, {})", cast, own_bits(), width);
    case Op::Ctz: return format("{}trailingZeros({}, {})", cast, own_bits(), width);
    case Op::Popcnt: return format("{}ones({})", cast, own_bits());
    case STAGECRAFT_ANY(COMPARISON):
    case STAGECRAFT_ANY(FLOAT):
    case STAGECRAFT_ANY(EXPANDED):
    case STAGECRAFT_ANY(CONVERSION):
    case STAGECRAFT_ANY(NON_SCALAR): break;
  }
  misrouted(op);
}

std::string Expressions::convert(const flow::Instruction& instruction) {
  const TypeId from = type_of(instruction.inputs[0]);
  const TypeId to = instruction.type;
  const std::string x = operand(instruction.inputs[0]);
  if (instruction.op == Op::Cast) {
    const std::string cast = format("({})", variable_type(to));
    if (is_float(to)) return cast + as_number(from, x);
    if (!is_float(from)) return byte_width(to) < 4 ? fitted(to, x) : cast + as_number(from, x);
    return format("{}clamp{}({}, {:#x})", cast, is_signed(to) ? "Signed" : "Unsigned", x,
                  largest_value(to));
  }
  if (is_float(to)) return format("fromBits{}({})", variable_bits(to), x);
  std::string bits = format("toBits{}({})", variable_bits(to), x);
  if (instruction.op == Op::Reinterpret) return bits;
  return format("{0} == {0} ? {1} : {2}", x, bits,
                literal(to, float_bits(from, std::numeric_limits<double>::quiet_NaN())));
}

}  // namespace stagecraft::native
