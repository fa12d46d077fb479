#pragma once

#include <cstdint>
#include <string_view>

#include "hashing/digest.h"

namespace stagecraft {

/// One of the stored formats. All of them share the root in container.capnp.
struct FileKind {
  std::string_view name;   ///< For messages, such as "bundle".
  std::string_view magic;  ///< Eight letters.
  std::uint32_t version;   ///< The one written, and the newest that can be read.
};

/// Whether the leading bytes claim this kind. The rest may still be damaged.
bool has_magic(ByteSpan bytes, const FileKind& kind);

}  // namespace stagecraft
