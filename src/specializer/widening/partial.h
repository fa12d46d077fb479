// Partial values: what the specializer knows of a run-time value.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/program.h"
#include "hashing/hash_index.h"

namespace stagecraft::widening {

struct Partial {
  enum class Kind : std::uint8_t {
    Known,      ///< A leaf; `bits` is its value.
    Hole,       ///< Known only at run time; `bits` has its `local` and its `addend`.
    Aggregate,  ///< A tuple, or a sum with a known constructor; `bits` indexes the Store.
    Table,      ///< An array that is known and never written; `bits` indexes the Store.
    Slot,       ///< An array that exists only at specialization time; see `slot_index`.
    Mark,       ///< An arena mark; `bits` indexes the marks of the Attempt.
    Address,    ///< A pointer into a region of a module's memory; `bits` is a Word.
  };

  Bits bits = 0;
  TypeId type = kUnit;
  Kind kind = Kind::Known;
  /// Whether it is or contains a Hole. Values without one are interned, so `same` compares them.
  bool has_holes = false;

  static Partial known(TypeId of, Bits value) { return {value, of, Kind::Known, false}; }
  /// Unit has one value, so it is known even when a local holds it.
  static Partial hole(TypeId of, LocalId local) {
    return of == kUnit ? Partial{} : Partial{index_of(local), of, Kind::Hole, true};
  }

  /// Fills positions that are written before they are read. It is the same as no real value.
  static Partial unset() { return {UINT64_MAX, kUnit, Kind::Mark, false}; }

  bool is_known() const { return kind == Kind::Known; }
  bool is_hole() const { return kind == Kind::Hole; }
  LocalId local() const { return id_at<LocalId>(bits); }
  /// A hole stands for its local plus this, modulo the width of its type.
  std::int32_t addend() const { return static_cast<std::int32_t>(bits >> 32); }
  Partial with_addend(std::int32_t number) const {
    return {static_cast<Bits>(number) << 32 | index_of(local()), type, kind, has_holes};
  }
};

inline bool same(const Partial& left, const Partial& right) {
  return left.bits == right.bits && left.kind == right.kind;
}

/// A Slot's place in the Heap. The bits above name the Store's window, if it is a slice.
inline std::size_t slot_index(const Partial& slot) { return slot.bits & UINT32_MAX; }

struct Stretch {
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  auto operator<=>(const Stretch&) const = default;
};

/// Owns the aggregates and tables of one attempt. They never change once made.
class Store {
 public:
  Store(const TypeTable& types, std::uint64_t max_depth) : types_(types), max_depth_(max_depth) {}

  /// Refuses a value that is nested more deeply than a recursive walk may go.
  void check_depth(std::uint32_t depth) const;

  Partial aggregate(TypeId type, std::uint32_t constructor, std::span<const Partial> fields);
  Partial table(TypeId type, std::vector<Partial> elements);
  /// Of a Table or a Slot, whose elements it shares.
  Partial slice(const Partial& array, Stretch part);
  /// What a Slot stands for of an array of that length.
  Stretch window(const Partial& slot, std::uint32_t length) const {
    return slot.bits > UINT32_MAX ? windows_[(slot.bits >> 32) - 1] : Stretch{0, length};
  }
  Partial from_value(const Value& value, std::uint32_t depth = 0);
  /// Of a value that has no holes and no slots.
  Value to_value(const Partial& value) const;

  std::uint32_t constructor(const Partial& aggregate) const {
    return nodes_[aggregate.bits].constructor;
  }
  /// The fields of an aggregate or the elements of a table.
  std::uint32_t count(const Partial& value) const {
    return value.kind == Partial::Kind::Table ? tables_[value.bits].length
                                              : nodes_[value.bits].count;
  }
  Partial field(const Partial& aggregate, std::uint32_t index) const {
    return fields_[nodes_[aggregate.bits].first + index];
  }
  Partial element(const Partial& table, std::uint32_t index) const;
  bool has_slots(const Partial& value) const {
    return value.kind == Partial::Kind::Slot ||
           (value.kind == Partial::Kind::Aggregate && nodes_[value.bits].has_slots);
  }

  /// How many nodes a walk to all the holes of the value visits.
  std::uint64_t open_size(const Partial& value) const {
    return value.has_holes && !value.is_hole() ? nodes_[value.bits].open_size : 1;
  }
  /// A value that the request gives, whose tables are the guest's code and data.
  Partial from_input(const Value& value);
  /// Each integer in those tables, where bytes count as aligned little-endian words of 32 bits.
  void for_each_input_number(const std::function<void(Bits)>& visit) const;

  /// The nodes and fields that it holds.
  std::size_t size() const { return nodes_.size() + fields_.size(); }
  /// The same, with the elements of its tables.
  std::size_t total_size() const;

 private:
  struct Node {
    TypeId type{};
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    std::uint32_t constructor = 0;
    bool has_slots = false;
    std::uint64_t open_size = 1;
  };

  struct Table {
    std::uint32_t length = 0;
    TypeId element{};
    Bytes packed{};                ///< Scalars, little-endian.
    std::vector<Partial> items{};  ///< Any other elements.
    /// A slice has neither, but the elements of table `whole` from `first`.
    std::optional<Bits> whole{};
    std::uint32_t first = 0;
  };

  Partial intern(TypeId type, Table table);

  const TypeTable& types_;
  std::uint64_t max_depth_;
  std::vector<Node> nodes_;
  std::vector<Partial> fields_;
  std::vector<Table> tables_;
  std::vector<std::size_t> input_tables_;
  std::vector<Stretch> windows_;
  /// The bits of each slice: of a Table by its whole, and of a Slot under UINT64_MAX.
  std::map<std::pair<Bits, Stretch>, Bits> slices_;
  HashIndex node_index_;
  HashIndex table_index_;
};

}  // namespace stagecraft::widening
