#include "lower/shapes.h"

#include <algorithm>

#include "core/analysis.h"
#include "core/diagnostic.h"
#include "core/type_shape.h"

namespace stagecraft::flow {

Overlay Overlay::of(const std::vector<std::vector<TypeId>>& lists, bool has_tag, bool overlaps) {
  Overlay overlay{.has_tag = has_tag};
  if (has_tag) overlay.leaves.push_back(kU32);
  std::map<TypeId, std::vector<std::uint32_t>> slots_of_type;
  std::map<TypeId, std::size_t> taken;
  for (const std::vector<TypeId>& list : lists) {
    if (overlaps) taken.clear();
    std::vector<std::uint32_t>& slots = overlay.slots.emplace_back();
    for (const TypeId type : list) {
      std::vector<std::uint32_t>& candidates = slots_of_type[type];
      if (taken[type] == candidates.size()) {
        candidates.push_back(static_cast<std::uint32_t>(overlay.leaves.size()));
        overlay.leaves.push_back(type);
      }
      slots.push_back(candidates[taken[type]++]);
    }
  }
  return overlay;
}

Values Overlay::pack(Builder& builder, std::uint32_t list, const Values& items) const {
  if (!has_tag) return items;
  Values all;
  for (const TypeId leaf : leaves) all.push_back(builder.constant(leaf, 0));
  all[0] = builder.constant(kU32, list);
  for (std::size_t i = 0; i < items.size(); ++i) all[slots[list][i]] = items[i];
  return all;
}

Values Overlay::unpack(std::size_t list, std::span<const ValueId> all) const {
  Values items;
  for (const std::uint32_t slot : slots[list]) items.push_back(all[slot]);
  return items;
}

Shapes::Shapes(const Program& program, bool exceptions)
    : types_(program.types), exceptions_(exceptions) {
  std::vector<TypeId> pending{program.error_type};
  for (const SlotParameter& parameter : slot_parameters(program))
    pending.push_back(parameter.local.type);
  for (const stagecraft::Export& entry : entries_of(program))
    pending.push_back(program.functions[entry.function].result);
  for (const StateVariable& variable : program.state) pending.push_back(variable.initial.type());
  for (const stagecraft::Import& import : program.imports)
    std::ranges::copy(import.parameters, std::back_inserter(pending));
  while (!pending.empty()) {
    const TypeId type = pending.back();
    pending.pop_back();
    if (!seen_by_host_.insert(type).second) continue;
    for_each_part(types_[type], [&](TypeId part) { pending.push_back(part); });
  }
}

void Shapes::keep_arrays_apart(TypeId type) {
  if (!types_.holds_array(type) || !seen_by_host_.insert(type).second) return;
  for_each_part(types_[type], [&](TypeId part) { keep_arrays_apart(part); });
}

const Shape& Shapes::of(TypeId type) {
  if (const auto found = shapes_.find(type); found != shapes_.end()) return found->second;
  // It also refuses what no module can hold.
  const std::vector<TypeId> abi_leaves = abi::flatten(types_, type);
  if (types_[type].kind == TypeKind::Tuple || types_[type].kind == TypeKind::Sum) {
    return shapes_[type] = shape_of_aggregate(type);
  }
  Shape& shape = shapes_[type];
  if (types_[type].kind == TypeKind::Array) shape.addresses = {0};
  for (const TypeId leaf : abi_leaves) {
    shape.from_abi.push_back(static_cast<std::uint32_t>(shape.leaves.size()));
    shape.leaves.push_back(is_scalar(leaf) || (leaf == kHostError && exceptions_) ? leaf : kU64);
  }
  return shape;
}

Shape Shapes::shape_of_aggregate(TypeId type) {
  const bool is_sum = types_[type].kind == TypeKind::Sum;
  std::vector<std::vector<TypeId>> lists(is_sum ? types_[type].constructors.size() : 1);
  for (std::uint32_t list = 0; list < lists.size(); ++list) {
    for (const Field& field : types_.fields(type, list)) {
      std::ranges::copy(leaves(field.type), std::back_inserter(lists[list]));
    }
  }
  Shape shape{Overlay::of(lists, is_sum, !seen_by_host_.contains(type))};
  if (is_sum) shape.from_abi.push_back(0);
  for (std::uint32_t list = 0; list < lists.size(); ++list) {
    std::uint32_t start = 0;
    for (const Field& field : types_.fields(type, list)) {
      if (!is_sum) shape.field_starts.push_back(start);
      const Shape& part = of(field.type);
      for (const std::uint32_t leaf : part.from_abi) {
        shape.from_abi.push_back(shape.slots[list][start + leaf]);
      }
      for (const std::uint32_t leaf : part.addresses)
        shape.addresses.push_back(shape.slots[list][start + leaf]);
      start += static_cast<std::uint32_t>(part.leaves.size());
    }
  }
  return shape;
}

const abi::ElementLayout& Shapes::layout(TypeId element) {
  if (const auto found = layouts_.find(element); found != layouts_.end()) return found->second;
  if (std::ranges::count(leaves(element), kHostError) != 0) {
    refuse("UnsupportedType", "an array cannot hold a host's exception in a module", {},
           "store a value of your own that describes the error");
  }
  return layouts_[element] = abi::lay_out(leaves(element));
}

// In the ABI's form, the fields of the other constructors are zero. So OR merges those that
// overlap.
std::vector<Bits> Shapes::flatten(const Value& value, const abi::PlaceArray& place) {
  const Shape& shape = of(value.type());
  const std::vector<Bits> wide = abi::flatten_value(types_, value, place);
  std::vector<Bits> bits(shape.leaves.size());
  for (std::size_t leaf = 0; leaf < wide.size(); ++leaf) bits[shape.from_abi[leaf]] |= wide[leaf];
  return bits;
}

Bytes Shapes::encode(const Value& array, const abi::PlaceArray& place) {
  const TypeId element = types_[array.type()].element;
  const Shape& shape = of(element);
  Bytes wide = abi::encode_array(types_, array, place);
  if (shape.leaves.size() == shape.from_abi.size()) return wide;
  const abi::ElementLayout from = abi::element_layout(types_, element);
  const abi::ElementLayout& to = layout(element);
  Bytes bytes(array.length() * to.stride);
  for (std::size_t index = 0; index < array.length(); ++index) {
    for (std::size_t leaf = 0; leaf < from.leaves.size(); ++leaf) {
      for (std::size_t byte = 0; byte < byte_width(from.leaves[leaf]); ++byte) {
        bytes[index * to.stride + to.offsets[shape.from_abi[leaf]] + byte] |=
            wide[index * from.stride + from.offsets[leaf] + byte];
      }
    }
  }
  return bytes;
}

}  // namespace stagecraft::flow
