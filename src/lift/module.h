// A WebAssembly module as plain data: Wasm 2.0, with exceptions in either encoding.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/diagnostic.h"
#include "core/linkage.h"

namespace stagecraft::lift {

inline constexpr std::uint32_t kPageSize = 65536;
inline constexpr std::uint32_t kMaxPages = 65536;

using ValueType = ForeignType;

std::string_view type_name(ValueType type);
constexpr bool is_reference(ValueType type) { return type <= ValueType::FuncRef; }
constexpr bool is_number(ValueType type) { return type >= ValueType::F64; }

struct FunctionType {
  std::vector<ValueType> parameters{};
  std::vector<ValueType> results{};

  bool operator==(const FunctionType&) const = default;
};

enum class ItemKind : std::uint8_t { Function, Table, Memory, Global, Tag };

struct WasmImport {
  std::string module{};
  std::string field{};
  ItemKind kind = ItemKind::Function;
  std::uint32_t index = 0;  ///< Among the items of its kind.
};

struct WasmExport {
  std::string name{};
  ItemKind kind = ItemKind::Function;
  std::uint32_t index = 0;
};

struct WasmFunction {
  std::uint32_t signature = 0;
  std::string name{};                     ///< From the name section, an export or the import.
  std::optional<std::uint32_t> import{};  ///< Its place in Module::imports.
  std::vector<ValueType> locals{};        ///< Those after the parameters.
  ByteSpan code{};                        ///< Up to and with the last `end`.
  std::uint32_t offset = 0;               ///< Of `code` in the file.
};

/// A constant expression, which in Wasm 2.0 is one instruction.
struct Initializer {
  enum class Kind : std::uint8_t { Number, Vector, Global, Function, Null };

  Kind kind = Kind::Number;
  ValueType type = ValueType::I32;
  Bits bits = 0;  ///< A number, zero-extended; an index; or the low half of a vector.
  Bits high_bits = 0;

  std::optional<Bits> number() const {
    return kind == Kind::Number ? std::optional(bits) : std::nullopt;
  }
};

struct WasmGlobal {
  ValueType type = ValueType::I32;
  bool is_mutable = false;
  std::optional<Initializer> initial{};  ///< An imported global has none.
  std::string name{};
};

struct Limits {
  std::uint32_t initial = 0;
  std::optional<std::uint32_t> maximum{};
};

struct WasmTable {
  ValueType type = ValueType::FuncRef;
  Limits limits{};
  bool is_imported = false;
};

struct WasmMemory {
  Limits limits{};  ///< In pages.
  bool is_imported = false;
};

struct WasmTag {
  std::uint32_t signature = 0;
  bool is_imported = false;
};

struct ElementSegment {
  std::optional<Initializer> offset{};  ///< Only an active segment has one.
  std::uint32_t table = 0;
  bool is_declaration = false;
  ValueType type = ValueType::FuncRef;
  std::vector<Initializer> items{};
};

struct DataSegment {
  std::optional<Initializer> offset{};  ///< Only an active segment has one.
  ByteSpan bytes{};
  std::string name{};
};

enum class SectionId : std::uint8_t {
  Custom,
  Type,
  Import,
  Function,
  Table,
  Memory,
  Global,
  Export,
  Start,
  Element,
  Code,
  Data,
  DataCount,
  Tag,
};

struct Section {
  SectionId id = SectionId::Custom;
  std::string name{};        ///< Of a custom section.
  ByteSpan contents{};       ///< After the size and the name.
  std::uint32_t offset = 0;  ///< Of `contents` in the file.
};

/// Each list is in index order, so imports come first. Spans point into `bytes`.
struct Module {
  std::shared_ptr<const Bytes> bytes{};
  std::string file{};  ///< For diagnostics only.
  std::vector<Section> sections{};

  std::vector<FunctionType> signatures{};
  std::vector<WasmImport> imports{};
  std::vector<WasmFunction> functions{};
  std::vector<WasmTable> tables{};
  std::optional<WasmMemory> memory{};
  std::vector<WasmTag> tags{};
  std::vector<WasmGlobal> globals{};
  std::vector<WasmExport> exports{};
  std::optional<std::uint32_t> start{};
  std::vector<ElementSegment> elements{};
  std::vector<DataSegment> data{};
  std::optional<std::uint32_t> stack_pointer{};  ///< The global of the shadow stack.

  const FunctionType& type_of(std::uint32_t function) const {
    return signatures[functions[function].signature];
  }
  /// Null unless the function is imported.
  const WasmImport* import_of(std::uint32_t function) const {
    const auto& import = functions[function].import;
    return import ? &imports[*import] : nullptr;
  }
  std::optional<std::uint32_t> find_export(std::string_view name, ItemKind kind) const;
  const Section* find_section(SectionId id, std::string_view name = {}) const;
  /// Its name, or else "function 12".
  std::string function_name(std::uint32_t function) const;
  /// A file offset, with the function that holds it.
  Place place(std::size_t offset) const;
};

/// Whether the memory is imported or exported.
bool host_can_reach_memory(const Module& module);

bool is_wasm(ByteSpan bytes);

/// Reads and validates. Refuses with MalformedModule, InvalidModule, UnsupportedFeature or
/// ModuleTooLarge, and the offset.
Module read_module(Bytes bytes, std::string file = {});

}  // namespace stagecraft::lift
