#include "artifacts/files.h"

#include <gtest/gtest.h>

#include <cerrno>
#include <filesystem>

#include "support/files.h"
#include "support/scratch.h"

namespace {
bool disk_fails = false;
}

// Takes the place of the C library's in this program.
extern "C" int fsync(int) {
  errno = EIO;
  return disk_fails ? -1 : 0;
}

namespace stagecraft::testing {
namespace {

namespace fs = std::filesystem;

TEST(Files, NothingIsReplacedUnlessItReachesTheDisk) {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "old");
  disk_fails = true;
  EXPECT_THROW(write_files({{path, as_bytes("new")}}), Refusal);
  disk_fails = false;
  EXPECT_EQ(read_text(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, AReplacementKeepsTheMode) {
  const ScratchFolder folder;
  const std::string path = folder.write("file", "old");
  for (const fs::perms mode : {fs::perms::owner_all, fs::perms::all}) {
    fs::permissions(path, mode);
    write_files({{path, as_bytes("new")}});
    EXPECT_EQ(fs::status(path).permissions(), mode);
  }
}

TEST(Files, ListingFollowsLinksToEachFolderOnce) {
  const ScratchFolder folder;
  folder.write("top/a", "");
  folder.write("top/.hidden/b", "");
  folder.write("elsewhere/c", "");
  fs::create_directory_symlink("../elsewhere", folder.path("top/link"));
  fs::create_directory_symlink("../elsewhere", folder.path("top/twin"));
  fs::create_directory_symlink("../top", folder.path("elsewhere/back"));
  fs::create_symlink("absent", folder.path("top/broken"));
  EXPECT_EQ(
      list_files(folder.path("top")),
      (std::vector{folder.path("top/a"), folder.path("top/broken"), folder.path("top/link/c")}));
}

}  // namespace
}  // namespace stagecraft::testing
