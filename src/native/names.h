// Users' names and text, spelled so that they mean nothing more to a C or C++ compiler.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace stagecraft::native {

/// Starts with a letter, and has `_` for whatever no identifier can hold.
std::string as_identifier(std::string_view name);
std::string c_string(std::string_view text);

/// One name space. A name that is taken, or that a standard header may define, gets `_` after it.
class Scope {
 public:
  /// The header's own macros, which have the `prefix`, are taken from the start.
  explicit Scope(const std::string& prefix);

  std::string add(std::string_view wanted);

 private:
  std::set<std::string> taken_;
};

}  // namespace stagecraft::native
