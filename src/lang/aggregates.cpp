#include "lang/aggregates.h"

#include <fmt/format.h>

#include <algorithm>

namespace stagecraft::lang {

void emit_count(FunctionBuilder& builder, Count count, Join& done, Span span,
                const std::function<void(const Operand&, Join&)>& body) {
  if (builder.is_dead()) return;
  const TypeId type = builder.type_of(count.first);
  const std::size_t counter = builder.add_slot(count.first, count.name, count.is_pinned);
  const auto go_on_if = [&](Op comparison) {
    Join inside = builder.join();
    const Operand holds =
        builder.emit(comparison, {builder.slot(counter).value, count.last}, kBool, span);
    builder.branch(holds, inside, done, span);
    builder.land(inside, span);
  };
  // An inclusive count tests before it steps, since its last value may be the largest of the type.
  if (count.is_inclusive) go_on_if(Op::Le);
  count.assigned.push_back(counter);
  const LoopHeader header = builder.begin_loop(std::move(count.assigned), span);
  const Operand index = builder.slot(counter).value;
  if (!count.is_inclusive) go_on_if(Op::Lt);
  Join next = builder.join();
  body(index, next);
  builder.land(next, span);
  if (count.is_inclusive) go_on_if(Op::Lt);
  const Operand following = builder.emit(Op::Add, {index, Operand::literal(type, 1)}, type, span);
  builder.label(following, count.name.text);
  builder.slot(counter).value = following;
  builder.repeat(header, span);
}

const Aggregates::Parts* Aggregates::parts_of(const Operand& operand) const {
  if (!operand.is_local()) return nullptr;
  const auto found = parts_.find(operand.local_id());
  return found == parts_.end() ? nullptr : &found->second;
}

std::optional<Value> Aggregates::constant_of(const Operand& operand) const {
  if (operand.kind == Operand::Kind::Literal) return Value(operand.type, operand.bits);
  if (operand.kind == Operand::Kind::Constant) return module_.program.constants[operand.bits];
  const Parts* parts = parts_of(operand);
  return parts == nullptr ? std::nullopt : parts->constant;
}

Operand Aggregates::construct(TypeId type, std::uint32_t constructor, std::vector<Operand> fields,
                              Span span) {
  if (builder_.is_dead() || type == kUnit) return {};
  const bool is_tuple = types_[type].kind == TypeKind::Tuple;
  if (const std::optional<Operand> whole = is_tuple ? reassembled(type, fields) : std::nullopt) {
    return *whole;
  }
  Parts parts{constructor, fields};
  std::vector<Value> values;
  for (const Operand& field : fields) {
    if (std::optional<Value> value = constant_of(field)) values.push_back(std::move(*value));
  }
  // A tree may share its parts, so that as a constant it could be exponentially large.
  if (values.size() == fields.size() && !types_.holds_tree(type)) {
    parts.constant = Value::aggregate(type, constructor, std::move(values));
  }
  const Operand result = builder_.emit({.op = is_tuple ? Op::Tuple : Op::Construct,
                                        .index = constructor,
                                        .operands = std::move(fields)},
                                       type, span);
  parts_.emplace(result.local_id(), std::move(parts));
  return result;
}

/// The tuple that these are the fields of. This is what lets a call with `inout` results be a tail
/// call.
std::optional<Operand> Aggregates::reassembled(TypeId type,
                                               const std::vector<Operand>& fields) const {
  std::optional<Operand> whole;
  for (std::uint32_t i = 0; i < fields.size(); ++i) {
    if (!fields[i].is_local()) return std::nullopt;
    const auto source = projections_.find(fields[i].local_id());
    if (source == projections_.end()) return std::nullopt;
    if (!whole) whole = source->second.first;
    if (source->second != std::pair(*whole, i)) return std::nullopt;
  }
  return whole && builder_.type_of(*whole) == type ? whole : std::nullopt;
}

Operand Aggregates::assemble(TypeId type, std::uint32_t constructor, std::vector<Operand> fields,
                             Span span) {
  if (builder_.is_dead()) return {};
  const auto holds = [&](const Operand& f) { return types_.holds_array(builder_.type_of(f)); };
  const auto owns = [&](const Operand& f) { return owns_arrays(f); };
  if (types_.is_recursive(type)) {
    for (Operand& field : fields) field = freeze(field, span);
  } else if (are_views(fields)) {
    for (Operand& field : fields) field = view(field, span);
    type = module_.semantics.types.with_access(type, Mutability::Read);
  } else if (std::any_of(fields.begin(), fields.end(), owns)) {
    for (Operand& field : fields) field = own(field, span);
  } else if (std::any_of(fields.begin(), fields.end(), holds)) {
    type = module_.semantics.types.with_access(type, Mutability::Read);
  }
  return construct(type, constructor, std::move(fields), span);
}

Operand Aggregates::project(const Operand& tuple, std::uint32_t field, Span span) {
  if (builder_.is_dead()) return {};
  if (const Parts* parts = parts_of(tuple)) return parts->fields[field];
  const Field& declared = types_[builder_.type_of(tuple)].fields[field];
  const Operand result =
      builder_.emit({.op = Op::Project, .index = field, .operands = {tuple}}, declared.type, span);
  builder_.label(result, declared.name);
  projections_.emplace(result.local_id(), std::pair(tuple, field));
  return result;
}

Operand Aggregates::with_field(const Operand& tuple, std::uint32_t field, const Operand& value,
                               Span span) {
  const TypeId type = builder_.type_of(tuple);
  const std::vector<Field>& declared = types_[type].fields;
  builder_.label(value, declared[field].name, declared[field].pinned);
  std::vector<Operand> fields;
  for (std::uint32_t i = 0; i < declared.size(); ++i) {
    fields.push_back(i == field ? value : project(tuple, i, span));
  }
  return construct(type, 0, std::move(fields), span);
}

bool Aggregates::owns_arrays(const Operand& operand) {
  const TypeId type = builder_.type_of(operand);
  return module_.semantics.types.with_access(type, Mutability::Read) != type;
}

bool Aggregates::is_borrowed(const Operand& operand) {
  if (!types_.holds_array(builder_.type_of(operand)) || owns_arrays(operand)) return false;
  if (const Parts* parts = parts_of(operand)) {
    return std::ranges::any_of(parts->fields, [&](const Operand& f) { return is_borrowed(f); });
  }
  return operand.is_local() || !module_.literal_constants.contains(operand.bits);
}

bool Aggregates::has_no_arrays(const Operand& operand) const {
  if (!types_.holds_array(builder_.type_of(operand))) return true;
  const Parts* parts = parts_of(operand);
  return parts != nullptr &&
         std::ranges::all_of(parts->fields, [&](const Operand& f) { return has_no_arrays(f); });
}

bool Aggregates::are_views(const std::vector<Operand>& operands) {
  const auto is_owner = [&](const Operand& each) {
    return owns_arrays(each) && !has_no_arrays(each);
  };
  return std::ranges::none_of(operands, is_owner) &&
         std::ranges::any_of(operands, [&](const Operand& each) { return is_borrowed(each); });
}

/// Applies ArrayView, ArrayOwn or ArrayCopy to every array in the operand. Use makes them empty,
/// and ArrayOpen is for `detached`.
Operand Aggregates::convert_arrays(const Operand& operand, Op op, Span span) {
  const TypeId from = builder_.type_of(operand);
  if (builder_.is_dead() || !types_.holds_array(from)) return operand;
  const TypeId to = module_.semantics.types.with_access(
      from, op == Op::ArrayView || op == Op::Use ? Mutability::Read : Mutability::Unique);
  const Type& type = types_[from];
  if (type.kind == TypeKind::Array) {
    if (op == Op::ArrayCopy) return copy_array(operand, span);
    if (op == Op::ArrayOpen) {
      const Operand header =
          builder_.emit(op, {operand, Operand::literal(kI64, 0)}, type.element, span);
      return builder_.emit(Op::ArrayNew, {Operand::literal(kI64, 1), header}, to, span);
    }
    if (op == Op::Use) return module_.add_constant(Value::array(types_, to, {}), false);
    return builder_.emit(op, {operand}, to, span);
  }
  const auto rebuilt = [&](std::uint32_t constructor, std::vector<Operand> fields) {
    for (Operand& field : fields) field = convert_arrays(field, op, span);
    return construct(to, constructor, std::move(fields), span);
  };
  if (type.kind == TypeKind::Tuple) {
    std::vector<Operand> fields;
    for (std::uint32_t i = 0; i < type.fields.size(); ++i)
      fields.push_back(project(operand, i, span));
    return rebuilt(0, std::move(fields));
  }
  Join done = builder_.join();
  std::uint32_t constructor = 0;
  for (Edge& arm : builder_.fork(Exit::Case, {operand}, type.constructors.size(), span)) {
    builder_.jump(done, {rebuilt(constructor++, builder_.resume(std::move(arm)))}, span);
  }
  return builder_.land(done, span)[0];
}

Operand Aggregates::view(const Operand& operand, Span span) {
  return owns_arrays(operand) ? convert_arrays(operand, Op::ArrayView, span) : operand;
}

Operand Aggregates::copy(const Operand& operand, Span span) {
  return convert_arrays(operand, Op::ArrayCopy, span);
}

Operand Aggregates::own(const Operand& operand, Span span) {
  const TypeId type = builder_.type_of(operand);
  if (builder_.is_dead() || !types_.holds_array(type) || owns_arrays(operand)) return operand;
  if (const Parts* parts = parts_of(operand)) {
    std::vector<Operand> fields;
    for (const Operand& field : parts->fields) fields.push_back(own(field, span));
    return construct(module_.semantics.types.with_access(type, Mutability::Unique),
                     parts->constructor, std::move(fields), span);
  }
  if (is_borrowed(operand)) {
    const std::string name = builder_.name_of(operand);
    module_.syntax.sources.error(
        "ImplicitCopy",
        fmt::format("this needs an array of its own, but {} is read-only",
                    name.empty() ? "the one given" : "`" + name + "`"),
        span, fmt::format("copies are explicit: write `copy({})`", name.empty() ? "..." : name));
  }
  return copy(operand, span);
}

Operand Aggregates::freeze(const Operand& operand, Span span) {
  return view(operand.is_local() ? own(operand, span) : operand, span);
}

Operand Aggregates::tag(const Operand& sum, Span span) {
  if (builder_.is_dead()) return {};
  if (const Parts* parts = parts_of(sum)) return Operand::literal(kI64, parts->constructor);
  Join done = builder_.join();
  Bits position = 0;
  const std::size_t count = types_[builder_.type_of(sum)].constructors.size();
  for (Edge& arm : builder_.fork(Exit::Case, {sum}, count, span)) {
    builder_.resume(std::move(arm));
    builder_.jump(done, {Operand::literal(kI64, position++)}, span);
  }
  return builder_.land(done, span)[0];
}

void Aggregates::require(const Operand& condition, Join& otherwise, Span span) {
  Join holds = builder_.join();
  builder_.branch(condition, holds, otherwise, span);
  builder_.land(holds, span);
}

void Aggregates::require_equal(const Operand& left, const Operand& right, Join& differ, Span span) {
  const Type& type = types_[builder_.type_of(left)];
  if (builder_.is_dead() || type.kind == TypeKind::Unit) return;
  if (type.kind == TypeKind::Array) {
    const Operand first = elements(left, false, span);
    return require_equal_arrays(first, elements(right, false, span), differ, span);
  }
  if (type.kind == TypeKind::Tuple) {
    for (std::uint32_t i = 0; i < type.fields.size(); ++i) {
      const Operand first = project(left, i, span);
      require_equal(first, project(right, i, span), differ, span);
    }
    return;
  }
  std::vector<Operand> operands{left, right};
  if (type.kind == TypeKind::Sum) operands = {tag(left, span), tag(right, span)};
  require(builder_.emit(Op::Eq, std::move(operands), kBool, span), differ, span);
}

void Aggregates::require_equal_arrays(const Operand& left, const Operand& right, Join& differ,
                                      Span span) {
  const TypeId element = types_[builder_.type_of(left)].element;
  const Operand length = builder_.emit(Op::ArrayLen, {left}, kI64, span);
  require_equal(length, builder_.emit(Op::ArrayLen, {right}, kI64, span), differ, span);
  Join same = builder_.join();
  const Count count{Operand::literal(kI64, 0), length, false, {"index", span}};
  emit_count(builder_, count, same, span, [&](const Operand& index, Join& next) {
    const Operand first = builder_.emit(Op::ArrayGet, {left, index}, element, span);
    require_equal(first, builder_.emit(Op::ArrayGet, {right, index}, element, span), differ, span);
    builder_.jump(next, {}, span);
  });
  builder_.land(same, span);
}

}  // namespace stagecraft::lang
