// Canonical bytes, which are the identity of programs and values. Decoders are strict, and refuse
// with the offset of the fault.
#pragma once

#include "core/program.h"
#include "hashing/writer.h"

namespace stagecraft {

/// Wide bytes keep the numbering of functions, blocks and locals, so pins survive a round trip.
/// They list only the types in use, so the rest of the table does not change the hash.
Bytes encode_program(const Program& program);
/// Does not verify. P1V0 locals are numbered in the order of their binders, parameters first.
Program decode_program(ByteSpan bytes);
bool looks_like_program(ByteSpan bytes);
Digest artifact_hash(const Program& program);

/// A value of a P1V0 type has its frozen encoding; any other has the wide one.
Bytes encode_value(const TypeTable& types, const Value& value);
/// Refuses with StaticValueTypeMismatch unless the bytes hold a value of `type`.
Value decode_value(ByteSpan bytes, const TypeTable& types, TypeId type);
bool looks_like_value(ByteSpan bytes);

/// A P1V0 type, spelled out in full.
void write_p1v0_type(Writer& writer, const TypeTable& types, TypeId type);

/// The interpreter-semantics hash of profile P1V`profile_tag`.
Digest semantics_hash(std::uint8_t profile_tag = 0);

/// The side table of names and locations, to store beside the canonical bytes.
Bytes encode_debug_info(const Program& program);
/// The side table without sources or locations. The bytes depend only on what each function, block
/// and local is called, so they survive a round trip.
Bytes encode_names(const Program& program);
void decode_debug_info(ByteSpan bytes, Program& program);

}  // namespace stagecraft
