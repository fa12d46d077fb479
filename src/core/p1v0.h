// The fixed facts of the frozen profile, which the Naux project defines.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/ops.h"

namespace stagecraft::p1v0 {

inline constexpr std::uint32_t kMaxTermDepth = 256;
inline constexpr std::uint32_t kMaxCallDepth = 256;
inline constexpr std::uint64_t kMaxTerms = 1'000'000;

struct Primitive {
  Op op{};
  TypeId operand{};  ///< The type of each operand, or of an array's elements.

  constexpr bool has_mode() const { return operand == kI64 && !is_comparison(op); }
};

/// In the order of their tags.
inline constexpr auto kPrimitives = [] {
  std::array<Primitive, 9> primitives{};
  for (const OpInfo& row : kOps) {
    if (row.p1v0.on_i64) primitives.at(*row.p1v0.on_i64) = {row.op, kI64};
    if (row.p1v0.on_f64) primitives.at(*row.p1v0.on_f64) = {row.op, kF64};
  }
  return primitives;
}();

/// The tag of the primitive that does `op` on a first operand of this type, if there is one.
constexpr std::optional<std::uint8_t> primitive_tag(Op op, TypeId operand) {
  if (operand == kF64 || !is_scalar_op(op)) return op_info(op).p1v0.on_f64;
  return operand == kI64 ? op_info(op).p1v0.on_i64 : std::nullopt;
}

/// Whether it is an rvalue but not a primitive.
constexpr bool is_structural(Op op) { return op_info(op).p1v0.rvalue.has_value(); }

}  // namespace stagecraft::p1v0
