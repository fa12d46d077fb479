#include "core/types.h"

#include <utility>

#include "core/type_shape.h"
#include "hashing/writer.h"

namespace stagecraft {
namespace {

void write_key_fields(Writer& key, const std::vector<Field>& fields) {
  key.count(fields.size());
  for (const Field& field : fields) {
    key.u32(index_of(field.type)).str(field.name).boolean(field.pinned);
  }
}

std::string interning_key(const Type& type) {
  Writer key;
  key.u8(static_cast<std::uint8_t>(type.kind)).str(type.name).u32(index_of(type.element));
  key.u8(static_cast<std::uint8_t>(type.mutability)).u32(type.region);
  write_key_fields(key, type.fields);
  for (const Constructor& constructor : type.constructors) {
    write_key_fields(key.str(constructor.name), constructor.fields);
  }
  return std::string(as_text(key.bytes()));
}

}  // namespace

TypeTable::TypeTable() {
  for (std::uint32_t leaf = 0; leaf <= index_of(kHostError); ++leaf) {
    types_.push_back({.kind = static_cast<TypeKind>(leaf)});
    traits_.push_back(0);
  }
}

TypeId TypeTable::intern(Type type) {
  if (type.kind < TypeKind::Tuple) return static_cast<TypeId>(type.kind);
  const auto [entry, is_new] = by_key_.try_emplace(interning_key(type), id_at<TypeId>(size()));
  if (!is_new) return entry->second;

  unsigned traits = type.kind == TypeKind::Array ? kHoldsArray : 0;
  for_each_part(
      type, [&](TypeId part) { traits |= traits_[index_of(part)] & (kHoldsTree | kHoldsArray); });
  traits_.push_back(static_cast<std::uint8_t>(traits));
  types_.push_back(std::move(type));
  return entry->second;
}

TypeId TypeTable::tuple(const std::vector<TypeId>& fields) {
  Type type{.kind = TypeKind::Tuple};
  for (const TypeId field : fields) type.fields.push_back({field});
  return intern(std::move(type));
}

TypeId TypeTable::array(TypeId element, Mutability mutability) {
  return intern({.kind = TypeKind::Array, .element = element, .mutability = mutability});
}

TypeId TypeTable::declare_recursive(std::string name) {
  types_.push_back({.kind = TypeKind::Sum, .name = std::move(name)});
  traits_.push_back(kRecursive | kHoldsTree);
  return id_at<TypeId>(size() - 1);
}

void TypeTable::define_recursive(TypeId sum, std::vector<Constructor> constructors) {
  types_[index_of(sum)].constructors = std::move(constructors);
}

}  // namespace stagecraft
