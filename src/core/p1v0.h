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
  Op op;
  TypeId operand;  ///< The type of each operand, or kUnit for the operations on arrays.

  constexpr bool has_mode() const { return operand == kI64 && !is_comparison(op); }
};

/// In the order of their tags.
inline constexpr std::array<Primitive, 9> kPrimitives{{{Op::Add, kI64},
                                                       {Op::Sub, kI64},
                                                       {Op::Mul, kI64},
                                                       {Op::Add, kF64},
                                                       {Op::Sub, kF64},
                                                       {Op::Lt, kI64},
                                                       {Op::Ge, kI64},
                                                       {Op::ArrayLen, kUnit},
                                                       {Op::ArrayGet, kUnit}}};

/// The tag of the primitive that does `op` on a first operand of this type, if there is one.
constexpr std::optional<std::uint8_t> primitive_tag(Op op, TypeId operand) {
  for (std::size_t tag = 0; tag < kPrimitives.size(); ++tag) {
    const Primitive& primitive = kPrimitives[tag];
    if (primitive.op == op && (!is_scalar_op(op) || primitive.operand == operand)) {
      return static_cast<std::uint8_t>(tag);
    }
  }
  return std::nullopt;
}

/// Use, Tuple, Project, Construct and Call, which are rvalues but not primitives.
constexpr bool is_structural(Op op) { return op >= Op::Use && op <= Op::Call; }

}  // namespace stagecraft::p1v0
