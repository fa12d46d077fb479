#include "core/value_check.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/ops.h"
#include "core/type_shape.h"

namespace stagecraft {
namespace {

/// Checks all but the parts in `fields()`.
bool surface_has_type(const Value& value, const TypeTable& types, TypeId id) {
  if (is_leaf(id) || is_leaf(value.type()))
    return value.type() == id && are_valid_bits(id, value.bits());
  const Type& type = types[id];
  if (type.kind != TypeKind::Array) {
    const std::size_t forms = type.kind == TypeKind::Sum ? type.constructors.size() : 1;
    return value.bits() < forms && value.packed().empty() &&
           value.fields().size() == types.fields(id, value.constructor()).size();
  }
  if (value.length() == 0) return true;
  if (!is_packable(type.element)) return value.packed().empty();
  if (value.packed().empty() || value.element(0).type() != type.element) return false;
  return type.element != kBool || std::ranges::max(value.packed()) <= 1;
}

}  // namespace

bool are_valid_bits(TypeId type, Bits bits) {
  if (type == kF32) return bits <= UINT32_MAX;
  return type <= kBool ? bits <= index_of(type) : normalize(type, bits) == bits;
}

bool has_type(const Value& value, const TypeTable& types, TypeId type) {
  using Claim = std::pair<const Value*, TypeId>;
  std::vector<Claim> pending{{&value, type}};
  std::set<Claim> checked;
  while (!pending.empty()) {
    const auto [whole, id] = pending.back();
    pending.pop_back();
    if (!surface_has_type(*whole, types, id)) return false;
    const std::span<const Value> parts = whole->fields();
    if (parts.empty() || !checked.emplace(parts.data(), id).second) continue;
    for (std::size_t index = 0; index < parts.size(); ++index) {
      pending.emplace_back(&parts[index], part_type(types, id, whole->constructor(), index));
    }
  }
  return true;
}

}  // namespace stagecraft
