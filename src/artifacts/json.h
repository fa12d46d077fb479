#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "hashing/digest.h"

namespace stagecraft {

/// A JSON value being written, kept as its text. It spares the files that only produce JSON the
/// compile time of the library.
class Json {
 public:
  /// Bytes that are not UTF-8 become U+FFFD.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const Digest& digest) : Json(to_hex(digest)) {}
  template <std::integral Integer>
  Json(Integer number) {
    if constexpr (std::is_same_v<Integer, bool>) {
      text_ = number ? "true" : "false";
    } else {
      text_ = std::to_string(number);
    }
  }

  static Json object() { return verbatim("{}"); }
  static Json array() { return verbatim("[]"); }
  /// `text` must be JSON already.
  static Json verbatim(std::string text);

  /// Appends a member to an object.
  Json& set(std::string_view key, const Json& value);
  /// Appends an element to an array.
  Json& push(const Json& element);

  const std::string& text() const { return text_; }

 private:
  Json() = default;
  Json& append(std::string_view item);

  std::string text_;
};

/// With U+FFFD for bytes that are not UTF-8, as JSON and Cap'n Proto's Text require.
std::string to_utf8(std::string_view text);

}  // namespace stagecraft
