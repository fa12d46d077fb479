// CoreVM0: a small typed stack machine whose programs return one F64. The format is the Naux
// project's.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/diagnostic.h"
#include "core/ops.h"
#include "hashing/writer.h"

namespace stagecraft::corevm {

inline constexpr std::size_t kMaxInstructions = 64;
inline constexpr std::size_t kMaxArguments = 8;
inline constexpr std::size_t kMaxLocals = 16;
inline constexpr std::size_t kMaxStack = 16;
inline constexpr Version kSchema{1, 0, 0};

enum class VmType : std::uint8_t { Bool, I64, F64, ArrayF64 };
inline constexpr std::size_t kVmTypeCount = 4;

enum class Opcode : std::uint8_t {
  ConstI64,
  ConstF64,
  LoadArg,
  LoadLocal,
  StoreLocal,
  AddI64,
  SubI64,
  AddF64,
  SubF64,
  CmpLtI64,
  CmpGeI64,
  ArrayLenF64,
  ArrayGetF64,
  Jump,
  JumpIfFalse,
  ReturnF64,
};

enum class Immediate : std::uint8_t { None, I64, F64, Argument, Local, Target };

struct OpcodeInfo {
  Opcode opcode{};
  std::string_view name{};
  Immediate immediate = Immediate::None;
  /// Top last. The type that a load pushes or a store pops is declared, and is not listed here.
  std::vector<VmType> pops{};
  std::vector<VmType> pushes{};
  std::optional<Op> primitive{};  ///< The Core operation that it applies, in Wrapping mode.
};

/// By opcode.
std::span<const OpcodeInfo> opcodes();
const OpcodeInfo& info(Opcode opcode);
std::string_view type_name(VmType type);

struct VmInstruction {
  Opcode opcode = Opcode::ReturnF64;
  std::uint64_t immediate = 0;  ///< An index, or the bits of a constant.

  bool operator==(const VmInstruction&) const = default;
};

struct Bytecode {
  Version schema = kSchema;
  std::vector<VmType> arguments{};
  std::vector<VmType> locals{};
  std::uint32_t max_stack = 0;
  std::vector<VmInstruction> instructions{};

  bool operator==(const Bytecode&) const = default;
};

/// The canonical bytes. Neither direction verifies; decoding is strict and names the faulty offset.
Bytes encode_bytecode(const Bytecode& bytecode);
Bytecode decode_bytecode(ByteSpan bytes);
bool looks_like_bytecode(ByteSpan bytes);
Digest program_hash(const Bytecode& bytecode);

/// Refuses with every violation. `places` may give each instruction's source line.
void verify_bytecode(const Bytecode& bytecode, std::span<const Place> places = {});

/// The greatest stack depth on the paths that verify, whatever `max_stack` says.
std::uint32_t deepest_stack(const Bytecode& bytecode);

}  // namespace stagecraft::corevm
