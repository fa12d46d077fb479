// Partial values: what the exact strategy knows of a local.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "core/program.h"
#include "specializer/exact/meter.h"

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
  void clear() {
    nodes_.clear();
    fields_.clear();
    identities_ = 0;
    field_identities_.clear();
  }

  Partial new_hole(TypeId type, LocalId local) {
    return {Partial::Kind::Hole, type, 0, identities_++, local};
  }
  /// Every hole made from the same field of the same parent has one identity.
  Partial field_hole(const Partial& parent, std::uint32_t constructor, std::uint32_t index,
                     TypeId type, LocalId local) {
    Partial hole = new_hole(type, local);
    hole.identity =
        field_identities_.try_emplace({parent.identity, constructor, index}, hole.identity)
            .first->second;
    return hole;
  }

  /// An open aggregate; or, if it is static and `fold` is set, a constant.
  Partial aggregate(TypeId type, std::uint32_t constructor, std::span<const Partial> fields,
                    bool fold) {
    Node node{constructor, static_cast<std::uint32_t>(fields_.size()),
              static_cast<std::uint32_t>(fields.size())};
    for (const Partial& field : fields) {
      node.is_static = node.is_static && is_static(field);
      node.size = add_sizes(node.size, size(field));
      node.constants = add_sizes(node.constants, constants(field));
    }
    fields_.insert(fields_.end(), fields.begin(), fields.end());
    nodes_.push_back(node);
    return {fold && node.is_static ? Partial::Kind::Constant : Partial::Kind::Open, type, 0,
            static_cast<std::uint32_t>(nodes_.size() - 1)};
  }

  Partial from_value(const Value& value, bool fold) {
    if (is_scalar(value.type())) return Partial::scalar(value.type(), value.bits());
    std::vector<Partial> fields;
    for (const Value& field : value.fields()) fields.push_back(from_value(field, fold));
    return aggregate(value.type(), value.constructor(), fields, fold);
  }

  std::uint32_t constructor(const Partial& value) const {
    return nodes_[value.identity].constructor;
  }
  std::uint32_t field_count(const Partial& value) const { return nodes_[value.identity].count; }
  Partial field(const Partial& value, std::uint32_t index) const {
    Partial field = fields_[nodes_[value.identity].first + index];
    // Folding marks only the outermost node, so what lies inside becomes constant as it is read.
    if (value.is_constant()) field.kind = Partial::Kind::Constant;
    return field;
  }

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

  std::uint64_t constants(const Partial& value) const {
    if (value.kind == Partial::Kind::Open) return nodes_[value.identity].constants;
    return value.is_constant() ? 1 : 0;
  }

  bool is_static(const Partial& value) const {
    return value.kind == Partial::Kind::Open ? nodes_[value.identity].is_static
                                             : value.is_constant();
  }

  std::vector<Node> nodes_;
  std::vector<Partial> fields_;
  std::uint32_t identities_ = 0;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, std::uint32_t>
      field_identities_;
};

}  // namespace stagecraft::exact
