#include "corevm/image.h"

#include <algorithm>

#include "core/codec.h"
#include "core/decoding.h"

namespace stagecraft::corevm {
namespace {

constexpr std::uint32_t kAbsent = 0;
constexpr std::uint32_t kPresent = 1;

TypeId immediate_type(const OpcodeInfo& opcode) {
  return opcode.immediate == Immediate::F64 ? kF64 : kI64;
}

TypeId intern_type_slot(TypeTable& types) {
  Type sum{.kind = TypeKind::Sum, .name = "CoreVM0.TypeSlot.v1", .constructors = {{"Absent"}}};
  for (std::size_t tag = 0; tag < kVmTypeCount; ++tag) {
    sum.constructors.push_back({std::string(type_name(static_cast<VmType>(tag)))});
  }
  return types.intern(std::move(sum));
}

TypeId intern_instruction(TypeTable& types) {
  Type sum{.kind = TypeKind::Sum, .name = "CoreVM0.Instruction.v1"};
  for (const OpcodeInfo& opcode : opcodes()) {
    sum.constructors.push_back({std::string(opcode.name)});
    if (opcode.immediate == Immediate::None) continue;
    sum.constructors.back().fields.push_back({immediate_type(opcode)});
  }
  return types.intern(std::move(sum));
}

Value count_value(std::size_t count) { return {kI64, count}; }

Value instruction_value(const ImageTypes& types, const VmInstruction& instruction) {
  const OpcodeInfo& opcode = info(instruction.opcode);
  std::vector<Value> fields;
  if (opcode.immediate != Immediate::None)
    fields.emplace_back(immediate_type(opcode), instruction.immediate);
  return Value::aggregate(types.instruction, static_cast<std::uint32_t>(instruction.opcode),
                          std::move(fields));
}

Value type_slots_value(const ImageTypes& types, TypeId tuple, std::size_t capacity,
                       const std::vector<VmType>& declared) {
  std::vector<Value> slots;
  for (const VmType type : declared)
    slots.push_back(Value::aggregate(types.type_slot, slot_constructor(type), {}));
  slots.resize(capacity, Value::aggregate(types.type_slot, kAbsent, {}));
  return Value::aggregate(tuple, 0, std::move(slots));
}

Value code_value(const ImageTypes& types, const std::vector<VmInstruction>& instructions) {
  std::vector<Value> slots;
  for (const VmInstruction& instruction : instructions) {
    slots.push_back(Value::aggregate(types.instruction_slot, kPresent,
                                     {instruction_value(types, instruction)}));
  }
  slots.resize(kMaxInstructions, Value::aggregate(types.instruction_slot, kAbsent, {}));
  return Value::aggregate(types.code, 0, std::move(slots));
}

std::vector<VmType> declared_types(const Value& slots) {
  std::vector<VmType> declared;
  for (const Value& slot : slots.fields()) {
    if (slot.constructor() != kAbsent)
      declared.push_back(static_cast<VmType>(slot.constructor() - 1));
  }
  return declared;
}

/// Takes no notice of the version, the counts or gaps; encoding the result again checks those.
Bytecode bytecode_in(const Value& image) {
  const auto field = [&](ImageField position) {
    return image.fields()[static_cast<std::size_t>(position)];
  };
  Bytecode bytecode{.arguments = declared_types(field(ImageField::Arguments)),
                    .locals = declared_types(field(ImageField::Locals)),
                    .max_stack = static_cast<std::uint32_t>(field(ImageField::MaxStack).bits())};
  const Value code = field(ImageField::Code);
  for (const Value& slot : code.fields()) {
    if (slot.constructor() != kPresent) continue;
    const Value& instruction = slot.fields()[0];
    bytecode.instructions.push_back(
        {static_cast<Opcode>(instruction.constructor()),
         instruction.fields().empty() ? 0 : instruction.fields()[0].bits()});
  }
  return bytecode;
}

}  // namespace

TypeId core_type(TypeTable& types, VmType type) {
  switch (type) {
    case VmType::Bool: return kBool;
    case VmType::I64: return kI64;
    case VmType::F64: return kF64;
    default: return types.array(kF64);
  }
}

ImageTypes intern_image_types(TypeTable& types) {
  ImageTypes made{.type_slot = intern_type_slot(types), .instruction = intern_instruction(types)};
  made.instruction_slot =
      types.intern({.kind = TypeKind::Sum,
                    .name = "CoreVM0.InstructionSlot.v1",
                    .constructors = {{"Padding"}, {"Present", {{made.instruction}}}}});
  made.argument_slots = types.tuple(std::vector(kMaxArguments, made.type_slot));
  made.local_slots = types.tuple(std::vector(kMaxLocals, made.type_slot));
  made.code = types.tuple(std::vector(kMaxInstructions, made.instruction_slot));
  made.image = types.tuple(
      {kI64, kI64, kI64, kI64, made.argument_slots, kI64, made.local_slots, kI64, kI64, made.code});
  return made;
}

Value make_image(TypeTable& types, const Bytecode& bytecode) {
  const ImageTypes made = intern_image_types(types);
  return Value::aggregate(
      made.image, 0,
      {Value::i64(1), Value::i64(0), Value::i64(0), count_value(bytecode.arguments.size()),
       type_slots_value(made, made.argument_slots, kMaxArguments, bytecode.arguments),
       count_value(bytecode.locals.size()),
       type_slots_value(made, made.local_slots, kMaxLocals, bytecode.locals),
       count_value(bytecode.max_stack), count_value(bytecode.instructions.size()),
       code_value(made, bytecode.instructions)});
}

Bytes encode_image(const Bytecode& bytecode) {
  TypeTable types;
  const Value image = make_image(types, bytecode);
  return encode_value(types, image);
}

Value make_compact_image(TypeTable& types, const Bytecode& bytecode) {
  const ImageTypes made = intern_image_types(types);
  std::vector<Value> instructions;
  for (const VmInstruction& instruction : bytecode.instructions) {
    instructions.push_back(instruction_value(made, instruction));
  }
  const TypeId tuple = types.tuple(std::vector(instructions.size(), made.instruction));
  return Value::aggregate(tuple, 0, std::move(instructions));
}

Bytecode decode_image(ByteSpan bytes) {
  TypeTable types;
  const TypeId image_type = intern_image_types(types).image;
  Bytecode bytecode = bytecode_in(decode_value(bytes, types, image_type));
  verify_bytecode(bytecode);
  const Bytes canonical = encode_image(bytecode);
  if (!std::ranges::equal(bytes, canonical)) {
    const auto offset = std::ranges::mismatch(bytes, canonical).in1 - bytes.begin();
    refuse("InvalidProgramImage",
           "the image's version, counts or padding do not fit the program that it holds",
           place_of_byte(offset));
  }
  return bytecode;
}

bool looks_like_image(ByteSpan bytes) { return looks_like_value(bytes); }

}  // namespace stagecraft::corevm
