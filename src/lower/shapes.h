#pragma once

#include <map>
#include <vector>

#include "core/abi.h"

namespace stagecraft::flow {

/// A Core type as the flow graph holds it: the ABI's leaves, with cells and marks as U64.
struct Shape {
  std::vector<TypeId> leaves{};
  /// For each constructor, the first leaf of each field and then the end. A tuple has one.
  std::vector<std::vector<std::uint32_t>> field_starts{};
};

/// Computes each type's shape once. References stay valid.
class Shapes {
 public:
  explicit Shapes(const TypeTable& types) : types_(types) {}

  const TypeTable& types() const { return types_; }
  const Shape& of(TypeId type);
  const std::vector<TypeId>& leaves(TypeId type) { return of(type).leaves; }
  const abi::ElementLayout& layout(TypeId element);

 private:
  const TypeTable& types_;
  std::map<TypeId, Shape> shapes_;
  std::map<TypeId, abi::ElementLayout> layouts_;
};

}  // namespace stagecraft::flow
