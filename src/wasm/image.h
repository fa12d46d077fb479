// A Wasm module as plain data. The binary and the text format are both written from it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/abi.h"
#include "wasm/limits.h"

namespace stagecraft::wasm {

using ValueType = abi::WasmType;

inline constexpr std::size_t kMaxParameters = kRowLimit.most;

enum class Opcode : std::uint16_t {
#define STAGECRAFT_WASM(name, code, text, immediate) name = (code),
#include "wasm/opcodes.def"
#undef STAGECRAFT_WASM
};

/// What follows an opcode, and so what the fields of its Code mean.
enum class Immediate : std::uint8_t {
  None,
  Index,      ///< A local, or the depth of a label.
  Function,   ///< `index`, imports first.
  Global,     ///< `index`.
  Tag,        ///< `index`.
  BlockType,  ///< `index` is a signature, or kNoSignature.
  Labels,     ///< `index` is into Body::label_lists, whose last depth is the default.
  Catches,    ///< `index` is into Body::catch_lists.
  Access,     ///< `index` is the logarithm of the width and `value` the offset.
  Integer,    ///< `value`, sign-extended.
  Float,      ///< `value` has the bits.
  Memory,
  TwoMemories,
  ExnSelect,
  ExnHeap,
};

constexpr Immediate immediate_of(Opcode opcode) {
  switch (opcode) {
#define STAGECRAFT_WASM(name, code, text, immediate) \
  case Opcode::name: return Immediate::immediate;
#include "wasm/opcodes.def"
#undef STAGECRAFT_WASM
  }
  return Immediate::None;
}

inline constexpr std::uint32_t kNoSignature = UINT32_MAX;

struct Code {
  Opcode opcode = Opcode::Unreachable;
  std::uint32_t index = 0;
  Bits value = 0;
};

struct Catch {
  std::optional<std::uint32_t> tag{};  ///< Without one it is `catch_all_ref`.
  std::uint32_t depth = 0;
};

struct Signature {
  std::vector<ValueType> parameters{};
  std::vector<ValueType> results{};

  auto operator<=>(const Signature&) const = default;
};

/// The code from `position` on comes from this place in the source.
struct Mark {
  std::size_t position = 0;
  OriginId origin{};
};

struct Body {
  std::vector<ValueType> locals{};  ///< Those after the parameters.
  std::vector<Code> code{};         ///< Without the closing `end`.
  std::vector<std::vector<std::uint32_t>> label_lists{};
  std::vector<std::vector<Catch>> catch_lists{};
  std::vector<Mark> marks{};  ///< By position in `code`. Only for debugging.
};

/// An import from `env`, a function or a tag.
struct Declaration {
  std::string name{};
  std::uint32_t signature = 0;
};

struct GlobalVariable {
  std::string name{};
  ValueType type = ValueType::I32;
  Bits initial = 0;
};

enum class ExportKind : std::uint8_t { Function = 0, Memory = 2, Global = 3, Tag = 4 };

struct ExportedItem {
  std::string name{};
  ExportKind kind = ExportKind::Function;
  std::uint32_t index = 0;
};

struct Image {
  std::vector<Signature> signatures{};
  std::vector<Declaration> functions{};         ///< The imports, then one for each body.
  std::vector<std::uint32_t> import_sources{};  ///< Into flow::Module::imports.
  std::vector<Body> bodies{};
  std::vector<Declaration> tags{};
  std::vector<GlobalVariable> globals{};
  std::vector<ExportedItem> exports{};
  std::optional<std::uint32_t> memory_pages{};
  std::uint32_t data_address = 0;
  Bytes data{};

  std::size_t import_count() const { return functions.size() - bodies.size(); }
};

constexpr Code constant_code(ValueType type, Bits bits) {
  switch (type) {
    case ValueType::I32: return {Opcode::I32Const, 0, normalize(kI32, bits)};
    case ValueType::I64: return {Opcode::I64Const, 0, bits};
    case ValueType::F64: return {Opcode::F64Const, 0, bits};
    case ValueType::F32: return {Opcode::F32Const, 0, bits};
    case ValueType::ExnRef:
    case ValueType::V128: break;
  }
  return {Opcode::RefNull};
}

}  // namespace stagecraft::wasm
