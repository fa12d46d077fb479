#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/integers.h"
#include "core/ops.def"
#include "core/types.h"
#include "core/value.h"

/// `case STAGECRAFT_ANY(CELL):` labels every operation of a class of ops.def. A switch over Op has
/// no default, so that an operation which it does not handle fails to compile.
#define STAGECRAFT_ANY(kind) STAGECRAFT_##kind##_OPS(STAGECRAFT_FIRST_LABEL, STAGECRAFT_NEXT_LABEL)
// clang-format off
#define STAGECRAFT_FIRST_LABEL(name, ...) ::stagecraft::Op::name
#define STAGECRAFT_NEXT_LABEL(name, ...) : case ::stagecraft::Op::name
// clang-format on

namespace stagecraft {

#define STAGECRAFT_NAME(name, ...) name,
enum class Op : std::uint8_t { STAGECRAFT_ALL_OPS(STAGECRAFT_NAME) };
enum class Feature : std::uint8_t { STAGECRAFT_FEATURES(STAGECRAFT_NAME) };
#undef STAGECRAFT_NAME

/// Operations that take no mode carry Wrapping.
enum class Mode : std::uint8_t { Checked, Wrapping, Saturating };

/// A constructor of a program's error sum. The built-in ones come first and have no payload, except
/// that Host carries a HostError. A user's errors follow from FirstUser.
enum class ErrorTag : std::uint32_t {
  Overflow,
  Bounds,
  DivisionByZero,
  StackExhausted,
  StaleCell,
  Host,
  FirstUser,
};

static_assert(index_of(ErrorTag::FirstUser) == 6,
              "hashes and the ABI hold these numbers: declare a new error after the user's");

inline constexpr std::int64_t kMaxArrayLength = std::int64_t{1} << 28;

/// The type of an operand or a result. Outside the class ARRAY, the sorts from Any on stand for the
/// type of the first operand, which must be one that they take in.
enum class Sort : std::uint8_t {
  Absent,
  Own,  ///< By a rule of the operation's own, in the verifier.
  E,    ///< An array's element.
  Unit,
  Bool,
  I64,
  Cell,
  Mark,
  Any,
  T,  ///< A scalar.
  N,  ///< An integer or a float.
  F,  ///< A float.
  Z,  ///< An integer.
  B,  ///< An integer or Bool.
  NOrBool,
  Castable,  ///< A float, or an unsigned integer as wide as one.
};

enum class OpTrait : std::uint32_t {
  Pure = 0,
  Overflow = 1 << 0,        ///< Takes a mode on integers, and in Checked may raise Overflow.
  SignedOverflow = 1 << 1,  ///< The same, but only signed integers overflow.
  Divides = 1 << 2,         ///< May raise DivisionByZero on integers.
  Bounds = 1 << 3,          ///< May raise Bounds.
  Stale = 1 << 4,           ///< May raise StaleCell.
  Host = 1 << 5,            ///< Does and raises whatever the host does.
  Calls = 1 << 6,           ///< Does and raises whatever the callee does.
  Cells = 1 << 7,           ///< Reads or writes the cell heap.
  Reads = 1 << 8,           ///< An array's elements.
  Writes = 1 << 9,          ///< The elements of its first operand.
  Allocates = 1 << 10,
  Frees = 1 << 11,
  Indexed = 1 << 12,  ///< Uses Instruction::index.
  Traps = 1 << 13,    ///< Takes a mode, and in Checked may end the run past every handler.
  Stores = 1 << 14,   ///< Writes linear memory.
};

constexpr OpTrait operator|(OpTrait left, OpTrait right) {
  return static_cast<OpTrait>(index_of(left) | index_of(right));
}

/// In P1V0 an operation is an rvalue of its own, or a primitive on I64 or on F64 and its arrays.
struct P1v0Tags {
  std::optional<std::uint8_t> rvalue{}, on_i64{}, on_f64{};
};

/// A row of ops.def.
struct OpInfo {
  Op op{};
  std::string_view spelling{};
  std::array<Sort, 3> operands{};
  Sort result{};
  OpTrait traits{};
  std::uint8_t wide_tag = 0;
  P1v0Tags p1v0{};
  Feature feature{};
};

namespace op_table {

using enum Sort;
using enum OpTrait;
using Tag = std::optional<std::uint8_t>;
inline constexpr Tag no{};
inline constexpr P1v0Tags none{};
constexpr P1v0Tags rvalue(Tag tag) { return {.rvalue = tag}; }
constexpr P1v0Tags on(Tag i64, Tag f64) { return {.on_i64 = i64, .on_f64 = f64}; }
constexpr std::array<Sort, 3> sorts(Sort a = Absent, Sort b = Absent, Sort c = Absent) {
  return {a, b, c};
}

#define STAGECRAFT_ROW(name, spelling, operands, result, traits, wide, p1v0, feature) \
  OpInfo{Op::name, spelling, sorts operands, result, traits, wide, p1v0, Feature::feature},
inline constexpr std::array kOps{STAGECRAFT_ALL_OPS(STAGECRAFT_ROW)};
#undef STAGECRAFT_ROW

}  // namespace op_table

using op_table::kOps;

constexpr const OpInfo& op_info(Op op) { return kOps[index_of(op)]; }
constexpr std::string_view spelling(Op op) { return op_info(op).spelling; }
/// Whether it has any of them.
constexpr bool has_trait(Op op, OpTrait traits) {
  return (index_of(op_info(op).traits) & index_of(traits)) != 0;
}

constexpr bool is_scalar_op(Op op) {
  switch (op) {
    case STAGECRAFT_ANY(SCALAR): return true;
    case STAGECRAFT_ANY(NON_SCALAR): break;
  }
  return false;
}
constexpr bool is_comparison(Op op) { return is_scalar_op(op) && op_info(op).result == Sort::Bool; }
constexpr bool is_cell_op(Op op) { return has_trait(op, OpTrait::Cells); }

/// Ends a switch that serves only some classes, whose caller has passed one of another.
[[noreturn]] void misrouted(Op op);

/// Truncates to the width of an integer type and extends as Bits requires. Other types pass
/// through.
constexpr Bits normalize(TypeId type, Bits bits) {
  if (!is_integer(type)) return bits;
  const unsigned spare = 64 - 8 * byte_width(type);
  return is_signed(type) ? static_cast<Bits>(static_cast<std::int64_t>(bits << spare) >> spare)
                         : (bits << spare) >> spare;
}

struct ScalarResult {
  Bits bits = 0;
  std::optional<ErrorTag> error{};
};

/// Which NaN an engine computes is its own choice, so a folder that must keep bits leaves it alone.
constexpr bool is_nan(TypeId type, Bits bits) {
  if (type == kF32) return (bits & 0x7fffffff) > 0x7f800000;
  return type == kF64 && (bits << 1) > (Bits{0x7ff} << 53);
}

/// The one definition of arithmetic, for the evaluator and every folder. Unary operations ignore
/// `right`. A NaN that is computed is always that of `float_bits`.
ScalarResult apply_scalar(Op op, Mode mode, TypeId operand, TypeId result, Bits left, Bits right);

/// The meaning of the Load and Store operations, on `byte_width(type)` bytes.
Bits load_scalar(TypeId type, const std::uint8_t* bytes, bool big_endian);
void store_scalar(TypeId type, Bits bits, std::uint8_t* bytes, bool big_endian);

}  // namespace stagecraft
