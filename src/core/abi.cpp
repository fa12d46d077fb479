#include "core/abi.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/diagnostic.h"

namespace stagecraft::abi {
namespace {

std::uint32_t round_up(std::uint32_t size, std::uint32_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

/// The scalar type whose bytes hold the leaf.
TypeId stored_as(TypeId leaf) {
  if (leaf == kBool) return kU8;
  return is_integer(leaf) ? leaf : kU64;
}

/// The leaves that each constructor of a sum takes, worked out once for a whole array.
class ConstructorWidths {
 public:
  explicit ConstructorWidths(const TypeTable& types) : types_(types) {}

  const std::vector<std::size_t>& of(TypeId sum) {
    const auto [entry, is_new] = widths_.try_emplace(sum);
    if (!is_new) return entry->second;
    for (const Constructor& constructor : types_[sum].constructors) {
      std::size_t& width = entry->second.emplace_back();
      for (const Field& field : constructor.fields) width += flatten(types_, field.type).size();
    }
    return entry->second;
  }

 private:
  const TypeTable& types_;
  std::map<TypeId, std::vector<std::size_t>> widths_;
};

// The writer and the reader recurse only as deep as a verified type nests.
class LeafWriter {
 public:
  LeafWriter(const TypeTable& types, const PlaceArray& place)
      : types_(types), widths_(types), place_(place) {}

  /// Valid until the next call.
  const std::vector<Bits>& leaves_of(const Value& value) {
    leaves_.clear();
    write(value);
    return leaves_;
  }

 private:
  void write(const Value& value) {
    switch (types_[value.type()].kind) {
      case TypeKind::Unit: return;
      case TypeKind::Tuple: return write_fields(value);
      case TypeKind::Sum: return write_sum(value);
      case TypeKind::Array:
        leaves_.push_back(place_(value));
        return leaves_.push_back(value.length());
      default: return leaves_.push_back(value.bits());
    }
  }

  void write_fields(const Value& value) {
    for (const Value& field : value.fields()) write(field);
  }

  void write_sum(const Value& value) {
    const std::vector<std::size_t>& widths = widths_.of(value.type());
    leaves_.push_back(value.constructor());
    for (std::size_t tag = 0; tag < widths.size(); ++tag) {
      if (tag == value.constructor()) {
        write_fields(value);
      } else {
        leaves_.resize(leaves_.size() + widths[tag]);
      }
    }
  }

  const TypeTable& types_;
  ConstructorWidths widths_;
  const PlaceArray& place_;
  std::vector<Bits> leaves_;
};

class LeafReader {
 public:
  LeafReader(const TypeTable& types, const FetchArray& fetch)
      : types_(types), widths_(types), fetch_(fetch) {}

  Value value_of(TypeId type, std::span<const Bits> leaves) {
    leaves_ = leaves;
    position_ = 0;
    return read(type);
  }

 private:
  Value read(TypeId id) {
    switch (types_[id].kind) {
      case TypeKind::Unit: return {};
      case TypeKind::Bool: return Value::boolean(next_u32() != 0);
      case TypeKind::Tuple: return read_fields(id, 0);
      case TypeKind::Sum: return read_sum(id);
      case TypeKind::Array: {
        const std::uint32_t address = next_u32();
        return fetch_(id, address, next_u32());
      }
      default: return {id, normalize(id, leaves_[position_++])};
    }
  }

  std::uint32_t next_u32() { return static_cast<std::uint32_t>(leaves_[position_++]); }

  Value read_fields(TypeId id, std::uint32_t constructor) {
    std::vector<Value> fields;
    for (const Field& field : types_.fields(id, constructor)) fields.push_back(read(field.type));
    return Value::aggregate(id, constructor, std::move(fields));
  }

  Value read_sum(TypeId id) {
    const std::vector<std::size_t>& widths = widths_.of(id);
    const std::uint32_t chosen = next_u32();
    if (chosen >= widths.size()) {
      refuse("InvalidValue", fmt::format("{} has no constructor {}", types_[id].name, chosen));
    }
    Value sum;
    for (std::uint32_t tag = 0; tag < widths.size(); ++tag) {
      if (tag == chosen) {
        sum = read_fields(id, tag);
      } else {
        position_ += widths[tag];
      }
    }
    return sum;
  }

  const TypeTable& types_;
  ConstructorWidths widths_;
  const FetchArray& fetch_;
  std::span<const Bits> leaves_;
  std::size_t position_ = 0;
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
  const auto push_fields = [&](const std::vector<Field>& fields) {
    for (auto field = fields.rbegin(); field != fields.rend(); ++field) {
      pending.push_back(field->type);
    }
  };
  for (std::size_t visited = 0; !pending.empty(); ++visited) {
    if (visited > kMaxFlatFields) {
      refuse("TypeTooLarge",
             fmt::format("a type has more than {} fields when spelled out", kMaxFlatFields), {},
             "keep large data in an array");
    }
    const TypeId id = pending.back();
    pending.pop_back();
    const Type& next = types[id];
    switch (next.kind) {
      case TypeKind::Unit: break;
      case TypeKind::Tuple: push_fields(next.fields); break;
      case TypeKind::Array: leaves.insert(leaves.end(), 2, kU32); break;
      case TypeKind::Sum:
        leaves.push_back(kU32);
        for (std::size_t tag = next.constructors.size(); tag-- > 0;) {
          push_fields(next.constructors[tag].fields);
        }
        break;
      default: leaves.push_back(id);
    }
  }
  return leaves;
}

WasmType wasm_type(TypeId leaf) {
  if (leaf == kF64) return WasmType::F64;
  if (leaf == kHostError) return WasmType::ExnRef;
  return byte_width(leaf) == 8 ? WasmType::I64 : WasmType::I32;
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
  return LeafWriter(types, place).leaves_of(value);
}

Value unflatten_value(const TypeTable& types, TypeId type, std::span<const Bits> leaves,
                      const FetchArray& fetch) {
  return LeafReader(types, fetch).value_of(type, leaves);
}

Bytes encode_array(const TypeTable& types, const Value& array, const PlaceArray& place) {
  const TypeId element = types[array.type()].element;
  if (is_integer(element)) return {array.packed().begin(), array.packed().end()};
  const ElementLayout layout = element_layout(types, element);
  Bytes bytes(array.length() * layout.stride);
  LeafWriter writer(types, place);
  for (std::size_t index = 0; index < array.length(); ++index) {
    const std::vector<Bits>& leaves = writer.leaves_of(array.element(index));
    for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
      store_scalar(stored_as(layout.leaves[leaf]), leaves[leaf],
                   &bytes[index * layout.stride + layout.offsets[leaf]], false);
    }
  }
  return bytes;
}

Value decode_array(const TypeTable& types, TypeId type, std::size_t length, ByteSpan bytes,
                   const FetchArray& fetch) {
  const TypeId element = types[type].element;
  if (is_integer(element)) return Value::packed_array(types, type, {bytes.begin(), bytes.end()});
  const ElementLayout layout = element_layout(types, element);
  LeafReader reader(types, fetch);
  std::vector<Value> elements;
  std::vector<Bits> leaves(layout.leaves.size());
  for (std::size_t index = 0; index < length; ++index) {
    for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
      leaves[leaf] = load_scalar(stored_as(layout.leaves[leaf]),
                                 &bytes[index * layout.stride + layout.offsets[leaf]], false);
    }
    elements.push_back(reader.value_of(element, leaves));
  }
  return Value::array(types, type, std::move(elements));
}

}  // namespace stagecraft::abi
