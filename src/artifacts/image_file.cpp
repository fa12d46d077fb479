#include "artifacts/image_file.h"

#include "artifacts/container.h"
#include "artifacts/image.capnp.h"
#include "corevm/image.h"

namespace stagecraft {

Digest image_hash(const corevm::Bytecode& bytecode) {
  return sha256(corevm::encode_image(bytecode));
}

Bytes encode_image_file(const corevm::Bytecode& bytecode) {
  return write_container(kImageFile, [&](capnp::AnyPointer::Builder content) {
    auto image = content.initAs<schema::Image>();
    image.setProgram(as_data(corevm::encode_bytecode(bytecode)));
    image.setProgramHash(as_data(corevm::program_hash(bytecode)));
    image.setImageHash(as_data(image_hash(bytecode)));
  });
}

corevm::Bytecode decode_image_file(ByteSpan file) {
  corevm::Bytecode bytecode;
  read_container(kImageFile, file, [&](capnp::AnyPointer::Reader content) {
    const auto image = content.getAs<schema::Image>();
    bytecode = corevm::decode_bytecode(to_bytes(image.getProgram()));
    corevm::verify_bytecode(bytecode);
    if (to_digest(image.getProgramHash()) != corevm::program_hash(bytecode) ||
        to_digest(image.getImageHash()) != image_hash(bytecode)) {
      refuse("CorruptFile", "the hashes in this image are not those of its program");
    }
  });
  return bytecode;
}

}  // namespace stagecraft
