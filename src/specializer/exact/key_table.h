#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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
  static constexpr std::uint32_t kVacant = UINT32_MAX;

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = kVacant;
  };

  void grow();

  std::string bytes_;
  std::vector<std::size_t> starts_{0};
  std::vector<Slot> slots_;  ///< Probed linearly, and at most half full.
};

}  // namespace stagecraft::exact
