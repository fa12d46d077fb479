// P1V0 types and values. Spelling a type checks its depth, which bounds the recursion over values.
#include <fmt/format.h>

#include <bit>

#include "core/codec/common.h"
#include "core/codec/p1v0_format.h"
#include "core/printer.h"
#include "core/type_shape.h"

namespace stagecraft::p1v0 {
namespace {

std::uint8_t scalar_tag(TypeId type) {
  if (type == kUnit) return UnitTag;
  if (type == kBool) return BoolTag;
  if (type == kI64) return I64Tag;
  if (type == kF64) return F64Tag;
  refuse("UnsupportedProfileFeature", "P1V0 has no type " + print_type(TypeTable(), type));
}

void spell_type(Writer& writer, const TypeTable& types, TypeId id, std::uint32_t depth) {
  if (depth > kMaxTypeDepth || writer.bytes().size() > codec::kMaxSpelledTypeBytes) {
    refuse("StructuralLimit",
           fmt::format("a type nests deeper than {} or spells out to over {} MiB", kMaxTypeDepth,
                       codec::kMaxSpelledTypeBytes >> 20));
  }
  const auto spell_fields = [&](const std::vector<Field>& fields) {
    writer.count(fields.size());
    for (const Field& field : fields) spell_type(writer, types, field.type, depth + 1);
  };
  const Type& type = types[id];
  if (is_leaf(id)) {
    writer.u8(scalar_tag(id));
  } else if (type.kind == TypeKind::Tuple) {
    writer.u8(TupleType);
    spell_fields(type.fields);
  } else if (type.kind == TypeKind::Sum) {
    writer.u8(SumType).str(type.name).count(type.constructors.size());
    for (const Constructor& constructor : type.constructors) {
      writer.str(constructor.name);
      spell_fields(constructor.fields);
    }
  } else {
    writer.u8(ArrayType).u32(type.region).boolean(type.mutability == Mutability::Unique);
    spell_type(writer, types, type.element, depth + 1);
  }
}

class ValueCodec {
 public:
  ValueCodec(const TypeTable& types, TypeId root) : types_(types), root_(root), speller_(types) {
    speller_.type(root);
  }

  void write(Writer& writer, const Value& value, TypeId type) {
    if (is_leaf(type)) return write_scalar(writer, type, value.bits());
    codec::check_room(writer, value.packed().size());
    if (types_[type].kind == TypeKind::Array) {
      writer.u8(ArrayValue).count(value.length());
      for (std::size_t index = 0; index < value.length(); ++index)
        writer.f64(value.element(index).as_f64());
      return;
    }
    if (types_[type].kind == TypeKind::Sum) {
      writer.u8(SumValue).raw(speller_.sum(type)).u32(value.constructor());
    } else {
      writer.u8(TupleValue);
    }
    const std::vector<Field>& fields = types_.fields(type, value.constructor());
    writer.count(fields.size());
    for (std::size_t index = 0; index < fields.size(); ++index) {
      write(writer, value.fields()[index], fields[index].type);
    }
  }

  Value read(Reader& reader, TypeId type) {
    const std::size_t start = reader.offset();
    const auto require = [&](bool fits) {
      if (!fits) codec::refuse_value_type(types_, root_, start);
    };
    const std::uint8_t tag = reader.u8();
    if (tag > ArrayValue) reader.fail(fmt::format("unknown value tag {}", tag));
    require(tag == value_tag(type));
    if (is_leaf(type)) return read_scalar(reader, tag);
    if (tag == ArrayValue) return read_array(reader, type);

    std::uint32_t constructor = 0;
    if (tag == SumValue) {
      require(reader.accept(speller_.sum(type)));
      constructor = reader.u32();
      require(constructor < types_[type].constructors.size());
    }
    require(reader.count() == types_.fields(type, constructor).size());
    std::vector<Value> fields;
    for (const Field& field : types_.fields(type, constructor))
      fields.push_back(read(reader, field.type));
    return Value::aggregate(type, constructor, std::move(fields));
  }

 private:
  std::uint8_t value_tag(TypeId type) const {
    switch (types_[type].kind) {
      case TypeKind::Tuple: return TupleValue;
      case TypeKind::Sum: return SumValue;
      case TypeKind::Array: return ArrayValue;
      default: return scalar_tag(type);
    }
  }

  Value read_array(Reader& reader, TypeId type) const {
    const std::size_t length = reader.count(sizeof(double));
    Value array = Value::packed_array(types_, type, Bytes(length * sizeof(double)));
    for (std::size_t index = 0; index < length; ++index)
      array.set_element(index, Value::f64(reader.f64()));
    return array;
  }

  const TypeTable& types_;
  TypeId root_;
  TypeSpeller speller_;
};

}  // namespace

ByteSpan TypeSpeller::type(TypeId id) {
  Bytes& bytes = spelled_[id];
  if (bytes.empty()) {
    Writer writer;
    spell_type(writer, types_, id, 0);
    bytes = writer.take();
  }
  return bytes;
}

void write_scalar(Writer& writer, TypeId type, Bits bits) {
  writer.u8(scalar_tag(type));
  if (type == kBool) writer.boolean(bits != 0);
  if (type == kI64) writer.u64(bits);
  if (type == kF64) writer.f64(std::bit_cast<double>(bits));
}

Value read_scalar(Reader& reader, std::uint8_t tag) {
  switch (tag) {
    case UnitTag: return {};
    case BoolTag: return Value::boolean(reader.boolean());
    case I64Tag: return {kI64, reader.u64()};
    case F64Tag: return Value::f64(reader.f64());
    default: reader.fail(fmt::format("unknown operand tag {}", tag));
  }
}

Bytes encode_value(const TypeTable& types, const Value& value) {
  Writer writer(kValueDomain);
  ValueCodec(types, value.type()).write(writer, value, value.type());
  return writer.take();
}

Value decode_value(ByteSpan bytes, const TypeTable& types, TypeId type) {
  Reader reader(bytes, kValueDomain);
  Value value = ValueCodec(types, type).read(reader, type);
  reader.expect_end();
  return value;
}

}  // namespace stagecraft::p1v0
