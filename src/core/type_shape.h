// Types share their parts, so a small table can describe a huge value. Whoever spells a type out or
// flattens it relies on the limits here, which the verifier enforces.
#pragma once

#include <cstdint>

#include "core/types.h"

namespace stagecraft {

inline constexpr std::uint32_t kMaxTypeDepth = 256;
inline constexpr std::uint64_t kMaxTypeSize = std::uint64_t{1} << 20;

/// Visits the type of each field, or that of the elements.
template <class Visit>
void for_each_part(const Type& type, Visit&& visit) {
  if (type.kind == TypeKind::Array) visit(type.element);
  for (const Field& field : type.fields) visit(field.type);
  for (const Constructor& constructor : type.constructors) {
    for (const Field& field : constructor.fields) visit(field.type);
  }
}

/// The type of an element, or of field `index` of a tuple or of a constructor.
inline TypeId part_type(const TypeTable& types, TypeId whole, std::uint32_t constructor,
                        std::size_t index) {
  return types[whole].kind == TypeKind::Array ? types[whole].element
                                              : types.fields(whole, constructor)[index].type;
}

/// Visits `root` and all its parts that are not `seen` yet, and marks them.
template <class Visit>
void for_each_new_type(const TypeTable& types, TypeId root, IdVector<TypeId, bool>& seen,
                       Visit&& visit) {
  if (seen[root]) return;
  for (std::vector pending{root}; !pending.empty();) {
    const TypeId id = pending.back();
    pending.pop_back();
    if (seen[id]) continue;
    seen[id] = true;
    visit(id);
    for_each_part(types[id], [&](TypeId part) { pending.push_back(part); });
  }
}

/// A recursive sum counts as a leaf.
struct TypeShape {
  std::uint32_t depth = 0;
  std::uint64_t size = 1;  ///< Its nodes when spelled out. Stops counting past the limit.

  bool within_limits() const { return depth <= kMaxTypeDepth && size <= kMaxTypeSize; }
};

IdVector<TypeId, TypeShape> measure_types(const TypeTable& types);

/// Whether each type of the table is one of P1V0, with all its parts.
IdVector<TypeId, bool> find_p1v0_types(const TypeTable& types);

}  // namespace stagecraft
