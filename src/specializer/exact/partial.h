// Partial values: what the exact strategy knows of a local.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "core/program.h"

namespace stagecraft::exact {

struct Partial {
  enum class Kind : std::uint8_t {
    Constant,  ///< A whole known value, scalar or aggregate.
    Open,      ///< A tuple, or a sum of known constructor, with a partial value per field.
    Hole,      ///< A run-time value.
  };

  Kind kind = Kind::Constant;
  TypeId type = kUnit;
  Bits bits = 0;               ///< Of a scalar constant.
  std::uint32_t identity = 0;  ///< Of a hole; of an aggregate, its place in the PartialStore.
  LocalId local{};             ///< The residual local that holds a hole.

  static Partial scalar(TypeId type, Bits bits) { return {Kind::Constant, type, bits}; }

  bool is_hole() const { return kind == Kind::Hole; }
  bool is_constant() const { return kind == Kind::Constant; }
  bool is_aggregate() const { return !is_hole() && !is_scalar(type); }
};

/// Holds the aggregates and the hole identities of the version being built.
class PartialStore {
 public:
  void clear();

  Partial new_hole(TypeId type, LocalId local) {
    return {Partial::Kind::Hole, type, 0, identities_++, local};
  }
  /// Every hole made from the same field of the same parent has one identity.
  Partial field_hole(const Partial& parent, std::uint32_t constructor, std::uint32_t index,
                     TypeId type, LocalId local);
  /// An open aggregate; or, if it is static and `fold` is set, a constant.
  Partial aggregate(TypeId type, std::uint32_t constructor, std::span<const Partial> fields,
                    bool fold);
  Partial from_value(const Value& value, bool fold);

  std::uint32_t constructor(const Partial& value) const {
    return nodes_[value.identity].constructor;
  }
  std::uint32_t field_count(const Partial& value) const { return nodes_[value.identity].count; }
  Partial field(const Partial& value, std::uint32_t index) const;

  /// One for each scalar, hole, tuple and sum, counted as a tree.
  std::uint64_t size(const Partial& value) const {
    return value.is_aggregate() ? nodes_[value.identity].size : 1;
  }
  /// Its size plus its number of constants, which is the price of walking it.
  std::uint64_t walk_cost(const Partial& value) const { return size(value) + constants(value); }
  /// The partial-value nodes that making this aggregate is charged.
  std::uint64_t making_cost(const Partial& value) const {
    return value.is_constant() ? size(value) : 1;
  }

 private:
  struct Node {
    std::uint32_t constructor = 0;
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    bool is_static = true;
    std::uint64_t size = 1;
    std::uint64_t constants = 0;
  };

  std::uint64_t constants(const Partial& value) const;
  bool is_static(const Partial& value) const;

  std::vector<Node> nodes_;
  std::vector<Partial> fields_;
  std::uint32_t identities_ = 0;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, std::uint32_t>
      field_identities_;
};

}  // namespace stagecraft::exact
