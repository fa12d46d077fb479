#include "lower/shapes.h"

#include <algorithm>

#include "core/diagnostic.h"

namespace stagecraft::flow {

const Shape& Shapes::of(TypeId type) {
  if (const auto found = shapes_.find(type); found != shapes_.end()) return found->second;
  Shape shape{.leaves = abi::flatten(types_, type)};
  std::ranges::replace_if(
      shape.leaves, [](TypeId leaf) { return leaf == kCell || leaf == kMark; }, kU64);
  const Type& described = types_[type];
  std::uint32_t leaf = described.kind == TypeKind::Sum ? 1 : 0;
  const auto add_constructor = [&](const std::vector<Field>& fields) {
    std::vector<std::uint32_t> starts{leaf};
    for (const Field& field : fields) {
      leaf += static_cast<std::uint32_t>(leaves(field.type).size());
      starts.push_back(leaf);
    }
    shape.field_starts.push_back(std::move(starts));
  };
  if (described.kind == TypeKind::Tuple) add_constructor(described.fields);
  for (const Constructor& constructor : described.constructors) add_constructor(constructor.fields);
  return shapes_[type] = std::move(shape);
}

const abi::ElementLayout& Shapes::layout(TypeId element) {
  if (const auto found = layouts_.find(element); found != layouts_.end()) return found->second;
  abi::ElementLayout layout = abi::element_layout(types_, element);
  layout.leaves = leaves(element);
  if (std::ranges::count(layout.leaves, kHostError) != 0) {
    refuse("UnsupportedType", "an array cannot hold a host's exception in a module", {},
           "store a value of your own that describes the error");
  }
  return layouts_[element] = std::move(layout);
}

}  // namespace stagecraft::flow
