// Decodes one instruction at a time.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "lift/cursor.h"
#include "lift/module.h"

namespace stagecraft::lift {

/// The binary's code, after any prefix byte. Most plain instructions have no name here.
// clang-format off
enum class Opcode : std::uint16_t {
  Unreachable = 0x00, Nop, Block, Loop, If, Else, Try, Catch, Throw, Rethrow, ThrowRef, End,
  Br, BrIf, BrTable, Return, Call, CallIndirect,
  Delegate = 0x18, CatchAll, Drop, Select, SelectTyped,
  TryTable = 0x1f, LocalGet, LocalSet, LocalTee, GlobalGet, GlobalSet, TableGet, TableSet,
  I32Load = 0x28, I64Load, I32Store = 0x36, I64Store,
  MemorySize = 0x3f, MemoryGrow, I32Const, I64Const, F32Const, F64Const,
  I32Add = 0x6a, I32Sub,
  RefNull = 0xd0, RefIsNull, RefFunc,
  MemoryInit = 0xfc08, DataDrop, MemoryCopy, MemoryFill, TableInit, ElemDrop, TableCopy,
  TableGrow, TableSize, TableFill,
  V128Const = 0xfd0c, Shuffle,
};
// clang-format on

struct OpcodeInfo {
  std::string_view text{};  ///< Such as "i32.load8_u". Empty if there is no such instruction.
  /// It goes on to the next instruction or traps, and its opcode alone gives its `type`.
  bool is_plain = false;
  FunctionType type{};
  std::uint8_t width = 0;  ///< The bytes that a load or store touches.
  std::uint8_t lanes = 0;  ///< If it has a lane immediate, how many there are to choose from.
};

const OpcodeInfo& opcode_info(Opcode opcode);
/// The SIMD instruction with this text, which must exist.
Opcode vector_opcode(std::string_view text);

struct BlockType {
  std::optional<ValueType> result{};
  std::optional<std::uint32_t> signature{};

  FunctionType in(const Module& module) const;
};

struct CatchClause {
  std::optional<std::uint32_t> tag{};  ///< Without one it catches all.
  bool gives_reference = false;
  std::uint32_t label = 0;  ///< Counted from outside the try_table.
};

struct WasmInstruction {
  Opcode opcode = Opcode::Nop;
  std::uint32_t offset = 0;  ///< In the file.
  ByteSpan bytes{};          ///< All of it.
  /// The first immediate: a label, function, signature, tag, local, global, table or segment, or
  /// the offset of a load or store.
  std::uint32_t index = 0;
  /// The table of call_indirect and table.init, the source of table.copy, or log2 of an alignment.
  std::uint32_t second = 0;
  Bits bits = 0;       ///< A constant, zero-extended; the low half of 16 bytes; or a lane.
  Bits high_bits = 0;  ///< The high half of 16 bytes.
  ValueType type = ValueType::I32;  ///< Of ref.null and a typed select.
  BlockType block{};
  std::vector<std::uint32_t> labels{};  ///< Of br_table. The default is last.
  std::vector<CatchClause> catches{};

  const OpcodeInfo& info() const { return opcode_info(opcode); }
};

/// The code of a Module has been validated, so decoding it cannot fail.
WasmInstruction read_instruction(Cursor& code);
inline Cursor code_of(const WasmFunction& function) {
  return Cursor(function.code, function.offset);
}

/// What an instruction takes and gives, if it and the module tell: plain ones, calls, and those on
/// globals and tables, ref.null, ref.func and a typed select.
std::optional<FunctionType> instruction_type(const Module& module,
                                             const WasmInstruction& instruction);

}  // namespace stagecraft::lift
