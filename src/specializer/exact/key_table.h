#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hashing/hash_index.h"

namespace stagecraft::exact {

/// Numbers keys in order of first sight. A diverging program makes a million before it is refused,
/// and a table with a heap node for each would double the time that takes.
class KeyTable {
 public:
  std::size_t size() const { return starts_.size() - 1; }
  /// Valid until the next call of `number`.
  std::string_view operator[](std::size_t number) const {
    return std::string_view(bytes_).substr(starts_[number], starts_[number + 1] - starts_[number]);
  }

  /// Adds the key if it is new.
  std::uint32_t number(std::string_view key);

 private:
  std::string bytes_;
  std::vector<std::size_t> starts_{0};
  HashIndex index_;
};

}  // namespace stagecraft::exact
