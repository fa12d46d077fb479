// Sealed Cap'n Proto files: equal content gives equal bytes, and no other bytes are read.
#pragma once

#include <capnp/any.h>

#include <functional>
#include <string>

#include "artifacts/file_kind.h"

namespace stagecraft {

/// `fill` builds the content, starting with `content.initAs<Root>()`.
Bytes write_container(const FileKind& kind,
                      const std::function<void(capnp::AnyPointer::Builder content)>& fill);

/// Checks magic, seal, version and canonical form, then lets `read` take the content. It may visit
/// each field twice; a list that claims more than the file holds is refused. Refuses with
/// WrongFileKind, UnsupportedFormatVersion or CorruptFile. `file` starts at a multiple of 8, as
/// Bytes and stored data do.
void read_container(const FileKind& kind, ByteSpan file,
                    const std::function<void(capnp::AnyPointer::Reader content)>& read);

unsigned count_of(const auto& list) { return static_cast<unsigned>(list.size()); }
inline capnp::Data::Reader as_data(ByteSpan bytes) { return {bytes.data(), bytes.size()}; }
inline Bytes to_bytes(capnp::Data::Reader data) { return {data.begin(), data.end()}; }
inline std::string to_string(capnp::Text::Reader text) { return {text.begin(), text.end()}; }
/// Refuses with CorruptFile unless there are 32 bytes.
Digest to_digest(capnp::Data::Reader data);

}  // namespace stagecraft
