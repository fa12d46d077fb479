#pragma once

#include <memory>

#include "hashing/digest.h"

struct SHA256state_st;

namespace stagecraft {

/// SHA-256 of bytes that are too many to hold at once.
class Sha256Stream {
 public:
  Sha256Stream();

  void update(ByteSpan bytes);
  Digest finish();

 private:
  std::shared_ptr<SHA256state_st> context_;
};

}  // namespace stagecraft
