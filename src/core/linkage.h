// What a program that was lifted from a Wasm module needs of that module.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/value.h"

namespace stagecraft {

/// A Wasm value type, by its code.
enum class ForeignType : std::uint8_t {
  I32 = 0x7f,   ///< U32 in Core.
  I64 = 0x7e,   ///< U64.
  F32 = 0x7d,   ///< Its bits, as a U32.
  F64 = 0x7c,   ///< F64.
  V128 = 0x7b,  ///< Two U64s, the low half first.
  FuncRef = 0x70,
  ExternRef = 0x6f,
  ExnRef = 0x69,  ///< HostError.
};

/// The Core types that stand for these values. Empty if one of them has none.
std::vector<TypeId> leaves_of(const std::vector<ForeignType>& types);
/// Unit, the one leaf, or a tuple of the leaves.
TypeId result_of(TypeTable& table, const std::vector<ForeignType>& types);

/// An instruction that Core has no operation for, and passes through as it is.
struct Foreign {
  enum class Effect : std::uint8_t {
    None,     ///< It may read globals, and may be dropped.
    Matches,  ///< The same. Tests for the tag that `code` throws, and gives 1 and the payload, or
              ///< 0s.
    State,    ///< It may trap, and use globals and tables, but touches no memory.
    Stack,    ///< Sets the stack pointer, which gives nobody the frame's address.
    Fills,    ///< Writes only the third operand's number of bytes, at the first.
    Copies,   ///< The same, and reads as many at the second.
    Any,      ///< It may also throw.
    Indirect  ///< The same. A call through Linkage::table, at the last operand.
  };

  std::string name{};
  Bytes code{};
  std::vector<ForeignType> takes{};
  std::vector<ForeignType> gives{};
  Effect effect = Effect::Any;

  bool is_call() const { return effect >= Effect::Any; }
  bool operator==(const Foreign&) const = default;
};

/// Memory that nothing writes while the program may read it.
struct ConstantMemory {
  std::uint32_t address = 0;
  Bytes bytes{};
  bool is_guest = true;  ///< If not, it is the interpreter's own read-only data.
};

/// The module's own code for a function, to be called where the function is not unfolded.
struct Original {
  FunctionId function{};
  std::uint32_t foreign = 0;
};

struct Linkage {
  std::vector<Foreign> foreigns{};
  std::vector<ConstantMemory> constants{};  ///< Increasing, and they do not overlap.
  std::vector<Original> originals{};        ///< By increasing function.
  std::vector<FunctionId> table{};          ///< What never changes of table 0, with kNo for gaps.
};

enum class RegionKind : std::uint32_t {
  Frame,      ///< Of the shadow stack. Nobody can touch it without being given its address.
  Registers,  ///< The guest's. Whatever else writes them is followed by a Forget.
  Virtual,    ///< Variables that are addressed like memory, and have none behind them.
  Pointee,    ///< What a parameter may point to. Anything may write it.
};

/// The `index` of Op::Region. A region that starts again takes the pointers into it along.
constexpr std::uint32_t region_index(RegionKind kind, std::uint32_t number) {
  return 4 * number + index_of(kind);
}
constexpr RegionKind kind_of_region(std::uint32_t index) { return id_at<RegionKind>(index % 4); }

/// The `index` of Op::Context. Pin leaves the stack of contexts alone.
enum class ContextStep : std::uint32_t { Push, Update, Pop, Pin };

}  // namespace stagecraft
