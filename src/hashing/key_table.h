#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hashing/hash_index.h"

namespace stagecraft {

/// Numbers byte strings in order of first sight. A search makes millions, and a table with a heap
/// node for each would double the time that takes.
class KeyTable {
 public:
  std::uint32_t size() const { return static_cast<std::uint32_t>(starts_.size() - 1); }
  std::size_t bytes() const { return bytes_.size(); }
  /// Valid until the next call of `number`.
  std::string_view operator[](std::size_t number) const {
    return std::string_view(bytes_).substr(starts_[number], starts_[number + 1] - starts_[number]);
  }

  /// Adds the key if it is new, or without `may_add` gives HashIndex::kNone.
  std::uint32_t number(std::string_view key, bool may_add = true) {
    const std::uint32_t found =
        index_.find_or_add(table_hash(as_bytes(key)), may_add ? size() : HashIndex::kNone,
                           [&](std::uint32_t other) { return (*this)[other] == key; });
    if (found == size()) starts_.push_back(bytes_.append(key).size());
    return found;
  }

 private:
  std::string bytes_;
  std::vector<std::size_t> starts_{0};
  BasicHashIndex<std::uint32_t> index_;
};

}  // namespace stagecraft
