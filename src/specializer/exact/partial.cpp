#include "specializer/exact/partial.h"

#include "specializer/exact/meter.h"

namespace stagecraft::exact {

void PartialStore::clear() {
  nodes_.clear();
  fields_.clear();
  identities_ = 0;
  field_identities_.clear();
}

Partial PartialStore::field_hole(const Partial& parent, std::uint32_t constructor,
                                 std::uint32_t index, TypeId type, LocalId local) {
  Partial hole = new_hole(type, local);
  hole.identity =
      field_identities_.try_emplace({parent.identity, constructor, index}, hole.identity)
          .first->second;
  return hole;
}

Partial PartialStore::aggregate(TypeId type, std::uint32_t constructor,
                                std::span<const Partial> fields, bool fold) {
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

Partial PartialStore::from_value(const Value& value, bool fold) {
  if (is_scalar(value.type())) return Partial::scalar(value.type(), value.bits());
  std::vector<Partial> fields;
  for (const Value& field : value.fields()) fields.push_back(from_value(field, fold));
  return aggregate(value.type(), value.constructor(), fields, fold);
}

Partial PartialStore::field(const Partial& value, std::uint32_t index) const {
  Partial field = fields_[nodes_[value.identity].first + index];
  // Folding marks only the outermost node, so what lies inside becomes constant as it is read.
  if (value.is_constant()) field.kind = Partial::Kind::Constant;
  return field;
}

std::uint64_t PartialStore::constants(const Partial& value) const {
  if (value.kind == Partial::Kind::Open) return nodes_[value.identity].constants;
  return value.is_constant() ? 1 : 0;
}

bool PartialStore::is_static(const Partial& value) const {
  return value.kind == Partial::Kind::Open ? nodes_[value.identity].is_static : value.is_constant();
}

}  // namespace stagecraft::exact
