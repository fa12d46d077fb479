#pragma once

#include <memory>

#include "hashing/digest.h"

struct evp_md_ctx_st;

namespace stagecraft {

/// SHA-256 of bytes that are too many to hold at once.
class Sha256Stream {
 public:
  Sha256Stream();

  void update(ByteSpan bytes);
  Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace stagecraft
