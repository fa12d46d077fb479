// The ProgramImage: a verified program as a Core value, which the interpreter takes as static
// input.
#pragma once

#include "core/value.h"
#include "corevm/bytecode.h"

namespace stagecraft::corevm {

TypeId core_type(TypeTable& types, VmType type);

/// The type's constructor in a TypeSlot, whose first stands for no type.
constexpr std::uint32_t slot_constructor(VmType type) {
  return static_cast<std::uint32_t>(type) + 1;
}

/// All programs share these types.
struct ImageTypes {
  TypeId type_slot{};
  TypeId instruction{};
  TypeId instruction_slot{};
  TypeId argument_slots{};
  TypeId local_slots{};
  TypeId code{};
  TypeId image{};
};

/// The positions of an image's fields, after the three numbers of its version.
enum class ImageField : std::uint8_t {
  ArgumentCount = 3,
  Arguments,
  LocalCount,
  Locals,
  MaxStack,
  InstructionCount,
  Code,
};

ImageTypes intern_image_types(TypeTable& types);

/// Each of these takes a verified program.
Value make_image(TypeTable& types, const Bytecode& bytecode);
Bytes encode_image(const Bytecode& bytecode);
/// Just the instructions, with no header or padding.
Value make_compact_image(TypeTable& types, const Bytecode& bytecode);

/// The verified program whose image has exactly these canonical bytes, or a refusal.
Bytecode decode_image(ByteSpan bytes);
bool looks_like_image(ByteSpan bytes);

}  // namespace stagecraft::corevm
