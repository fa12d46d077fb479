// The byte format of the wide profile, laid out in docs/core.md. Its tags start above those of
// P1V0. A tag is in ops.def, or is a position in a list here, which only ever grows at its end.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/program.h"
#include "hashing/reader.h"

namespace stagecraft::wide_format {

inline constexpr std::string_view kProgramDomain = "STAGECRAFT:core-wide:semantic:v1";
inline constexpr std::string_view kValueDomain = "STAGECRAFT:core-wide:value:v1";
inline constexpr std::string_view kSchemaName = "core-wide";
inline constexpr Version kSchemaVersion{1, 0, 0};

/// Consecutive tags for the members of an enumeration, whatever the order of its declaration.
template <class Member, std::size_t Count>
class TagList {
 public:
  constexpr TagList(std::uint8_t first, const std::array<Member, Count>& members)
      : first_(first), members_(members) {
    for (std::size_t index = 0; index < Count; ++index) {
      tags_[index_of(members[index])] = static_cast<std::uint8_t>(first + index);
    }
  }

  constexpr std::uint8_t tag_of(Member member) const { return tags_[index_of(member)]; }
  constexpr bool has(std::uint32_t tag) const { return tag >= first_ && tag - first_ < Count; }
  constexpr Member member(std::uint32_t tag) const { return members_[tag - first_]; }

 private:
  std::uint8_t first_;
  std::array<Member, Count> members_;
  std::array<std::uint8_t, Count> tags_{};
};

inline constexpr TagList kLeafTags(0x10,
                                   std::array{kUnit, kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32,
                                              kU64, kF64, kCell, kMark, kHostError, kF32});
/// A type is named by a leaf's tag, or by this plus its place in the table.
inline constexpr std::uint32_t kFirstTableType = 0x30;

enum Tag : std::uint8_t {
  TupleEntry = 0x20,
  SumEntry,
  ReadArrayEntry,
  UniqueArrayEntry,
  RecursiveEntry,
  LocalOperand = 0x28,  // A literal starts with the tag of its type.
  ConstantOperand,
};

inline constexpr TagList kExitTags(0x30, std::array{Exit::Return, Exit::TailCall, Exit::If,
                                                    Exit::Case, Exit::Jump, Exit::Switch, Exit::Try,
                                                    Exit::Raise, Exit::Unreachable});

inline constexpr auto kOpOfTag = [] {
  std::array<std::optional<Op>, 256> ops{};
  for (const OpInfo& row : kOps) ops[row.wide_tag] = std::optional(row.op);
  return ops;
}();
static_assert(
    std::ranges::all_of(kOps, [](const OpInfo& row) { return kOpOfTag[row.wide_tag] == row.op; }),
    "two operations share a tag");

/// The byte after an operation's tag is its mode, plus these on a call.
inline constexpr unsigned kStaticFlag = 4, kKeptFlag = 8;

constexpr bool has_index(Op op) { return has_trait(op, OpTrait::Indexed); }
constexpr bool has_index(Exit exit) { return exit == Exit::TailCall || exit == Exit::Raise; }

/// Numbers types in the order of their first use, so the bytes owe nothing to the table's order.
class TypeWriter {
 public:
  explicit TypeWriter(const TypeTable& types) : types_(types), numbers_(types.size(), 0) {}

  void write_reference(Writer& writer, TypeId type);
  /// All the types referred to so far.
  void write_table(Writer& writer);

 private:
  bool has_number(TypeId type) const { return is_leaf(type) || numbers_[type] != 0; }
  void add_to_table(TypeId root);
  void write_entry(Writer& writer, TypeId id);
  void write_fields(Writer& writer, const std::vector<Field>& fields);
  void write_constructors(Writer& writer, const Type& sum);

  const TypeTable& types_;
  IdVector<TypeId, std::uint32_t> numbers_;
  std::vector<TypeId> table_;
};

class TypeReader {
 public:
  /// Reads the table into `types`.
  TypeReader(Reader& reader, TypeTable& types);

  TypeId read_reference();

 private:
  TypeId read_entry();
  std::vector<Field> read_fields();
  std::vector<Constructor> read_constructors();

  Reader& in_;
  TypeTable& types_;
  std::vector<TypeId> table_;
};

void write_leaf(Writer& writer, TypeId type, Bits bits);
Bits read_leaf(Reader& reader, TypeId type);

/// Writes a value without its type. `parts` counts towards the limit for one encoding.
void write_value(Writer& writer, const TypeTable& types, const Value& value, std::uint64_t& parts);
Value read_value(Reader& reader, const TypeTable& types, TypeId type);

Bytes encode_program(const Program& program);
Program decode_program(ByteSpan bytes);
Bytes encode_value(const TypeTable& types, const Value& value);
Value decode_value(ByteSpan bytes, const TypeTable& types, TypeId type);

}  // namespace stagecraft::wide_format
