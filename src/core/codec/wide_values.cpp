// Wide values are written in preorder and guided by their type. Every part takes at least a byte,
// so a decoded value is never out of proportion to its input.
#include <fmt/format.h>

#include <bit>

#include "core/codec/common.h"
#include "core/codec/wide_format.h"
#include "core/type_shape.h"
#include "core/value_check.h"
#include "hashing/varint.h"

namespace stagecraft::wide_format {
namespace {

bool is_packed(const Type& type) {
  return type.kind == TypeKind::Array && is_packable(type.element);
}

/// The elements of a packed array are stored as they are in memory, where NaNs may differ.
void write_packed(Writer& writer, const Value& array, TypeId element) {
  codec::check_room(writer, array.packed().size());
  write_varint(writer, array.length());
  if (!is_float(element)) {
    writer.raw(array.packed());
    return;
  }
  for (std::size_t index = 0; index < array.length(); ++index)
    write_leaf(writer, element, array.element(index).bits());
}

Value read_packed(Reader& reader, const TypeTable& types, TypeId type) {
  const TypeId element = types[type].element;
  const std::size_t length = read_varint_count(reader, byte_width(element));
  const std::size_t size = length * byte_width(element);
  if (is_integer(element)) {
    const ByteSpan bytes = reader.raw(size);
    return Value::packed_array(types, type, {bytes.begin(), bytes.end()});
  }
  Value array = Value::packed_array(types, type, Bytes(size));
  for (std::size_t index = 0; index < length; ++index) {
    array.set_element(index, {element, read_leaf(reader, element)});
  }
  return array;
}

/// A tuple, a sum or an array whose parts are still being read.
struct OpenValue {
  TypeId type;
  std::uint32_t constructor = 0;
  std::size_t size = 0;
  std::vector<Value> parts{};

  TypeId next_type(const TypeTable& types) const {
    return part_type(types, type, constructor, parts.size());
  }
};

OpenValue open_value(Reader& reader, const TypeTable& types, TypeId id) {
  const Type& type = types[id];
  if (type.kind == TypeKind::Array) return {.type = id, .size = read_varint_count(reader)};
  const std::uint32_t constructor = read_varint32(reader);
  if (constructor >= (type.kind == TypeKind::Sum ? type.constructors.size() : 1)) {
    reader.fail(fmt::format("the type has no constructor {}", constructor));
  }
  return {id, constructor, types.fields(id, constructor).size()};
}

Writer value_header(const TypeTable& types, TypeId type) {
  TypeWriter type_writer(types);
  Writer reference;
  type_writer.write_reference(reference, type);
  Writer header(kValueDomain);
  type_writer.write_table(header);
  header.raw(reference.bytes());
  return header;
}

}  // namespace

void write_leaf(Writer& writer, TypeId type, Bits bits) {
  if (type == kF64) {
    writer.f64(std::bit_cast<double>(bits));
  } else if (type == kF32) {
    writer.u32(static_cast<std::uint32_t>(with_canonical_nan(type, bits)));
  } else {
    write_varint(writer, is_signed(type) ? zigzag(bits) : bits);
  }
}

Bits read_leaf(Reader& reader, TypeId type) {
  if (type == kF64) return std::bit_cast<Bits>(reader.f64());
  const std::uint64_t code = type == kF32 ? reader.u32() : read_varint(reader);
  if (with_canonical_nan(type, code) != code) reader.fail("a NaN is not canonical");
  const Bits bits = is_signed(type) ? unzigzag(code) : code;
  if (!are_valid_bits(type, bits)) reader.fail("the number does not fit its type");
  return bits;
}

void write_value(Writer& writer, const TypeTable& types, const Value& value, std::uint64_t& parts) {
  std::vector<const Value*> pending{&value};
  while (!pending.empty()) {
    const Value& next = *pending.back();
    pending.pop_back();
    if (++parts > codec::kMaxEncodedValueParts) {
      refuse("StructuralLimit",
             fmt::format("a value has more than {} parts", codec::kMaxEncodedValueParts), {},
             "look for a value that repeats its parts at each level");
    }
    const Type& type = types[next.type()];
    if (is_leaf(next.type())) {
      write_leaf(writer, next.type(), next.bits());
    } else if (is_packed(type)) {
      write_packed(writer, next, type.element);
    } else {
      write_varint(writer, type.kind == TypeKind::Array ? next.length() : next.constructor());
      const std::span<const Value> fields = next.fields();
      for (auto field = fields.rbegin(); field != fields.rend(); ++field)
        pending.push_back(&*field);
    }
  }
}

Value read_value(Reader& reader, const TypeTable& types, TypeId type) {
  std::vector<OpenValue> open;
  for (std::uint64_t parts = 1;; type = open.back().next_type(types)) {
    if (parts++ > codec::kMaxEncodedValueParts) reader.fail("the value has too many parts");
    if (!is_leaf(type) && !is_packed(types[type])) {
      open.push_back(open_value(reader, types, type));
    } else {
      Value flat =
          is_leaf(type) ? Value(type, read_leaf(reader, type)) : read_packed(reader, types, type);
      if (open.empty()) return flat;
      open.back().parts.push_back(std::move(flat));
    }
    while (open.back().parts.size() == open.back().size) {
      OpenValue& full = open.back();
      Value whole = Value::aggregate(full.type, full.constructor, std::move(full.parts));
      open.pop_back();
      if (open.empty()) return whole;
      open.back().parts.push_back(std::move(whole));
    }
  }
}

Bytes encode_value(const TypeTable& types, const Value& value) {
  Writer writer = value_header(types, value.type());
  std::uint64_t parts = 0;
  write_value(writer, types, value, parts);
  return writer.take();
}

Value decode_value(ByteSpan bytes, const TypeTable& types, TypeId type) {
  Reader reader(bytes);
  // Equal types have equal headers.
  if (!reader.accept(value_header(types, type).bytes())) codec::refuse_value_type(types, type, 0);
  Value value = read_value(reader, types, type);
  reader.expect_end();
  return value;
}

}  // namespace stagecraft::wide_format
