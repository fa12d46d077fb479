#pragma once

#include <string>
#include <utility>
#include <vector>

#include "artifacts/files.h"
#include "driver/input.h"
#include "native/emit_c.h"

namespace stagecraft {

/// The files of one command, which are written together or not at all.
class Outputs {
 public:
  /// `sources` are the files that the command read. No output may replace one.
  explicit Outputs(std::vector<std::string> sources) : sources_(std::move(sources)) {}

  /// Each of these does nothing for an empty path.
  void add(const std::string& path, Bytes contents);
  /// For NAME.py a Python module. Otherwise the ES module, and its TypeScript declarations beside
  /// it.
  void add_loader(const std::string& path, const Program& program);
  /// NAME.c, and NAME.h beside it.
  void add_c(const std::string& path, const CFiles& files);
  /// A Makefile rule by which the first output depends on the sources.
  void add_depfile(const std::string& path);

  bool uses_standard_output() const;
  void write() const;

 private:
  std::vector<std::string> sources_;
  std::vector<std::pair<std::string, Bytes>> files_;
};

/// NAME.h for NAME.c.
std::string header_beside(const std::string& path);
/// NAME for NAME.c, with `_` for what no identifier can hold.
std::string default_prefix(const std::string& path);

/// The input at `path`, its imports, and the files of the static values.
std::vector<std::string> files_read(const std::string& path, const Input& input,
                                    const Settings& settings);

}  // namespace stagecraft
