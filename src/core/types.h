#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/ids.h"

namespace stagecraft {

enum class TypeKind : std::uint8_t {
  Unit,
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F64,
  F32,
  Cell,       ///< A transactional variable: its generation in the high 32 bits, its index below.
  Mark,       ///< A height of the array arena.
  HostError,  ///< Whatever a host function threw. It can only be raised again.
  Tuple,
  Sum,
  Array,
};

// Every table starts with the leaf types, in the order of TypeKind.
inline constexpr TypeId kUnit{0}, kBool{1}, kI8{2}, kI16{3}, kI32{4}, kI64{5}, kU8{6}, kU16{7},
    kU32{8}, kU64{9}, kF64{10}, kF32{11}, kCell{12}, kMark{13}, kHostError{14};

inline constexpr std::array<std::string_view, index_of(kHostError) + 1> kLeafTypeNames{
    "()",  "bool", "i8",  "i16", "i32",  "i64",  "u8",       "u16",
    "u32", "u64",  "f64", "f32", "Cell", "Mark", "HostError"};

constexpr bool is_leaf(TypeId type) { return type <= kHostError; }
constexpr bool is_scalar(TypeId type) { return type <= kF32; }
/// Whether an array holds such elements as bytes.
constexpr bool is_packable(TypeId element) { return is_scalar(element) && element != kUnit; }
constexpr bool is_integer(TypeId type) { return type >= kI8 && type <= kU64; }
constexpr bool is_float(TypeId type) { return type == kF64 || type == kF32; }
constexpr bool is_signed(TypeId type) { return type >= kI8 && type <= kI64; }

/// The bytes that a scalar or a Cell takes in an array.
constexpr unsigned byte_width(TypeId type) {
  if (is_integer(type)) return 1U << ((index_of(type) - index_of(kI8)) % 4);
  return type <= kBool ? index_of(type) : type == kF32 ? 4 : 8;
}

enum class Mutability : std::uint8_t { Read, Unique };

struct Field {
  TypeId type{};
  std::string name{};   ///< Empty for a positional field, and always in P1V0.
  bool pinned = false;  ///< Keys versions wherever the enclosing value goes. Never in P1V0.

  bool operator==(const Field&) const = default;
};

struct Constructor {
  std::string name{};
  std::vector<Field> fields{};

  bool operator==(const Constructor&) const = default;
};

struct Type {
  TypeKind kind = TypeKind::Unit;
  std::string name{};                       ///< Of a sum, or of a tuple declared as a struct.
  std::vector<Field> fields{};              ///< Tuple.
  std::vector<Constructor> constructors{};  ///< Sum.
  TypeId element{};                         ///< Array.
  Mutability mutability = Mutability::Read;
  std::uint32_t region = 0;

  bool operator==(const Type&) const = default;
};

/// Interned types: within one table, equal types have equal ids. References stay valid as it grows.
class TypeTable {
 public:
  TypeTable();

  const Type& operator[](TypeId id) const { return types_[index_of(id)]; }
  std::size_t size() const { return types_.size(); }

  TypeId intern(Type type);
  TypeId tuple(const std::vector<TypeId>& fields);
  TypeId array(TypeId element, Mutability mutability = Mutability::Read);

  /// A recursive sum is declared first, so that its constructors can name it. It equals only
  /// itself.
  TypeId declare_recursive(std::string name);
  void define_recursive(TypeId sum, std::vector<Constructor> constructors);
  bool is_recursive(TypeId id) const { return (traits_[index_of(id)] & kRecursive) != 0; }

  /// Whether the type is or holds a recursive sum. Such a value exists only at specialization time
  /// and in the evaluator.
  bool holds_tree(TypeId id) const { return (traits_[index_of(id)] & kHoldsTree) != 0; }
  /// Whether the type is or holds an array, not counting those inside a recursive sum.
  bool holds_array(TypeId id) const { return (traits_[index_of(id)] & kHoldsArray) != 0; }

  /// Whether it is an array whose elements hold arrays and no tree, and so can at run time.
  bool is_nested(TypeId id) const {
    const Type& type = (*this)[id];
    return type.kind == TypeKind::Array && holds_array(type.element) && !holds_tree(id);
  }

  /// A tuple's fields, or those of one constructor of a sum.
  const std::vector<Field>& fields(TypeId id, std::uint32_t constructor = 0) const {
    const Type& type = (*this)[id];
    return type.kind == TypeKind::Sum ? type.constructors[constructor].fields : type.fields;
  }

 private:
  static constexpr std::uint8_t kRecursive = 1, kHoldsTree = 2, kHoldsArray = 4;

  std::deque<Type> types_;
  std::vector<std::uint8_t> traits_;
  std::unordered_map<std::string, TypeId> by_key_;
};

}  // namespace stagecraft
