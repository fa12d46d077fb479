#include "support/scratch.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "support/files.h"

namespace stagecraft::testing {

ScratchFolder::ScratchFolder()
    : root_(std::filesystem::temp_directory_path() / "stagecraft-test-XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot create " + root_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string ScratchFolder::write(const std::string& name, std::string_view contents) const {
  const std::filesystem::path file = path(name);
  std::filesystem::create_directories(file.parent_path());
  if (!(std::ofstream(file, std::ios::binary) << contents << std::flush)) {
    throw std::runtime_error("cannot write " + file.string());
  }
  return file;
}

void ScratchFolder::copy_from_source(const std::string& relative) const {
  const std::filesystem::path target = path(relative);
  std::filesystem::create_directories(target.parent_path());
  std::filesystem::copy(source_path(relative), target, std::filesystem::copy_options::recursive);
}

}  // namespace stagecraft::testing
