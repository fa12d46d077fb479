#pragma once

#include <string>
#include <string_view>

namespace stagecraft::testing {

/// A new temporary folder, removed with all its contents on destruction.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::string path(const std::string& name = "") const { return root_ + "/" + name; }

  /// Makes the folders on the way, and gives the file's path.
  std::string write(const std::string& name, std::string_view contents) const;
  /// Copies a file or folder of the checkout to the same relative path.
  void copy_from_source(const std::string& relative) const;

 private:
  std::string root_;
};

}  // namespace stagecraft::testing
