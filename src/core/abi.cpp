#include "core/abi.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/diagnostic.h"
#include "core/type_shape.h"

namespace stagecraft::abi {
namespace {

std::uint32_t round_up(std::uint32_t size, std::uint32_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

/// The scalar type whose bytes hold the leaf.
TypeId stored_as(TypeId leaf) {
  if (leaf == kBool) return kU8;
  if (leaf == kF32) return kU32;
  return is_integer(leaf) ? leaf : kU64;
}

void store_leaves(const ElementLayout& layout, std::span<const Bits> leaves, std::uint8_t* bytes) {
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf)
    store_scalar(stored_as(layout.leaves[leaf]), leaves[leaf], bytes + layout.offsets[leaf], false);
}

void load_leaves(const ElementLayout& layout, const std::uint8_t* bytes, std::span<Bits> leaves) {
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf)
    leaves[leaf] = load_scalar(stored_as(layout.leaves[leaf]), bytes + layout.offsets[leaf], false);
}

/// Turns values into leaves and back. It recurses only as deep as a verified type nests.
class LeafCodec {
 public:
  explicit LeafCodec(const TypeTable& types) : types_(types) {}

  void write(const Value& value, const PlaceArray& place, std::vector<Bits>& leaves) {
    const TypeKind kind = types_[value.type()].kind;
    if (kind == TypeKind::Array) {
      leaves.insert(leaves.end(), {place(value), value.length()});
    } else if (!is_leaf(value.type())) {
      const Padding padding = padding_of(value.type(), value.constructor());
      if (kind == TypeKind::Sum) leaves.push_back(value.constructor());
      leaves.resize(leaves.size() + padding.before);
      for (const Value& field : value.fields()) write(field, place, leaves);
      leaves.resize(leaves.size() + padding.after);
    } else if (kind != TypeKind::Unit) {
      leaves.push_back(value.bits());
    }
  }

  /// Moves `next` past the leaves that it takes.
  Value read(TypeId id, const FetchArray& fetch, const Bits*& next) {
    const Type& type = types_[id];
    const auto next_u32 = [&] { return static_cast<std::uint32_t>(*next++); };
    if (id == kUnit) return {};
    if (id == kBool) return Value::boolean(next_u32() != 0);
    if (is_leaf(id)) return {id, normalize(id, *next++)};
    if (type.kind == TypeKind::Array) {
      const std::uint32_t address = next_u32();
      return fetch(id, address, next_u32());
    }
    const std::uint32_t tag = type.kind == TypeKind::Sum ? next_u32() : 0;
    if (type.kind == TypeKind::Sum && tag >= type.constructors.size()) {
      refuse("InvalidValue", fmt::format("{} has no constructor {}", type.name, tag));
    }
    const Padding padding = padding_of(id, tag);
    std::vector<Value> fields;
    next += padding.before;
    for (const Field& field : types_.fields(id, tag))
      fields.push_back(read(field.type, fetch, next));
    next += padding.after;
    return Value::aggregate(id, tag, std::move(fields));
  }

 private:
  /// The leaves of a sum's other constructors.
  struct Padding {
    std::size_t before = 0;
    std::size_t after = 0;
  };

  Padding padding_of(TypeId id, std::uint32_t tag) {
    if (types_[id].kind != TypeKind::Sum) return {};
    std::vector<std::size_t>& starts = starts_[id];
    if (starts.empty()) {
      starts.push_back(0);
      for (const Constructor& constructor : types_[id].constructors) {
        std::size_t end = starts.back();
        for (const Field& field : constructor.fields) end += flatten(types_, field.type).size();
        starts.push_back(end);
      }
    }
    return {starts[tag], starts.back() - starts[tag + 1]};
  }

  const TypeTable& types_;
  std::map<TypeId, std::vector<std::size_t>> starts_;  ///< Worked out once for a whole array.
};

}  // namespace

ErrorCode error_code(ErrorTag tag) {
  switch (tag) {
    case ErrorTag::Overflow: return ErrorCode::Overflow;
    case ErrorTag::Bounds: return ErrorCode::Bounds;
    case ErrorTag::DivisionByZero: return ErrorCode::DivisionByZero;
    case ErrorTag::StackExhausted: return ErrorCode::Stack;
    case ErrorTag::StaleCell: return ErrorCode::StaleCell;
    case ErrorTag::Host: return ErrorCode::None;
    case ErrorTag::FirstUser: break;
  }
  return ErrorCode::User;
}

