#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "specializer/widening/draft.h"
#include "specializer/widening/elements.h"
#include "specializer/widening/linked/memory.h"
#include "specializer/widening/placement.h"

namespace stagecraft::widening {

/// An array whose elements are variables of the residual.
struct HeapArray {
  Site site;
  Elements elements;
  std::uint32_t open_mark = kNone;  ///< As on the path that made it.
  std::uint64_t epoch = 0;          ///< The version that made it.
  std::uint64_t writes = 0;         ///< Since it last became a constant.
  bool is_state = false;            ///< Some later version writes to it.
  bool pins_variants = false;       ///< The constructors of its elements are part of every key.
  mutable std::optional<Partial> snapshot{};
};

struct Heap {
  std::vector<HeapArray> arrays{};  ///< In order of allocation.
  /// The transactional cells now, last, and at each open TxnBegin.
  std::vector<Elements> cells{};
  Memory memory{};  ///< Of a lifted program.
  bool may_have_holes = false;
};

inline const HeapArray& array_at(const Heap& heap, const Partial& slot) {
  if (slot_index(slot) >= heap.arrays.size()) {
    refuse("ArrayReleased", "the program uses an array after releasing it");
  }
  return heap.arrays[slot_index(slot)];
}

/// The number of fields or elements of an Aggregate, Table or Slot.
inline std::uint32_t part_count(const Store& store, const Heap& heap, const Partial& value) {
  if (value.kind != Partial::Kind::Slot) return store.count(value);
  return store.window(value, array_at(heap, value).elements.length()).count;
}

inline Partial part_at(const Store& store, const Heap& heap, const Partial& value,
                       std::uint32_t index) {
  if (value.kind == Partial::Kind::Slot)
    return array_at(heap, value).elements.get(store.window(value, 0).first + index);
  return value.kind == Partial::Kind::Table ? store.element(value, index)
                                            : store.field(value, index);
}

/// One way of reaching a point of the source.
struct Path {
  std::shared_ptr<Heap> heap{};  ///< Copied on write.
  BlockId block{};               ///< The draft block that takes its code.
  /// Tells this visit to the source from the others, and stays the same when a visit is repeated.
  Trail context{};
  std::uint32_t open_mark = kNone;  ///< The innermost arena mark.
  bool is_certain = false;          ///< Every run that meets no error takes it.
};

inline constexpr BlockId kReturned{UINT32_MAX - 1};
inline constexpr BlockId kRaised{UINT32_MAX - 2};

/// A path that waits to enter a source block, with the values of BlockFacts::live. One that leaves
/// the function has a special target, and the result or the error as its value.
struct Edge {
  BlockId target{};
  bool is_merged = false;  ///< It has met all the other paths to its target.
  std::vector<Partial> values{};
  Path path{};
};

}  // namespace stagecraft::widening
