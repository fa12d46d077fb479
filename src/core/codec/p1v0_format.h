// The P1V0 byte format, which the Naux project defines.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "core/program.h"
#include "hashing/reader.h"

namespace stagecraft::p1v0 {

inline constexpr std::string_view kProgramDomain = "NAUX:core-n0:semantic:v1";
inline constexpr std::string_view kValueDomain = "NAUX:core-n0:specialization-value:r0:v1";
inline constexpr std::string_view kSchemaName = "core-n0";
inline constexpr Version kSchemaVersion{0, 1, 0};

// Types, operands and values share their first four tags.
enum ScalarTag : std::uint8_t { UnitTag, BoolTag, I64Tag, F64Tag };
enum TypeTag : std::uint8_t { TupleType = 6, SumType, ArrayType };
enum ValueTag : std::uint8_t { TupleValue = 4, SumValue, ArrayValue };
inline constexpr std::uint8_t kPrimitiveRValue = 4;
constexpr std::uint8_t rvalue_tag(Op op) {
  return op_info(op).p1v0.rvalue.value_or(kPrimitiveRValue);
}
enum TermTag : std::uint8_t { LetTerm, IfTerm, CaseTerm, TailCallTerm, ReturnTerm };
inline constexpr std::uint8_t kLocalOperand = 4;
inline constexpr std::uint8_t kErrorEffect = 2;

/// Spells types out, once each.
class TypeSpeller {
 public:
  explicit TypeSpeller(const TypeTable& types) : types_(types) {}

  ByteSpan type(TypeId id);
  /// A sum's record, which is its type without the tag.
  ByteSpan sum(TypeId id) { return type(id).subspan(1); }

 private:
  const TypeTable& types_;
  std::unordered_map<TypeId, Bytes> spelled_;
};

/// A scalar with its tag, as an operand or a value.
void write_scalar(Writer& writer, TypeId type, Bits bits);
Value read_scalar(Reader& reader, std::uint8_t tag);

Bytes encode_program(const Program& program);
Program decode_program(ByteSpan bytes);
Bytes encode_value(const TypeTable& types, const Value& value);
Value decode_value(ByteSpan bytes, const TypeTable& types, TypeId type);

}  // namespace stagecraft::p1v0
