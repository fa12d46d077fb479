#include "lift/instructions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace stagecraft::lift {
namespace {

struct OpcodeRow {
  std::array<std::string_view, 4> types;  ///< The result, then the operands.
  std::uint8_t width;
  unsigned code;
  std::string_view text;
};

constexpr OpcodeRow kOpcodeRows[] = {
// NOLINT(*-avoid-c-arrays): the table gives the length.
#define WABT_OPCODE(result, first, second, third, width, prefix, code, name, text, decompiled) \
  {{#result, #first, #second, #third}, width, (code) > 0xff ? ~0U : (prefix) << 8 | (code), text},
#include <wabt/opcode.def>
#undef WABT_OPCODE
    {{}, 0, 0x0a, "throw_ref"},
    {{}, 0, 0x1f, "try_table"},
};

/// The name of the proposal after Wasm 2.0 that has this opcode.
std::string_view later_feature(unsigned prefix, unsigned code) {
  if (prefix == 0xfb) return "GC";
  if (prefix == 0xfe) return "threads";
  if (prefix == 0xfd && code >= 0x100 && code <= 0x113) return "relaxed SIMD";
  if (prefix == 0xfc && code >= 0x13 && code <= 0x16) return "wide arithmetic";
  if (prefix != 0) return {};
  if (code == 0x12 || code == 0x13) return "tail calls";
  if (code == 0x14 || code == 0x15 || (code >= 0xd4 && code <= 0xd6)) {
    return "typed function references";
  }
  return code == 0xd3 ? "GC" : "";
}

std::optional<ValueType> row_type(std::string_view name) {
  using enum ValueType;
  if (name == "I32") return I32;
  if (name == "I64") return I64;
  if (name == "F32") return F32;
  if (name == "F64") return F64;
  return name == "V128" ? std::optional(V128) : std::nullopt;
}

constexpr std::size_t table_slot(unsigned code) { return code < 0x100 ? code : code - 0xfb00; }

std::vector<OpcodeInfo> make_opcode_table() {
  std::vector<OpcodeInfo> table(table_slot(0xfe00));
  for (const OpcodeRow& row : kOpcodeRows) {
    const unsigned code = row.code;
    const bool is_internal = code >= 0xe0 && code < 0x100;
    if (code >= 0xfe00 || is_internal || !later_feature(code >> 8, code & 0xff).empty()) continue;
    OpcodeInfo& info = table[table_slot(code)];
    info.text = row.text;
    info.is_plain =
        (code >= 0x28 && code < 0xd0) || (code >= 0xfc00 && code <= 0xfc0e) || code >= 0xfd00;
    if (!info.is_plain) continue;
    if (const auto result = row_type(row.types[0])) info.type.results = {*result};
    for (const std::string_view operand : std::span(row.types).subspan(1)) {
      if (const auto type = row_type(operand)) info.type.parameters.push_back(*type);
    }
    // wabt 1.0.32 lists the unary float operations with two operands.
    if ((code >= 0x8b && code <= 0x91) || (code >= 0x99 && code <= 0x9f)) {
      info.type.parameters.resize(1);
    }
    info.width = row.width;
    if (row.text.find("_lane") == std::string_view::npos) continue;
    const char first_digit = row.text[row.text.find('x') + 1];
    const int lanes = row.width > 0 ? 16 / row.width : first_digit == '1' ? 16 : first_digit - '0';
    info.lanes = static_cast<std::uint8_t>(lanes);
  }
  return table;
}

Opcode read_opcode(Cursor& in) {
  unsigned prefix = 0;
  unsigned code = in.byte();
  if (code >= 0xfb && code <= 0xfe) {
    prefix = code;
    code = in.u32();
  }
  const std::string_view feature = later_feature(prefix, code);
  if (!feature.empty()) in.unsupported(feature);
  const auto opcode = static_cast<Opcode>(prefix << 8 | (code & 0xff));
  if (code > 0xff || opcode_info(opcode).text.empty()) {
    in.malformed(prefix == 0 ? fmt::format("{:#04x} is not an opcode", code)
                             : fmt::format("{:#04x} {:#04x} is not an opcode", prefix, code));
  }
  return opcode;
}

BlockType read_block_type(Cursor& in) {
  const std::uint8_t first = Cursor(in).byte();
  if (first > 0x40 && first < 0x80) return {.result = in.value_type()};
  const Bits index = in.signed_number(33);
  if (first == 0x40) return {};
  if (index > UINT32_MAX) in.malformed("a block's type index is negative");
  return {.signature = static_cast<std::uint32_t>(index)};
}

CatchClause read_catch(Cursor& in) {
  const std::uint8_t kind = in.byte();
  if (kind > 3) in.malformed(fmt::format("{:#04x} is not a kind of catch", kind));
  CatchClause clause{.gives_reference = (kind & 1) != 0};
  if (kind < 2) clause.tag = in.u32();
  clause.label = in.u32();
  return clause;
}

void read_memory_index(Cursor& in) {
  if (in.byte() != 0) in.unsupported("multi-memory");
}

}  // namespace

Opcode vector_opcode(std::string_view text) {
  const OpcodeRow* row = std::ranges::find(kOpcodeRows, text, &OpcodeRow::text);
  if (row == std::end(kOpcodeRows)) throw std::logic_error(fmt::format("Wasm has no {}", text));
  return static_cast<Opcode>(row->code);
}

const OpcodeInfo& opcode_info(Opcode opcode) {
  static const std::vector<OpcodeInfo> table = make_opcode_table();
  return table[table_slot(static_cast<unsigned>(opcode))];
}

FunctionType BlockType::in(const Module& module) const {
  if (signature) return module.signatures[*signature];
  return result ? FunctionType{.results = {*result}} : FunctionType{};
}

WasmInstruction read_instruction(Cursor& code) {
  using enum Opcode;
  WasmInstruction out{.offset = code.offset()};
  out.opcode = read_opcode(code);
  // clang-format off
  switch (out.opcode) {
    case Block: case Loop: case If: case Try: out.block = read_block_type(code); break;
    case TryTable:
      out.block = read_block_type(code);
      for (auto left = code.count(); left > 0; --left) out.catches.push_back(read_catch(code));
      break;
    case BrTable:
      out.labels.resize(std::size_t{code.count()} + 1);
      for (std::uint32_t& label : out.labels) label = code.u32();
      break;
    case Catch: case Throw: case Rethrow: case Br: case BrIf: case Call: case Delegate:
    case LocalGet: case LocalSet: case LocalTee: case GlobalGet: case GlobalSet: case RefFunc:
    case TableGet: case TableSet: case TableGrow: case TableSize: case TableFill: case DataDrop:
    case ElemDrop: out.index = code.u32(); break;
    case CallIndirect: case TableInit: case TableCopy:
      out.index = code.u32();
      out.second = code.u32();
      break;
    case SelectTyped:
      if (code.u32() != 1) code.invalid("select takes one type");
      out.type = code.value_type();
      break;
    case RefNull: out.type = code.reference_type(); break;
    case MemoryInit: out.index = code.u32(); read_memory_index(code); break;
    case MemoryCopy: read_memory_index(code); [[fallthrough]];
    case MemorySize: case MemoryGrow: case MemoryFill: read_memory_index(code); break;
    case I32Const: out.bits = static_cast<std::uint32_t>(code.signed_number(32)); break;
    case I64Const: out.bits = code.signed_number(64); break;
    case F32Const: out.bits = code.little_endian(4); break;
    case F64Const: out.bits = code.little_endian(8); break;
    case V128Const: case Shuffle:
      out.bits = code.little_endian(8);
      out.high_bits = code.little_endian(8);
      break;
    default:
      if (out.info().width > 0) {
        out.second = code.u32();
        if (out.second >> 6 == 1) code.unsupported("multi-memory");
        out.index = code.u32();
      }
      if (out.info().lanes > 0) out.bits = code.byte();
  }
  // clang-format on
  out.bytes = code.since(out.offset);
  return out;
}

std::optional<FunctionType> instruction_type(const Module& module,
                                             const WasmInstruction& instruction) {
  using enum Opcode;
  constexpr ValueType i32 = ValueType::I32;
  const ValueType named = instruction.type;
  const auto global = [&] { return module.globals[instruction.index].type; };
  const auto element = [&] { return module.tables[instruction.index].type; };
  switch (instruction.opcode) {
    case Call: return module.type_of(instruction.index);
    case CallIndirect: {
      FunctionType type = module.signatures[instruction.index];
      type.parameters.push_back(i32);
      return type;
    }
    case SelectTyped: return FunctionType{{named, named, i32}, {named}};
    case GlobalGet: return FunctionType{{}, {global()}};
    case GlobalSet: return FunctionType{{global()}, {}};
    case TableGet: return FunctionType{{i32}, {element()}};
    case TableSet: return FunctionType{{i32, element()}, {}};
    case TableGrow: return FunctionType{{element(), i32}, {i32}};
    case TableSize: return FunctionType{{}, {i32}};
    case TableFill: return FunctionType{{i32, element(), i32}, {}};
    case RefNull: return FunctionType{{}, {named}};
    case RefFunc: return FunctionType{{}, {ValueType::FuncRef}};
    default:
      return instruction.info().is_plain ? std::optional(instruction.info().type) : std::nullopt;
  }
}

}  // namespace stagecraft::lift
