#include "corevm/bytecode.h"

#include <fmt/core.h>

#include <array>

#include "core/decoding.h"
#include "hashing/reader.h"

namespace stagecraft::corevm {
namespace {

constexpr std::string_view kProgramDomain = "NAUX:corevm0:program:v1";
constexpr std::uint32_t kMostInstructionsDecoded = 65'536;

std::vector<OpcodeInfo> make_opcode_table() {
  using enum VmType;
  constexpr Immediate kNone = Immediate::None;
  return {
      {Opcode::ConstI64, "ConstI64", Immediate::I64, {}, {I64}},
      {Opcode::ConstF64, "ConstF64", Immediate::F64, {}, {F64}},
      {Opcode::LoadArg, "LoadArg", Immediate::Argument},
      {Opcode::LoadLocal, "LoadLocal", Immediate::Local},
      {Opcode::StoreLocal, "StoreLocal", Immediate::Local},
      {Opcode::AddI64, "AddI64", kNone, {I64, I64}, {I64}, Op::Add},
      {Opcode::SubI64, "SubI64", kNone, {I64, I64}, {I64}, Op::Sub},
      {Opcode::AddF64, "AddF64", kNone, {F64, F64}, {F64}, Op::Add},
      {Opcode::SubF64, "SubF64", kNone, {F64, F64}, {F64}, Op::Sub},
      {Opcode::CmpLtI64, "CmpLtI64", kNone, {I64, I64}, {Bool}, Op::Lt},
      {Opcode::CmpGeI64, "CmpGeI64", kNone, {I64, I64}, {Bool}, Op::Ge},
      {Opcode::ArrayLenF64, "ArrayLenF64", kNone, {ArrayF64}, {I64}, Op::ArrayLen},
      {Opcode::ArrayGetF64, "ArrayGetF64", kNone, {ArrayF64, I64}, {F64}, Op::ArrayGet},
      {Opcode::Jump, "Jump", Immediate::Target},
      {Opcode::JumpIfFalse, "JumpIfFalse", Immediate::Target, {Bool}},
      {Opcode::ReturnF64, "ReturnF64", kNone, {F64}},
  };
}

void write_type_tags(Writer& writer, const std::vector<VmType>& types) {
  writer.count(types.size());
  for (const VmType type : types) writer.u8(static_cast<std::uint8_t>(type));
}

void write_instruction(Writer& writer, const VmInstruction& instruction) {
  writer.u8(static_cast<std::uint8_t>(instruction.opcode));
  switch (info(instruction.opcode).immediate) {
    case Immediate::None: break;
    case Immediate::I64: writer.u64(instruction.immediate); break;
    case Immediate::F64: writer.f64(std::bit_cast<double>(instruction.immediate)); break;
    default: writer.u32(static_cast<std::uint32_t>(instruction.immediate));
  }
}

std::vector<VmType> read_type_tags(Reader& reader) {
  std::vector<VmType> types(reader.count());
  for (VmType& type : types) {
    const std::uint8_t tag = reader.u8();
    if (tag >= kVmTypeCount) reader.fail(fmt::format("{} is not the tag of a CoreVM0 type", tag));
    type = static_cast<VmType>(tag);
  }
  return types;
}

VmInstruction read_instruction(Reader& reader) {
  const std::uint8_t tag = reader.u8();
  if (tag >= opcodes().size()) reader.fail(fmt::format("{} is not a CoreVM0 opcode", tag));
  const OpcodeInfo& opcode = opcodes()[tag];
  switch (opcode.immediate) {
    case Immediate::None: return {opcode.opcode};
    case Immediate::I64: return {opcode.opcode, reader.u64()};
    case Immediate::F64: return {opcode.opcode, canonical_bits(reader.f64())};
    default: return {opcode.opcode, reader.u32()};
  }
}

Bytecode read_bytecode(Reader& reader) {
  Bytecode bytecode{reader.version(), read_type_tags(reader), read_type_tags(reader), reader.u32()};
  const std::uint32_t count = reader.count();
  // An instruction takes sixteen times the memory of its byte, so a huge count is not followed.
  if (count > kMostInstructionsDecoded) {
    refuse("ProgramTooLarge",
           fmt::format("the program has {} instructions, and CoreVM0 allows {}", count,
                       kMaxInstructions),
           {.description = "header"});
  }
  for (std::uint32_t i = 0; i < count; ++i)
    bytecode.instructions.push_back(read_instruction(reader));
  return bytecode;
}

}  // namespace

std::span<const OpcodeInfo> opcodes() {
  static const std::vector<OpcodeInfo> table = make_opcode_table();
  return table;
}

const OpcodeInfo& info(Opcode opcode) { return opcodes()[static_cast<std::size_t>(opcode)]; }

std::string_view type_name(VmType type) {
  constexpr std::array<std::string_view, kVmTypeCount> kNames{"Bool", "I64", "F64", "ArrayF64"};
  return kNames[static_cast<std::size_t>(type)];
}

Bytes encode_bytecode(const Bytecode& bytecode) {
  Writer writer(kProgramDomain);
  writer.version(bytecode.schema);
  write_type_tags(writer, bytecode.arguments);
  write_type_tags(writer, bytecode.locals);
  writer.u32(bytecode.max_stack).count(bytecode.instructions.size());
  for (const VmInstruction& instruction : bytecode.instructions)
    write_instruction(writer, instruction);
  return writer.take();
}

Bytecode decode_bytecode(ByteSpan bytes) {
  return refusing_malformed([&] {
    Reader reader(bytes, kProgramDomain);
    Bytecode bytecode = read_bytecode(reader);
    reader.expect_end();
    return bytecode;
  });
}

bool looks_like_bytecode(ByteSpan bytes) { return has_domain(bytes, kProgramDomain); }

Digest program_hash(const Bytecode& bytecode) { return sha256(encode_bytecode(bytecode)); }

}  // namespace stagecraft::corevm
