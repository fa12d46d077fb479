#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/diagnostic.h"

namespace stagecraft {

inline constexpr std::size_t kMaxJsonDepth = 100'000;
inline constexpr std::size_t kMaxJsonValues = std::size_t{1} << 24;

/// Parsed JSON that remembers where each value stands. Numbers stay text, to be read by the type
/// that they are meant for, and so any bare word is a value: `NaN`, `0xff` or `Halt`.
class JsonTree {
 public:
  enum class Kind : std::uint8_t { Word, String, Array, Object };
  using Node = std::uint32_t;
  static constexpr Node kRoot = 0;

  /// `text` must outlive the tree. `file` names it in refusals.
  JsonTree(std::string_view text, std::string file, std::size_t max_depth = kMaxJsonDepth);

  Kind kind(Node node) const { return nodes_[node].kind; }
  /// Of a word or a string.
  std::string_view text(Node node) const;
  /// An array's elements, or an object's keys. The node after a key is its value.
  std::vector<Node> children(Node node) const;
  Place place(Node node) const;

 private:
  struct Entry {
    Kind kind;
    std::uint32_t offset;
    std::uint32_t length;
    std::uint32_t link;  ///< A string's index in `strings_`, or the node after a container's last.
  };
  class EventSink;

  void scan(std::size_t max_depth);
  std::string masked_text() const;
  Node next_sibling(Node node) const;
  Place place_at(std::size_t offset, std::size_t length) const;

  std::string_view text_;
  std::string file_;
  std::vector<Entry> nodes_;
  std::vector<std::string> strings_;
};

}  // namespace stagecraft
