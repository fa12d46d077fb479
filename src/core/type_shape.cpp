#include "core/type_shape.h"

#include <algorithm>

namespace stagecraft {
namespace {

bool are_positional(const std::vector<Field>& fields) {
  return std::ranges::all_of(
      fields, [](const Field& field) { return field.name.empty() && !field.pinned; });
}

bool has_p1v0_form(const Type& type) {
  switch (type.kind) {
    case TypeKind::Unit:
    case TypeKind::Bool:
    case TypeKind::I64:
    case TypeKind::F64: return true;
    case TypeKind::Tuple: return type.name.empty() && are_positional(type.fields);
    case TypeKind::Sum:
      return std::ranges::all_of(type.constructors, are_positional, &Constructor::fields);
    case TypeKind::Array: return type.element == kF64 && type.mutability == Mutability::Read;
    default: return false;
  }
}

}  // namespace

// Both walks rely on the table's order: only a recursive sum names a type that comes after it.

IdVector<TypeId, TypeShape> measure_types(const TypeTable& types) {
  IdVector<TypeId, TypeShape> shapes(types.size());
  for (const TypeId id : shapes.ids()) {
    if (types.is_recursive(id)) continue;
    TypeShape& shape = shapes[id];
    for_each_part(types[id], [&](TypeId part) {
      shape.depth = std::max(shape.depth, shapes[part].depth + 1);
      shape.size = std::min(shape.size + shapes[part].size, kMaxTypeSize + 1);
    });
  }
  return shapes;
}

IdVector<TypeId, bool> find_p1v0_types(const TypeTable& types) {
  IdVector<TypeId, bool> fits(types.size(), false);
  for (const TypeId id : fits.ids()) {
    bool all = !types.is_recursive(id) && has_p1v0_form(types[id]);
    for_each_part(types[id], [&](TypeId part) { all = all && fits[part]; });
    fits[id] = all;
  }
  return fits;
}

}  // namespace stagecraft
