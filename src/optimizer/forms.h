// Reading values as the simple forms that passes reason about.
#pragma once

#include <cstdint>
#include <optional>

#include "core/comparisons.h"
#include "optimizer/cfg.h"
#include "optimizer/range.h"

namespace stagecraft::optimizer {

inline std::optional<Bits> constant_of(const Function& function, ValueId value) {
  const Instruction& instruction = function.values[value];
  if (instruction.kind != Kind::Constant) return std::nullopt;
  return instruction.bits;
}

/// The constant on the right, if the instruction is `op` on integers and has one there.
inline std::optional<Bits> constant_operand(const Function& function,
                                            const Instruction& instruction, Op op) {
  if (!instruction.is_scalar(op) || !is_integer(instruction.type)) return std::nullopt;
  return constant_of(function, instruction.inputs[1]);
}

/// The same for a product, or for a shift that is one.
inline std::optional<Bits> constant_factor(const Function& function,
                                           const Instruction& instruction) {
  if (const auto count = constant_operand(function, instruction, Op::Shl))
    return Bits{1} << *count % bit_width(instruction.type);
  return constant_operand(function, instruction, Op::Mul);
}

inline bool is_long(TypeId type) { return type == kI64 || type == kU64; }

/// The bits as a number of the type's width, negative if the top one is set.
inline Number nearest_to_zero(TypeId type, Bits bits) {
  const unsigned spare = 64 - bit_width(type);
  return static_cast<std::int64_t>(bits << spare) >> spare;
}

inline bool is_integral_cast(const Function& function, const Instruction& instruction) {
  return instruction.is_scalar(Op::Cast) && is_integer(instruction.type) &&
         is_integral(function.values[instruction.inputs[0]].type);
}

inline bool is_integral_comparison(const Function& function, const Instruction& instruction) {
  return instruction.kind == Kind::Scalar && is_comparison(instruction.op) &&
         is_integral(function.values[instruction.inputs[0]].type);
}

/// The x for which `x op bound` holds. Those of Ne run on past the type's end, and so wrap.
Bounds solutions(Op op, TypeId type, Number bound);

/// The comparison of integers that is true exactly when this one is false.
Instruction inverse_of(Instruction comparison);

/// root + offset, modulo the width that they share. Their signedness may differ.
struct Shifted {
  ValueId root = kNoValue;
  Bits offset = 0;

  bool operator==(const Shifted&) const = default;
};

Shifted as_shifted(const Function& function, ValueId value);

/// A condition that is true exactly when `root` is in `allowed`.
struct RangeTest {
  ValueId root = kNoValue;
  Range allowed{};
};

std::optional<RangeTest> as_range_test(const Function& function, ValueId condition);

/// root * scale + offset, modulo 2^32. A constant has no root.
struct Scaled {
  ValueId root = kNoValue;
  std::uint32_t scale = 0;
  std::uint32_t offset = 0;
};

/// For a value of at least 32 bits.
Scaled as_scaled(const Function& function, ValueId value);

/// The bytes that a Load or Store touches.
struct Location {
  std::uint32_t alias_class = 0;
  ValueId base = kNoValue;  ///< Absent if it is constant, and then part of the offset.
  Scaled position{};
  TypeId type = kUnit;

  /// Whether only a known distance separates the two.
  bool is_comparable(const Location& other) const {
    return alias_class == other.alias_class && base == other.base &&
           position.root == other.position.root && position.scale == other.position.scale;
  }
  bool is_same(const Location& other) const {
    return position.offset == other.position.offset && type == other.type && is_comparable(other);
  }
  bool may_overlap(const Location& other) const {
    if (!is_comparable(other)) return alias_class == other.alias_class;
    return other.position.offset - position.offset < byte_width(type) ||
           position.offset - other.position.offset < byte_width(other.type);
  }
};

inline bool is_access(const Instruction& instruction) {
  return instruction.kind == Kind::Load || instruction.kind == Kind::Store;
}

Location location_of(const Function& function, const Instruction& access);

/// The Load of what `access` touches, and the Store of `value` there.
Instruction load_at(const Function& function, const Instruction& access);
Instruction store_at(const Instruction& access, ValueId value);

}  // namespace stagecraft::optimizer
