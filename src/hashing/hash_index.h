#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "hashing/digest.h"

namespace stagecraft {

using Hash = std::uint64_t;

inline Hash mix(Hash seed, std::uint64_t word) {
  const std::array<std::uint64_t, 2> words{seed, word};
  return table_hash({reinterpret_cast<const std::uint8_t*>(words.data()), sizeof words});
}

/// Finds items of a vector by their hash. Open addressing, because a large guest has millions.
/// It keeps of each hash what fits in `Kept`.
template <class Kept>
class BasicHashIndex {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  /// The item under `hash` that `matches`; if there is none, records `fresh` and gives that.
  /// A `fresh` of kNone is not recorded.
  template <class Matches>
  std::uint32_t find_or_add(Hash hash, std::uint32_t fresh, const Matches& matches) {
    if (2 * size_ >= slots_.size()) grow();
    const auto low = static_cast<Kept>(hash);
    for (std::size_t at = low;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.item == kNone) {
        slot = {low, fresh};
        if (fresh != kNone) ++size_;
        return fresh;
      }
      if (slot.hash == low && matches(slot.item)) return slot.item;
    }
  }

 private:
  struct Slot {
    Kept hash = 0;
    std::uint32_t item = kNone;
  };

  void grow() {
    std::vector<Slot> old(slots_.empty() ? 8 : 2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.item == kNone) continue;
      std::size_t at = slot.hash;
      while (slots_[at & (slots_.size() - 1)].item != kNone) ++at;
      slots_[at & (slots_.size() - 1)] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t size_ = 0;
};

/// Compares whole hashes, on which the specializer relies to tell versions apart.
using HashIndex = BasicHashIndex<Hash>;

}  // namespace stagecraft
