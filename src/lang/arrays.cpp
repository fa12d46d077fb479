// Making and copying arrays, and all that a vector does. Each inner array belongs to one element.
#include "lang/aggregates.h"

namespace stagecraft::lang {
namespace {

constexpr Bits kFirstCapacity = 4;

Operand number(Bits value) { return Operand::literal(kI64, value); }

}  // namespace

Operand Aggregates::array(TypeId type, const std::vector<Operand>& elements, Span span) {
  if (builder_.is_dead()) return {};
  const TypeId read_only = types_.array(types_[type].element);
  std::vector<Value> values;
  for (const Operand& element : elements) {
    if (const auto value = constant_of(element)) {
      values.push_back(retype(*value, types_, types_[type].element));
    }
  }
  if (values.size() == elements.size()) {
    return module_.add_constant(Value::array(types_, read_only, std::move(values)), true);
  }
  const bool is_nested = types_.is_nested(type);
  const Operand first = is_nested ? blank(type, elements[0], span) : freeze(elements[0], span);
  const Operand result = builder_.emit(Op::ArrayNew, {number(elements.size()), first}, type, span);
  for (std::size_t i = is_nested ? 0 : 1; i < elements.size(); ++i) {
    const Operand element = stored(type, elements[i], span);
    builder_.emit(Op::ArraySet, {result, number(i), element}, kUnit, span);
  }
  return result;
}

Operand Aggregates::repeat(TypeId type, const Operand& element, const Operand& length, Span span) {
  if (!types_.is_nested(type))
    return builder_.emit(Op::ArrayNew, {length, freeze(element, span)}, type, span);
  const Operand made =
      builder_.emit(Op::ArrayNew, {length, blank(type, element, span)}, type, span);
  for_each_index(number(0), length, span, [&](const Operand& index) {
    builder_.emit(Op::ArraySet, {made, index, view(copy(element, span), span)}, kUnit, span);
  });
  return made;
}

Operand Aggregates::stored(TypeId array, const Operand& element, Span span) {
  return types_.is_nested(array) ? view(own(element, span), span) : freeze(element, span);
}

Operand Aggregates::blank(TypeId array, const Operand& like, Span span) {
  const TypeId type = types_[array].element;
  if (is_scalar(type)) return Operand::literal(type, 0);
  return types_.is_nested(array) ? convert_arrays(like, Op::Use, span) : like;
}

void Aggregates::for_each_index(const Operand& first, const Operand& end, Span span,
                                const std::function<void(const Operand&)>& body) {
  Join done = builder_.join();
  emit_count(builder_, {first, end, false, {"index", span}}, done, span,
             [&](const Operand& index, Join& next) {
               body(index);
               builder_.jump(next, {}, span);
             });
  builder_.land(done, span);
}

Operand Aggregates::copy_array(const Operand& array, Span span) {
  const TypeId type =
      module_.semantics.types.with_access(builder_.type_of(array), Mutability::Unique);
  if (is_vector(type)) return vector(type, copy_array(elements(array, false, span), span), span);
  if (!types_.is_nested(type)) return builder_.emit(Op::ArrayCopy, {array}, type, span);
  const Operand count = length(array, span);
  Join empty = builder_.join();
  Join done = builder_.join();
  require(builder_.emit(Op::Ne, {count, number(0)}, kBool, span), empty, span);
  const Operand unused = blank(type, element(array, number(0), false, span), span);
  const Operand made = builder_.emit(Op::ArrayNew, {count, unused}, type, span);
  for_each_index(number(0), count, span, [&](const Operand& index) {
    const Operand part = view(copy(element(array, index, false, span), span), span);
    builder_.emit(Op::ArraySet, {made, index, part}, kUnit, span);
  });
  builder_.jump(done, {made}, span);
  builder_.land(empty, span);
  builder_.jump(done, {builder_.emit(Op::ArrayCopy, {array}, type, span)}, span);
  return builder_.land(done, span)[0];
}

Operand Aggregates::element(const Operand& array, const Operand& index, bool writes, Span span) {
  const TypeId type = builder_.type_of(array);
  const bool opens = writes && types_.is_nested(type) && owns_arrays(array);
  const Operand part = builder_.emit(opens ? Op::ArrayOpen : Op::ArrayGet, {array, index},
                                     types_[type].element, span);
  return opens ? convert_arrays(part, Op::ArrayOwn, span) : part;
}

TypeId Aggregates::items_type(TypeId vector) {
  return module_.semantics.types.with_access(types_.fields(types_[vector].element)[0].type,
                                             Mutability::Unique);
}

Operand Aggregates::vector_header(TypeId vector, const Operand& items, const Operand& length,
                                  Span span) {
  return construct(types_[vector].element, 0, {view(items, span), length}, span);
}

Operand Aggregates::vector(TypeId type, const Operand& array, Span span) {
  const Operand header = vector_header(type, array, length(array, span), span);
  return builder_.emit(Op::ArrayNew, {number(1), header}, type, span);
}

std::pair<Operand, Operand> Aggregates::open_vector(const Operand& vector, Span span) {
  const TypeId type = types_[builder_.type_of(vector)].element;
  const Operand header = builder_.emit(Op::ArrayOpen, {vector, number(0)}, type, span);
  const Operand items = convert_arrays(project(header, 0, span), Op::ArrayOwn, span);
  return {items, project(header, 1, span)};
}

void Aggregates::set_vector(const Operand& vector, const Operand& items, const Operand& length,
                            Span span) {
  const Operand header = vector_header(builder_.type_of(vector), items, length, span);
  builder_.emit(Op::ArraySet, {vector, number(0), header}, kUnit, span);
}

void Aggregates::take_over(const Operand& vector, const Operand& source, Span span) {
  const auto [items, count] = open_vector(source, span);
  set_vector(vector, items, count, span);
}

Operand Aggregates::elements(const Operand& array, bool writes, Span span) {
  if (builder_.is_dead() || !is_vector(builder_.type_of(array))) return array;
  std::pair<Operand, Operand> parts;
  if (writes && owns_arrays(array)) {
    parts = open_vector(array, span);
  } else {
    const Operand header = element(array, number(0), false, span);
    parts = {project(header, 0, span), project(header, 1, span)};
  }
  return builder_.emit(Op::ArraySlice, {parts.first, number(0), parts.second},
                       builder_.type_of(parts.first), span);
}

Operand Aggregates::length(const Operand& array, Span span) {
  if (!is_vector(builder_.type_of(array))) return builder_.emit(Op::ArrayLen, {array}, kI64, span);
  return project(element(array, number(0), false, span), 1, span);
}

/// Twice as long, or one longer at the limit, which raises Bounds.
Operand Aggregates::grown(const Operand& items, const Operand& like, Span span) {
  const TypeId type = builder_.type_of(items);
  const auto compute = [&](Op op, const Operand& left, const Operand& right) {
    return builder_.emit(op, {left, right}, kI64, span);
  };
  const Operand count = length(items, span);
  const Operand doubled = compute(Op::Min, compute(Op::Add, count, count), number(kMaxArrayLength));
  const Operand least =
      compute(Op::Max, compute(Op::Add, count, number(1)), number(kFirstCapacity));
  const Operand capacity = compute(Op::Max, doubled, least);
  const Operand larger =
      builder_.emit(Op::ArrayNew, {capacity, blank(type, like, span)}, type, span);
  if (types_.is_nested(type)) {
    for_each_index(number(0), count, span, [&](const Operand& index) {
      const Operand part = builder_.emit(Op::ArrayOpen, {items, index}, types_[type].element, span);
      builder_.emit(Op::ArraySet, {larger, index, part}, kUnit, span);
    });
  } else {
    const Operand front = builder_.emit(Op::ArraySlice, {larger, number(0), count}, type, span);
    builder_.emit(Op::ArrayMove, {front, items}, kUnit, span);
  }
  return larger;
}

void Aggregates::push(const Operand& vector, const Operand& element, Span span) {
  const Operand added = stored(items_type(builder_.type_of(vector)), element, span);
  const std::pair opened = open_vector(vector, span);
  const Operand& items = opened.first;
  const Operand& count = opened.second;
  const Operand longer = builder_.emit(Op::Add, {count, number(1)}, kI64, span);
  Join full = builder_.join();
  Join done = builder_.join();
  // Each path ends by itself, so that the common one is seen to leave the items where they are.
  const auto append_to = [&](const Operand& room) {
    builder_.emit(Op::ArraySet, {room, count, added}, kUnit, span);
    set_vector(vector, room, longer, span);
    builder_.jump(done, {}, span);
  };
  require(builder_.emit(Op::Lt, {count, length(items, span)}, kBool, span), full, span);
  append_to(items);
  builder_.land(full, span);
  append_to(grown(items, added, span));
  builder_.land(done, span);
}

Operand Aggregates::pop(const Operand& vector, Span span) {
  const auto [items, count] = open_vector(vector, span);
  const TypeId type = builder_.type_of(items);
  const Operand last = builder_.emit(Op::Sub, {count, number(1)}, kI64, span);
  const Operand taken = element(items, last, true, span);
  if (types_.is_nested(type))
    builder_.emit(Op::ArraySet, {items, last, blank(type, taken, span)}, kUnit, span);
  set_vector(vector, items, last, span);
  // The arrays beside a tree may be constants.
  return owns_arrays(taken) ? taken : copy(taken, span);
}

void Aggregates::truncate(const Operand& vector, const Operand& length, Span span) {
  const auto [items, count] = open_vector(vector, span);
  const TypeId type = builder_.type_of(items);
  const Operand kept = builder_.emit(Op::Min, {length, count}, kI64, span);
  builder_.emit(Op::ArraySlice, {items, kept, count}, type, span);  // Bounds, if it is negative.
  if (types_.is_nested(type)) {
    for_each_index(kept, count, span, [&, array = items](const Operand& index) {
      const Operand unused = blank(type, element(array, index, true, span), span);
      builder_.emit(Op::ArraySet, {array, index, unused}, kUnit, span);
    });
  }
  set_vector(vector, items, kept, span);
}

void Aggregates::extend(const Operand& vector, const Operand& source, Span span) {
  for_each_index(number(0), length(source, span), span, [&](const Operand& index) {
    push(vector, copy(element(source, index, false, span), span), span);
  });
}

}  // namespace stagecraft::lang
