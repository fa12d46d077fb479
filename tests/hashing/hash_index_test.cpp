#include "hashing/hash_index.h"

#include <gtest/gtest.h>

namespace stagecraft {
namespace {

TEST(HashIndex, TellsApartHashesThatDifferOnlyInTheirHighBits) {
  const auto any = [](std::uint32_t) { return true; };
  HashIndex index;
  for (const std::uint32_t fresh : {0U, 100U}) {
    for (std::uint32_t item = 0; item < 100; ++item) {
      EXPECT_EQ(index.find_or_add(Hash{item} << 32, fresh + item, any), item);
    }
  }
}

}  // namespace
}  // namespace stagecraft