std::vector<TypeId> flatten(const TypeTable& types, TypeId type) {
  if (types.holds_tree(type)) {
    refuse("DynamicTree",
           types.is_recursive(type)
               ? fmt::format("a value of the recursive type '{}' would exist at run time",
                             types[type].name)
               : "a value that holds a recursive type would exist at run time",
           {}, "make the tree static, so that specialization removes it");
  }
  std::vector<TypeId> leaves;
  std::vector<TypeId> pending{type};
  for (std::size_t visited = 0; !pending.empty(); ++visited) {
    if (visited > kMaxFlatFields) {
      refuse("TypeTooLarge",
             fmt::format("a type has more than {} fields when spelled out", kMaxFlatFields), {},
             "keep large data in an array");
    }
    const TypeId id = pending.back();
    pending.pop_back();
    const Type& next = types[id];
    if (is_leaf(id) && id != kUnit) leaves.push_back(id);
    if (next.kind == TypeKind::Sum) leaves.push_back(kU32);
    if (next.kind == TypeKind::Array) {
      leaves.insert(leaves.end(), 2, kU32);
      continue;
    }
    const auto waiting = std::ssize(pending);
    for_each_part(next, [&](TypeId part) { pending.push_back(part); });
    std::reverse(pending.begin() + waiting, pending.end());
  }
  return leaves;
}

WasmType wasm_type(TypeId leaf) {
  if (is_float(leaf)) return leaf == kF64 ? WasmType::F64 : WasmType::F32;
  if (leaf == kHostError) return WasmType::ExnRef;
  return byte_width(leaf) == 8 ? WasmType::I64 : WasmType::I32;
}

std::string payload_global(std::size_t position, TypeId leaf) {
  const WasmType type = wasm_type(leaf);
  const TypeId named = type == WasmType::I32 ? kI32 : type == WasmType::I64 ? kI64 : leaf;
  return fmt::format("payload.{}.{}", position, kLeafTypeNames[index_of(named)]);
}

ElementLayout element_layout(const TypeTable& types, TypeId element) {
  return lay_out(flatten(types, element));
}

ElementLayout lay_out(std::vector<TypeId> leaves) {
  ElementLayout layout{.leaves = std::move(leaves)};
  std::uint32_t alignment = 1;
  for (const TypeId leaf : layout.leaves) {
    const std::uint32_t width = byte_width(leaf);
    alignment = std::max(alignment, width);
    layout.offsets.push_back(round_up(layout.stride, width));
    layout.stride = layout.offsets.back() + width;
  }
  layout.stride = round_up(layout.stride, alignment);
  return layout;
}

std::vector<Bits> flatten_value(const TypeTable& types, const Value& value,
                                const PlaceArray& place) {
  std::vector<Bits> leaves;
  LeafCodec(types).write(value, place, leaves);
  return leaves;
}

Value unflatten_value(const TypeTable& types, TypeId type, std::span<const Bits> leaves,
                      const FetchArray& fetch) {
  const Bits* next = leaves.data();
  return LeafCodec(types).read(type, fetch, next);
}

Bytes encode_array(const TypeTable& types, const Value& array, const PlaceArray& place) {
  const TypeId element = types[array.type()].element;
  if (is_integer(element)) return {array.packed().begin(), array.packed().end()};
  const ElementLayout layout = element_layout(types, element);
  Bytes bytes(array.length() * layout.stride);
  LeafCodec codec(types);
  std::vector<Bits> leaves;
  for (std::size_t index = 0; index < array.length(); ++index) {
    leaves.clear();
    codec.write(array.element(index), place, leaves);
    store_leaves(layout, leaves, bytes.data() + index * layout.stride);
  }
  return bytes;
}

Value decode_array(const TypeTable& types, TypeId type, std::size_t length, ByteSpan bytes,
                   const FetchArray& fetch) {
  const TypeId element = types[type].element;
  if (is_integer(element)) return Value::packed_array(types, type, {bytes.begin(), bytes.end()});
  const ElementLayout layout = element_layout(types, element);
  LeafCodec codec(types);
  std::vector<Value> elements;
  std::vector<Bits> leaves(layout.leaves.size());
  for (std::size_t index = 0; index < length; ++index) {
    load_leaves(layout, bytes.data() + index * layout.stride, leaves);
    const Bits* next = leaves.data();
    elements.push_back(codec.read(element, fetch, next));
  }
  return Value::array(types, type, std::move(elements));
}

Bytes encode_element(const TypeTable& types, const Value& value) {
  const ElementLayout layout = element_layout(types, value.type());
  Bytes bytes(layout.stride);
  store_leaves(layout, flatten_value(types, value, {}), bytes.data());
  return bytes;
}

Value decode_element(const TypeTable& types, TypeId type, ByteSpan bytes) {
  const ElementLayout layout = element_layout(types, type);
  std::vector<Bits> leaves(layout.leaves.size());
  load_leaves(layout, bytes.data(), leaves);
  return unflatten_value(types, type, leaves, {});
}

}  // namespace stagecraft::abi
