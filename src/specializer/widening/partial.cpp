#include "specializer/widening/partial.h"

#include <algorithm>
#include <utility>

#include "core/diagnostic.h"
#include "specializer/widening/deep_stack.h"

namespace stagecraft::widening {

namespace {

Hash hash_parts(Hash seed, std::span<const Partial> parts) {
  for (const Partial& part : parts) seed = mix(seed, part.bits);
  return seed;
}

}  // namespace

void Store::check_depth(std::uint32_t depth) const {
  check_stack();
  if (depth <= max_depth_) return;
  refuse("NestingTooDeep",
         "a static value is nested more than " + std::to_string(max_depth_) + " deep", {},
         "hold a long sequence in an array");
}

Partial Store::aggregate(TypeId type, std::uint32_t constructor, std::span<const Partial> fields) {
  Node node{type, static_cast<std::uint32_t>(fields_.size()),
            static_cast<std::uint32_t>(fields.size()), constructor};
  bool has_holes = false;
  for (const Partial& field : fields) {
    node.has_slots |= has_slots(field);
    node.open_size += open_size(field);
    has_holes |= field.has_holes;
  }
  const auto fresh = static_cast<std::uint32_t>(nodes_.size());
  const auto equals = [&](std::uint32_t other) {
    const Node& found = nodes_[other];
    return found.type == type && found.constructor == constructor &&
           std::ranges::equal(fields, std::span(fields_).subspan(found.first, found.count), same);
  };
  const Hash head = Hash{index_of(type)} << 32 | constructor;
  const std::uint32_t id =
      has_holes ? fresh : node_index_.find_or_add(hash_parts(mix(head, 0), fields), fresh, equals);
  if (id == fresh) {
    nodes_.push_back(node);
    fields_.insert(fields_.end(), fields.begin(), fields.end());
  }
  return {id, type, Partial::Kind::Aggregate, has_holes};
}

Partial Store::table(TypeId type, std::vector<Partial> elements) {
  Table made{static_cast<std::uint32_t>(elements.size()), types_[type].element};
  if (is_scalar(made.element)) {
    const std::size_t width = byte_width(made.element);
    made.packed.resize(width * elements.size());
    for (std::size_t at = 0; at < elements.size(); ++at) {
      store_scalar(made.element, elements[at].bits, made.packed.data() + width * at, false);
    }
  } else {
    made.items = std::move(elements);
  }
  return intern(type, std::move(made));
}

Partial Store::intern(TypeId type, Table table) {
  const Hash hash = hash_parts(table_hash(table.packed), table.items);
  const auto fresh = static_cast<std::uint32_t>(tables_.size());
  const std::uint32_t id = table_index_.find_or_add(hash, fresh, [&](std::uint32_t other) {
    const Table& found = tables_[other];
    return found.element == table.element && found.length == table.length &&
           found.packed == table.packed && std::ranges::equal(found.items, table.items, same);
  });
  if (id == fresh) tables_.push_back(std::move(table));
  return {id, type, Partial::Kind::Table, false};
}

Partial Store::slice(const Partial& array, Stretch part) {
  if (array.kind == Partial::Kind::Slot) {
    part.first += window(array, 0).first;
    const auto [found, is_new] = slices_.try_emplace({UINT64_MAX, part}, windows_.size() + 1);
    if (is_new) windows_.push_back(part);
    return {found->second << 32 | slot_index(array), array.type, array.kind};
  }
  const Table& table = tables_[array.bits];
  if (part.count == table.length) return array;
  const Table made{part.count,
                   table.element,
                   {},
                   {},
                   table.whole.value_or(array.bits),
                   table.first + part.first};
  const auto [found, is_new] =
      slices_.try_emplace({*made.whole, {made.first, made.length}}, tables_.size());
  if (is_new) tables_.push_back(made);
  return {found->second, array.type, array.kind};
}

Partial Store::element(const Partial& table, std::uint32_t index) const {
  index += tables_[table.bits].first;
  const Table& found = tables_[tables_[table.bits].whole.value_or(table.bits)];
  if (!is_scalar(found.element)) return found.items[index];
  const std::uint8_t* bytes = found.packed.data() + std::size_t{byte_width(found.element)} * index;
  return Partial::known(found.element, load_scalar(found.element, bytes, false));
}

Partial Store::from_value(const Value& value, std::uint32_t depth) {
  check_depth(depth);
  const TypeId type = value.type();
  // Canonical bytes have one NaN, so the residual may not depend on which one was given.
  if (is_leaf(type)) return Partial::known(type, with_canonical_nan(type, value.bits()));
  std::vector<Partial> parts;
  if (types_[type].kind != TypeKind::Array) {
    for (const Value& field : value.fields()) parts.push_back(from_value(field, depth + 1));
    return aggregate(type, value.constructor(), parts);
  }
  if (const TypeId element = types_[type].element; is_integer(element)) {
    const ByteSpan bytes = value.packed();
    return intern(type, {static_cast<std::uint32_t>(value.length()), element,
                         Bytes(bytes.begin(), bytes.end())});
  }
  for (std::size_t at = 0; at < value.length(); ++at)
    parts.push_back(from_value(value.element(at), depth + 1));
  return table(type, std::move(parts));
}

Value Store::to_value(const Partial& value) const {
  if (value.is_known()) return {value.type, value.bits};
  check_stack();
  std::vector<Value> parts;
  if (value.kind == Partial::Kind::Aggregate) {
    for (std::uint32_t at = 0; at < count(value); ++at) parts.push_back(to_value(field(value, at)));
    return Value::aggregate(value.type, constructor(value), std::move(parts));
  }
  const Table& found = tables_[value.bits];
  if (is_integer(found.element) && !found.whole)
    return Value::packed_array(types_, value.type, found.packed);
  for (std::uint32_t at = 0; at < found.length; ++at) parts.push_back(to_value(element(value, at)));
  return Value::array(types_, value.type, std::move(parts));
}

Partial Store::from_input(const Value& value) {
  std::size_t table = tables_.size();
  const Partial made = from_value(value);
  while (table < tables_.size()) input_tables_.push_back(table++);
  return made;
}

void Store::for_each_input_number(const std::function<void(Bits)>& visit) const {
  for (const std::size_t at : input_tables_) {
    const Table& table = tables_[at];
    if (!is_integer(table.element)) continue;
    const TypeId type = byte_width(table.element) == 1 ? kU32 : table.element;
    for (std::size_t end = byte_width(type); end <= table.packed.size(); end += byte_width(type)) {
      visit(load_scalar(type, &table.packed[end - byte_width(type)], false));
    }
  }
}

std::size_t Store::total_size() const {
  std::size_t total = size();
  for (const Table& table : tables_) total += table.whole ? 1 : table.length;
  return total;
}

}  // namespace stagecraft::widening
