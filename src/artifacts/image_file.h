// image.bin: an assembled CoreVM0 program.
#pragma once

#include "artifacts/file_kind.h"
#include "corevm/bytecode.h"

namespace stagecraft {

inline constexpr FileKind kImageFile{"CoreVM0 image", "SCIMAGE!", 1};

Digest image_hash(const corevm::Bytecode& bytecode);

Bytes encode_image_file(const corevm::Bytecode& bytecode);
/// Gives a verified program that has the stored hashes, or refuses.
corevm::Bytecode decode_image_file(ByteSpan file);

}  // namespace stagecraft
