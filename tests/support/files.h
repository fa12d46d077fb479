#pragma once

#include <optional>
#include <string>

namespace stagecraft::testing {

/// The absolute path of a file in the checkout, or in the build folder.
std::string source_path(const std::string& relative);
std::string binary_path(const std::string& relative);

/// Throws if the file cannot be read.
std::string read_text(const std::string& path);

/// The contents of a file in the optional `../shared` folder.
std::optional<std::string> read_shared(const std::string& relative);

}  // namespace stagecraft::testing
