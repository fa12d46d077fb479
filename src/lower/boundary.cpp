#include "lower/boundary.h"

#include <algorithm>
#include <span>

#include "core/type_shape.h"
#include "lower/arrays.h"

namespace stagecraft::flow {
namespace {

/// Recurses only as deep as a verified type nests.
class ArgumentCheck {
 public:
  ArgumentCheck(Builder& builder, Runtime& runtime, Shapes& shapes)
      : b_(builder), runtime_(runtime), shapes_(shapes) {}

  void check(TypeId type, std::span<const ValueId> leaves) {
    const Type& described = shapes_.types()[type];
    if (described.kind == TypeKind::Tuple) check_fields(type, 0, leaves);
    if (described.kind == TypeKind::Sum) check_sum(type, leaves);
    if (described.kind == TypeKind::Array) check_array(described.element, {leaves[0], leaves[1]});
  }

 private:
  bool can_be_invalid(TypeId type) const {
    const Type& described = shapes_.types()[type];
    bool found = described.kind == TypeKind::Sum || described.kind == TypeKind::Array;
    for_each_part(described, [&](TypeId part) { found = found || can_be_invalid(part); });
    return found;
  }

  void check_fields(TypeId type, std::uint32_t constructor, std::span<const ValueId> leaves) {
    const Values items = shapes_.of(type).unpack(constructor, leaves);
    leaves = items;
    for (const Field& field : shapes_.types().fields(type, constructor)) {
      check(field.type, leaves);
      leaves = leaves.subspan(shapes_.leaves(field.type).size());
    }
  }

  void check_sum(TypeId type, std::span<const ValueId> leaves) {
    const std::vector<Constructor>& constructors = shapes_.types()[type].constructors;
    b_.require(b_.binary(Op::Lt, leaves[0], constructors.size()), ErrorTag::Bounds);
    for (std::uint32_t tag = 0; tag < constructors.size(); ++tag) {
      const auto needs_check = [&](const Field& field) { return can_be_invalid(field.type); };
      if (std::ranges::none_of(constructors[tag].fields, needs_check)) continue;
      b_.when(b_.binary(Op::Eq, leaves[0], tag), [&] { check_fields(type, tag, leaves); });
    }
  }

  void check_array(TypeId element, Array array) {
    ArrayCode code(b_, runtime_);
    const abi::ElementLayout& layout = shapes_.layout(element);
    const ValueId size = code.size_in_bytes(layout, array.length);
    if (runtime_.target().borrows_arrays) {
      runtime_.require_memory();
    } else {
      const ValueId end = b_.binary(Op::Add, b_.cast(kU64, array.address), size);
      b_.require(b_.binary(Op::Le, end, runtime_.memory_bytes(b_)), ErrorTag::Bounds);
    }
    if (!can_be_invalid(element)) return;
    b_.for_each_step(b_.cast(kU32, size), layout.stride, [&](ValueId position) {
      check(element, code.load_element(layout, array.address, position));
    });
  }

  Builder& b_;
  Runtime& runtime_;
  Shapes& shapes_;
};

}  // namespace

TypeId host_type(TypeId leaf) { return byte_width(leaf) < 4 ? kU32 : leaf; }

ValueId normalize_from_host(Builder& builder, TypeId leaf, ValueId raw) {
  return leaf == kBool ? builder.binary(Op::Ne, raw, 0) : builder.cast(leaf, raw);
}

Values accept_argument(Builder& main, Runtime& runtime, Shapes& shapes, TypeId type) {
  Values leaves;
  for (const TypeId leaf : shapes.leaves(type)) {
    leaves.push_back(normalize_from_host(main, leaf, main.add_parameter(kEntry, host_type(leaf))));
  }
  ArgumentCheck(main, runtime, shapes).check(type, leaves);
  return leaves;
}

}  // namespace stagecraft::flow
