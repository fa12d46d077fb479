#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/integers.h"
#include "core/types.h"
#include "core/value.h"

namespace stagecraft {

enum class Op : std::uint8_t {
#define STAGECRAFT_OP(name, spelling) name,
#include "core/ops.def"
#undef STAGECRAFT_OP
};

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

inline constexpr std::int64_t kMaxArrayLength = std::int64_t{1} << 28;

std::string_view spelling(Op op);

constexpr bool is_scalar_op(Op op) { return op <= Op::Bitcast; }
constexpr bool is_comparison(Op op) { return op >= Op::Eq && op <= Op::Ge; }
constexpr bool is_cell_op(Op op) { return op >= Op::TxnBegin && op <= Op::CellCount; }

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

/// The one definition of arithmetic, for the evaluator and every folder. Unary operations ignore
/// `right`. A NaN that is computed is always kCanonicalNan.
ScalarResult apply_scalar(Op op, Mode mode, TypeId operand, TypeId result, Bits left, Bits right);

/// The meaning of the Load and Store operations, on `byte_width(type)` bytes.
Bits load_scalar(TypeId type, const std::uint8_t* bytes, bool big_endian);
void store_scalar(TypeId type, Bits bits, std::uint8_t* bytes, bool big_endian);

}  // namespace stagecraft
