#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "support/files.h"

int main(int argc, char** argv) {
  using stagecraft::testing::binary_path;
  using stagecraft::testing::source_path;

  // Tests and their children find this build's programs and the pinned engines first.
  const char* inherited = std::getenv("PATH");
  const std::string path = binary_path("bin") + ":" + source_path(".tools/bin") + ":" +
                           source_path(".tools/python/bin") + ":" +
                           (inherited != nullptr ? inherited : "");
  setenv("PATH", path.c_str(), 1);

  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
