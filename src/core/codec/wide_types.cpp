#include <fmt/format.h>

#include <algorithm>

#include "core/codec/wide_format.h"
#include "core/type_shape.h"
#include "hashing/varint.h"

namespace stagecraft::wide_format {

void TypeWriter::write_reference(Writer& writer, TypeId type) {
  if (!has_number(type)) add_to_table(type);
  write_varint(writer, is_leaf(type) ? kLeafTags.tag_of(type) : numbers_[type]);
}

// Parts come before the whole, left to right. A recursive sum is only declared here.
void TypeWriter::add_to_table(TypeId root) {
  std::vector<TypeId> pending{root};
  while (!pending.empty()) {
    const TypeId type = pending.back();
    const auto waiting = static_cast<std::ptrdiff_t>(pending.size());
    if (!has_number(type) && !types_.is_recursive(type)) {
      for_each_part(types_[type], [&](TypeId part) {
        if (!has_number(part)) pending.push_back(part);
      });
    }
    std::reverse(pending.begin() + waiting, pending.end());
    if (std::ssize(pending) > waiting) continue;
    pending.pop_back();
    if (has_number(type)) continue;
    numbers_[type] = kFirstTableType + static_cast<std::uint32_t>(table_.size());
    table_.push_back(type);
  }
}

void TypeWriter::write_table(Writer& writer) {
  // Defining a recursive sum can bring more types into the table, so that goes first.
  Writer definitions;
  std::size_t next = 0;
  while (next < table_.size()) {
    const TypeId type = table_[next++];
    if (types_.is_recursive(type)) write_constructors(definitions, types_[type]);
  }
  write_varint(writer, table_.size());
  for (const TypeId type : table_) write_entry(writer, type);
  writer.raw(definitions.bytes());
}

void TypeWriter::write_entry(Writer& writer, TypeId id) {
  const Type& type = types_[id];
  if (types_.is_recursive(id)) {
    writer.u8(RecursiveEntry).str(type.name);
  } else if (type.kind == TypeKind::Tuple) {
    write_fields(writer.u8(TupleEntry).str(type.name), type.fields);
  } else if (type.kind == TypeKind::Sum) {
    write_constructors(writer.u8(SumEntry).str(type.name), type);
  } else {
    writer.u8(type.mutability == Mutability::Read ? ReadArrayEntry : UniqueArrayEntry);
    write_reference(writer, type.element);
    write_varint(writer, type.region);
  }
}

void TypeWriter::write_fields(Writer& writer, const std::vector<Field>& fields) {
  write_varint(writer, fields.size());
  for (const Field& field : fields) {
    write_reference(writer, field.type);
    writer.str(field.name).boolean(field.pinned);
  }
}

void TypeWriter::write_constructors(Writer& writer, const Type& sum) {
  write_varint(writer, sum.constructors.size());
  for (const Constructor& constructor : sum.constructors) {
    write_fields(writer.str(constructor.name), constructor.fields);
  }
}

TypeReader::TypeReader(Reader& reader, TypeTable& types) : in_(reader), types_(types) {
  for (std::uint32_t left = read_varint_count(in_); left > 0; --left)
    table_.push_back(read_entry());
  for (const TypeId type : table_) {
    if (types_.is_recursive(type)) types_.define_recursive(type, read_constructors());
  }
}

TypeId TypeReader::read_reference() {
  const std::uint32_t number = read_varint32(in_);
  if (kLeafTags.has(number)) return kLeafTags.member(number);
  if (number < kFirstTableType || number - kFirstTableType >= table_.size()) {
    in_.fail(fmt::format("unknown type {}", number));
  }
  return table_[number - kFirstTableType];
}

TypeId TypeReader::read_entry() {
  switch (const std::uint8_t tag = in_.u8()) {
    case TupleEntry:
      return types_.intern({.kind = TypeKind::Tuple, .name = in_.str(), .fields = read_fields()});
    case SumEntry:
      return types_.intern(
          {.kind = TypeKind::Sum, .name = in_.str(), .constructors = read_constructors()});
    case RecursiveEntry: return types_.declare_recursive(in_.str());
    case ReadArrayEntry:
    case UniqueArrayEntry:
      return types_.intern(
          {.kind = TypeKind::Array,
           .element = read_reference(),
           .mutability = tag == ReadArrayEntry ? Mutability::Read : Mutability::Unique,
           .region = read_varint32(in_)});
    default: in_.fail(fmt::format("unknown type tag {}", tag));
  }
}

std::vector<Field> TypeReader::read_fields() {
  std::vector<Field> fields;
  for (std::uint32_t left = read_varint_count(in_); left > 0; --left) {
    fields.push_back({read_reference(), in_.str(), in_.boolean()});
  }
  return fields;
}

std::vector<Constructor> TypeReader::read_constructors() {
  std::vector<Constructor> constructors;
  for (std::uint32_t left = read_varint_count(in_); left > 0; --left) {
    constructors.push_back({in_.str(), read_fields()});
  }
  return constructors;
}

}  // namespace stagecraft::wide_format
