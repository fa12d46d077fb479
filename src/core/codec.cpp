#include "core/codec.h"

#include <fmt/format.h>

#include <array>
#include <span>

#include "core/codec/common.h"
#include "core/codec/p1v0_format.h"
#include "core/codec/wide_format.h"
#include "core/decoding.h"
#include "core/printer.h"
#include "core/type_shape.h"

namespace stagecraft {

void codec::check_room(const Writer& writer, std::size_t more) {
  if (writer.bytes().size() + more <= kMaxEncodedBytes) return;
  refuse("StructuralLimit", fmt::format("the encoding would exceed {} MiB", kMaxEncodedBytes >> 20),
         {}, "look for a type or value that repeats its parts at each level");
}

void codec::refuse_value_type(const TypeTable& types, TypeId expected, std::size_t offset) {
  refuse("StaticValueTypeMismatch", "expected a value of type " + print_type(types, expected),
         place_of_byte(offset));
}

Bytes encode_program(const Program& program) {
  return program.profile == Profile::P1V0 ? p1v0::encode_program(program)
                                          : wide_format::encode_program(program);
}

Program decode_program(ByteSpan bytes) {
  return refusing_malformed([&] {
    return has_domain(bytes, wide_format::kProgramDomain) ? wide_format::decode_program(bytes)
                                                          : p1v0::decode_program(bytes);
  });
}

bool looks_like_program(ByteSpan bytes) {
  return has_domain(bytes, p1v0::kProgramDomain) || has_domain(bytes, wide_format::kProgramDomain);
}

Digest artifact_hash(const Program& program) { return sha256(encode_program(program)); }

Bytes encode_value(const TypeTable& types, const Value& value) {
  return find_p1v0_types(types)[value.type()] ? p1v0::encode_value(types, value)
                                              : wide_format::encode_value(types, value);
}

Value decode_value(ByteSpan bytes, const TypeTable& types, TypeId type) {
  return refusing_malformed([&] {
    if (!find_p1v0_types(types)[type]) return wide_format::decode_value(bytes, types, type);
    if (has_domain(bytes, wide_format::kValueDomain)) codec::refuse_value_type(types, type, 0);
    return p1v0::decode_value(bytes, types, type);
  });
}

bool looks_like_value(ByteSpan bytes) {
  return has_domain(bytes, p1v0::kValueDomain) || has_domain(bytes, wide_format::kValueDomain);
}

void write_p1v0_type(Writer& writer, const TypeTable& types, TypeId type) {
  writer.raw(p1v0::TypeSpeller(types).type(type));
}

Digest semantics_hash(std::uint8_t profile_tag) {
  static constexpr std::array<std::string_view, 12> kCapabilities{
      "verified-artifact-only-v1",
      "call-by-value-left-to-right-anf-v1",
      "strict-i64-explicit-modes-v1",
      "strict-f64-binary64-v1",
      "typed-overflow-bounds-v1",
      "deterministic-step-call-budget-v1",
      "p1v0-values-calls-case-array-v1",
      "p1v1-lexical-logical-store-shared-v1",
      "p1v2-existential-closure-environment-v1",
      "p1v3-linear-lexical-handler-v1",
      "p1v4-affine-direct-unique-v1",
      "p1v5-anchored-ownership-return-v1"};
  constexpr std::size_t kP1v0Capabilities = 7;  // Each later profile adds one.
  const std::size_t count = kP1v0Capabilities + profile_tag;
  if (count > kCapabilities.size()) {
    refuse("UnsupportedProfile", "there is no profile P1V" + std::to_string(profile_tag));
  }
  Writer writer("NAUX:core-n0:interpreter-semantics:v1");
  writer.str(p1v0::kSchemaName).version(p1v0::kSchemaVersion).version({1, 0, 0});
  writer.u8(profile_tag).count(count);
  for (const std::string_view capability : std::span(kCapabilities).first(count))
    writer.str(capability);
  return writer.digest();
}

}  // namespace stagecraft
