#include "core/state.h"

#include <algorithm>
#include <numeric>

#include "core/abi.h"
#include "core/type_shape.h"

namespace stagecraft {
namespace {

constexpr std::uint32_t kStateAlignment = sizeof(Bits);

bool is_state_array(const TypeTable& types, const StateVariable& variable) {
  return types[variable.initial.type()].kind == TypeKind::Array;
}

abi::ElementLayout layout_of_one(const TypeTable& types, const StateVariable& variable) {
  const TypeId type = variable.initial.type();
  return abi::element_layout(types, is_state_array(types, variable) ? types[type].element : type);
}

/// Of the values that the program spells out.
Bytes spelled_bytes(const TypeTable& types, const StateVariable& variable,
                    const abi::PlaceArray& place = {}) {
  if (is_state_array(types, variable)) return abi::encode_array(types, variable.initial, place);
  return abi::encode_element(types, variable.initial);
}

bool starts_blank(const TypeTable& types, const StateVariable& variable) {
  return !types.is_nested(variable.initial.type()) &&
         std::ranges::all_of(spelled_bytes(types, variable), std::logical_not());
}

/// Repeats the last `stride` items until there are `size`.
template <class Item>
std::vector<Item> filled_up(std::span<const Item> first, std::size_t stride, std::size_t size) {
  std::vector<Item> all(size);
  std::ranges::copy(first, all.begin());
  for (std::size_t at = first.size(); at < size; ++at) all[at] = all[at - stride];
  return all;
}

}  // namespace

bool is_plain_data(const TypeTable& types, TypeId type) {
  return !types.holds_array(type) && can_be_state(types, type);
}

bool can_be_state(const TypeTable& types, TypeId type) {
  if (is_leaf(type)) return is_scalar(type);
  if (types.holds_tree(type)) return false;
  if (types.holds_array(type) && types[type].kind != TypeKind::Array) return false;
  bool is_plain = true;
  IdVector<TypeId, bool> seen(types.size(), false);
  for_each_new_type(types, type, seen,
                    [&](TypeId part) { is_plain = is_plain && is_scalar(part) == is_leaf(part); });
  return is_plain;
}

StateVariable make_state_variable(const TypeTable& types, std::string name, const Value& initial) {
  const TypeId type = initial.type();
  if (types[type].kind != TypeKind::Array) return {std::move(name), initial};
  if (types.is_nested(type))
    return {std::move(name), initial, static_cast<std::uint32_t>(initial.length())};
  std::size_t count = initial.length();
  while (count > 1 && same_value(initial.element(count - 1), initial.element(count - 2))) --count;
  std::vector<Value> first;
  while (first.size() < count) first.push_back(initial.element(first.size()));
  return {std::move(name), Value::array(types, type, std::move(first)),
          static_cast<std::uint32_t>(initial.length())};
}

std::vector<Value> initial_state(const Program& program) {
  const TypeTable& types = program.types;
  std::vector<Value> values;
  for (const auto& [name, first, length] : program.state) {
    const TypeId type = first.type();
    if (types[type].kind != TypeKind::Array || types.is_nested(type)) {
      values.push_back(first.deep_copy());
    } else if (is_packable(types[type].element)) {
      const std::size_t width = byte_width(types[type].element);
      values.push_back(Value::packed_array(
          types, type, filled_up(ByteSpan(first.packed()), width, width * length)));
    } else {
      values.push_back(Value::array(types, type, filled_up(first.fields(), 1, length)));
    }
  }
  return values;
}

// Blank variables come last, where they take no room in a module's data.
StateLayout lay_out_state(const Program& program) {
  const TypeTable& types = program.types;
  std::vector<std::size_t> order(program.state.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(
      order, [&](std::size_t index) { return !starts_blank(types, program.state[index]); });
  StateLayout layout;
  layout.offsets.resize(order.size());
  layout.sizes.resize(order.size());
  std::uint64_t held = 0;
  for (const std::size_t index : order) {
    const StateVariable& variable = program.state[index];
    const std::uint64_t count = is_state_array(types, variable) ? variable.length : 1;
    const std::uint64_t size = count * layout_of_one(types, variable).stride;
    // The evaluator holds a whole Value for an element that it does not pack.
    held += std::max(size, variable.initial.fields().empty() ? 0 : count * sizeof(Value));
    if (held > kMaxStateBytes) {
      refuse("StateTooLarge", "the program's state takes more than 1 GiB", {},
             "keep large data in the host, and pass it as an `inout` array");
    }
    layout.offsets[index] = layout.bytes;
    layout.sizes[index] = static_cast<std::uint32_t>(size);
    layout.bytes += (std::max(layout.sizes[index], 1U) + kStateAlignment - 1) & -kStateAlignment;
  }
  return layout;
}

Bytes encode_initial_state(const Program& program, const abi::PlaceArray& place) {
  const StateLayout layout = lay_out_state(program);
  Bytes block;
  for (std::size_t index = 0; index < program.state.size(); ++index) {
    const StateVariable& variable = program.state[index];
    if (starts_blank(program.types, variable)) continue;
    const Bytes bytes =
        filled_up(ByteSpan(spelled_bytes(program.types, variable, place)),
                  layout_of_one(program.types, variable).stride, layout.sizes[index]);
    block.resize(layout.offsets[index]);
    block.insert(block.end(), bytes.begin(), bytes.end());
  }
  return block;
}

std::vector<Value> decode_state(const Program& program, ByteSpan block,
                                const abi::FetchArray& fetch) {
  const StateLayout layout = lay_out_state(program);
  std::vector<Value> values;
  for (const StateVariable& variable : program.state) {
    const TypeId type = variable.initial.type();
    const ByteSpan bytes =
        block.subspan(layout.offsets[values.size()], layout.sizes[values.size()]);
    values.push_back(is_state_array(program.types, variable)
                         ? abi::decode_array(program.types, type, variable.length, bytes, fetch)
                         : abi::decode_element(program.types, type, bytes));
  }
  return values;
}

}  // namespace stagecraft
