#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "core/abi.h"
#include "core/program.h"
#include "flow/builder.h"

namespace stagecraft::flow {

/// One list of leaves that can carry any of several lists, perhaps after a tag that says which.
struct Overlay {
  std::vector<TypeId> leaves{};
  /// For each of the lists, the leaf that carries each of its items.
  std::vector<std::vector<std::uint32_t>> slots{};
  bool has_tag = false;

  /// With `overlaps`, the lists share the leaves of each type.
  static Overlay of(const std::vector<std::vector<TypeId>>& lists, bool has_tag, bool overlaps);

  /// The leaves that the list does not use are zero.
  Values pack(Builder& builder, std::uint32_t list, const Values& items) const;
  Values unpack(std::size_t list, std::span<const ValueId> all) const;
};

/// A Core type as the flow graph holds it, with a list for each constructor or for a tuple. Cells
/// and marks are U64.
struct Shape : Overlay {
  std::vector<std::uint32_t> field_starts{};  ///< Of a tuple.
  std::vector<std::uint32_t> from_abi{};      ///< The leaf for each of those that the ABI has.
  /// The leaves that may be an array's address. The next one is its length.
  std::vector<std::uint32_t> addresses{};
};

/// Computes each type's shape once. References stay valid. A type that the host can see has the
/// ABI's form, so nothing is ever converted at run time. In all other sums the constructors
/// overlap.
class Shapes {
 public:
  /// Without exceptions no HostError is ever caught, and a number takes its place.
  Shapes(const Program& program, bool exceptions);

  /// Before any shape is asked for: within this type, nothing will overlap an array.
  void keep_arrays_apart(TypeId type);

  bool has_exceptions() const { return exceptions_; }
  const TypeTable& types() const { return types_; }
  const Shape& of(TypeId type);
  const std::vector<TypeId>& leaves(TypeId type) { return of(type).leaves; }
  const abi::ElementLayout& layout(TypeId element);

  /// Like `abi::flatten_value` and `abi::encode_array`, but in these shapes.
  std::vector<Bits> flatten(const Value& value, const abi::PlaceArray& place);
  Bytes encode(const Value& array, const abi::PlaceArray& place);

 private:
  Shape shape_of_aggregate(TypeId type);

  const TypeTable& types_;
  bool exceptions_;
  std::set<TypeId> seen_by_host_;
  std::map<TypeId, Shape> shapes_;
  std::map<TypeId, abi::ElementLayout> layouts_;
};

}  // namespace stagecraft::flow
