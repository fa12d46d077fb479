#include "support/files.h"

#include <fstream>
#include <sstream>
#include <stdexcept>

namespace stagecraft::testing {

std::string source_path(const std::string& relative) {
  return STAGECRAFT_SOURCE_DIR "/" + relative;
}

std::string binary_path(const std::string& relative) {
  return STAGECRAFT_BINARY_DIR "/" + relative;
}

std::string read_text(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

std::optional<std::string> read_shared(const std::string& relative) {
  const std::string path = source_path("../shared/" + relative);
  if (!std::ifstream(path)) return std::nullopt;
  return read_text(path);
}

}  // namespace stagecraft::testing
