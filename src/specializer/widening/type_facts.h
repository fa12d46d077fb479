#pragma once

#include <cstdint>
#include <vector>

#include "core/types.h"

namespace stagecraft::widening {

/// A set of the leaves of one value, left to right. A sum's leaves are its tag and then the fields
/// of every constructor; an array or a tree is one leaf. The last bit stands for the rest.
using LeafMask = std::uint64_t;

/// Which parts of each type key versions, and how its leaves are numbered.
class TypeFacts {
 public:
  TypeFacts(const TypeTable& types, std::uint64_t leaves_told_apart);

  LeafMask all_leaves(TypeId type) const;
  /// The leaves that are pinned fields or trees.
  LeafMask key_leaves(TypeId type) const { return facts_[index_of(type)].keys; }

  /// Converts between a mask on a field and one on the whole tuple or sum.
  LeafMask to_whole(TypeId whole, std::uint32_t constructor, std::uint32_t field,
                    LeafMask mask) const;
  LeafMask to_field(TypeId whole, std::uint32_t constructor, std::uint32_t field,
                    LeafMask mask) const;

 private:
  struct Facts {
    unsigned leaves = 1;  ///< At most 64.
    LeafMask keys = 0;
    std::vector<std::vector<std::uint8_t>> offsets{};  ///< By constructor and field; at most 63.
  };

  void describe(TypeId id);

  const TypeTable& types_;
  unsigned last_leaf_;
  std::vector<Facts> facts_;
};

}  // namespace stagecraft::widening
