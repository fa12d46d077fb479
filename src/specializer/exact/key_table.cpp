#include "specializer/exact/key_table.h"

#include <algorithm>
#include <utility>

#include "hashing/digest.h"

namespace stagecraft::exact {

std::uint32_t KeyTable::number(std::string_view key) {
  if (2 * size() >= slots_.size()) grow();
  const auto hash = static_cast<std::uint32_t>(table_hash(as_bytes(key)));
  for (std::size_t probe = hash;; ++probe) {
    Slot& slot = slots_[probe & (slots_.size() - 1)];
    if (slot.number == kVacant) {
      slot = {hash, static_cast<std::uint32_t>(size())};
      starts_.push_back(bytes_.append(key).size());
      return slot.number;
    }
    if (slot.hash == hash && (*this)[slot.number] == key) return slot.number;
  }
}

void KeyTable::grow() {
  const std::size_t capacity = std::max<std::size_t>(64, 2 * slots_.size());
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(capacity))) {
    if (slot.number == kVacant) continue;
    std::size_t probe = slot.hash;
    while (slots_[probe & (capacity - 1)].number != kVacant) ++probe;
    slots_[probe & (capacity - 1)] = slot;
  }
}

}  // namespace stagecraft::exact
