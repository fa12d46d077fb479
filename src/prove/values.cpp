#include "prove/values.h"

#include "core/state.h"

namespace stagecraft::prove {

Term Values::constant(const Value& value) {
  const TypeId type = value.type();
  if (type == kUnit) return t_.tuple({});
  if (is_leaf(type)) return t_.number(width_of(type), with_canonical_nan(type, value.bits()));
  TermList parts;
  if (types_[type].kind != TypeKind::Array) {
    for (const Value& field : value.fields()) parts.push_back(constant(field));
    if (types_[type].kind == TypeKind::Tuple) return t_.tuple(std::move(parts));
    return construct(type, value.constructor(), std::move(parts));
  }
  const Term length = t_.number(32, value.length());
  if (layout(types_[type].element) != nullptr)
    return array(t_.data(abi::encode_array(types_, value)), length);
  for (std::size_t i = 0; i < value.length(); ++i) parts.push_back(constant(value.element(i)));
  return array(t_.tuple(std::move(parts)), length);
}

Term Values::construct(TypeId type, std::uint32_t constructor, TermList fields) {
  TermList parts(1 + types_[type].constructors.size(), t_.absent());
  parts[0] = t_.number(32, constructor);
  const Term chosen = parts[1 + constructor] = t_.tuple(std::move(fields));
  if (!types_.is_recursive(type)) return t_.tuple(std::move(parts));
  if (chosen->is_static()) return t_.key(t_.tuple(std::move(parts)));
  parts[0] = t_.key(parts[0]);
  return t_.tuple(std::move(parts));
}

Term Values::assemble(TypeId type, const Reader& next, Term& is_valid) {
  return assemble_if(t_.truth(true), type, next, is_valid);
}

Term Values::assemble_if(Term is_active, TypeId type, const Reader& next, Term& is_valid) {
  const Type& described = types_[type];
  if (type != kUnit && (is_leaf(type) || described.kind == TypeKind::Array))
    return next(type, is_active);
  const auto fields = [&](std::uint32_t constructor, Term is_chosen) {
    TermList parts;
    for (const Field& field : types_.fields(type, constructor))
      parts.push_back(assemble_if(is_chosen, field.type, next, is_valid));
    return is_chosen->is(0) ? t_.absent() : t_.tuple(std::move(parts));
  };
  if (described.kind != TypeKind::Sum) return fields(0, is_active);
  const Term tag = next(kU32, is_active);
  const Term is_in_range = t_.below(tag, t_.like(tag, described.constructors.size()));
  is_valid = t_.both(is_valid, t_.either(t_.invert(is_active), is_in_range));
  TermList parts{tag};
  for (std::uint32_t each = 0; each < described.constructors.size(); ++each)
    parts.push_back(fields(each, t_.both(is_active, t_.equal(tag, t_.like(tag, each)))));
  return t_.tuple(std::move(parts));
}

Term Values::accept(TypeId leaf, Term raw) {
  if (leaf == kBool) return t_.nonzero(raw);
  return is_float(leaf) ? t_.canonical(raw) : t_.resize(raw, width_of(leaf));
}

const abi::ElementLayout* Values::layout(TypeId element) {
  const auto [found, is_new] = layouts_.try_emplace(element);
  if (is_new && is_plain_data(types_, element))
    found->second = abi::element_layout(types_, element);
  return found->second ? &*found->second : nullptr;
}

Term Values::load(TypeId element, Term memory, Term address, Term& is_valid) {
  auto offset = layout(element)->offsets.begin();
  const auto next = [&](TypeId leaf, Term is_active) {
    const Bits at = *offset++;
    if (is_active->is(0)) return t_.number(width_of(leaf), 0);
    return accept(leaf, t_.load(memory, t_.add(address, at), 8 * byte_width(leaf)));
  };
  return assemble(element, next, is_valid);
}

void Values::visit_leaves(Term is_active, TypeId type, Term value,
                          const std::function<void(Term, TypeId, Term)>& visit) {
  if (value != nullptr && value->kind == Kind::Absent) value = nullptr;
  const Type& described = types_[type];
  if (type != kUnit && (is_leaf(type) || described.kind == TypeKind::Array))
    return visit(is_active, type, value);
  const auto part = [](Term whole, std::size_t index) {
    return whole == nullptr || whole->kind == Kind::Absent ? nullptr : whole->at(index);
  };
  const auto fields = [&](std::uint32_t constructor, Term is_chosen, Term tuple) {
    std::size_t index = 0;
    for (const Field& field : types_.fields(type, constructor))
      visit_leaves(is_chosen, field.type, part(tuple, index++), visit);
  };
  if (described.kind != TypeKind::Sum) return fields(0, is_active, value);
  const Term tag = part(value, 0);
  visit(is_active, kU32, tag);
  for (std::uint32_t each = 0; each < described.constructors.size(); ++each) {
    const Term is_chosen =
        tag == nullptr ? is_active : t_.both(is_active, t_.equal(tag, t_.like(tag, each)));
    fields(each, is_chosen, part(value, 1 + each));
  }
}

Term Values::store(TypeId element, Term memory, Term address, Term value) {
  auto offset = layout(element)->offsets.begin();
  visit_leaves(t_.truth(true), element, value, [&](Term, TypeId type, Term leaf) {
    const Bits at = *offset++;
    if (leaf != nullptr)
      memory = t_.store(memory, t_.add(address, at), t_.resize(leaf, 8 * byte_width(type)));
  });
  return memory;
}

void Values::observe(TypeId type, Term value, const Storage& storage, TermList& seen) {
  const Term zero = t_.number(64, 0);
  visit_leaves(t_.truth(true), type, value, [&](Term is_active, TypeId part, Term leaf) {
    if (is_leaf(part)) {
      if (leaf == nullptr) return seen.push_back(zero);
      leaf = is_float(part) ? t_.canonical(leaf)
                            : t_.resize(leaf, std::max<unsigned>(32, leaf->width), is_signed(part));
      return seen.push_back(t_.ite(is_active, t_.resize(leaf, 64), zero));
    }
    const TypeId element = types_[part].element;
    if (layout(element) == nullptr)
      throw Undecided("it does not model arrays of arrays or cells that the host sees");
    const Term none = t_.number(32, 0);
    const Term length = leaf == nullptr ? none : t_.ite(is_active, leaf->at(2), none);
    seen.push_back(t_.resize(length, 64));
    observe_elements(
        element,
        leaf == nullptr ? t_.zeros()
                        : t_.shifted(storage(leaf), t_.scale(leaf->at(1), layout(element)->stride)),
        length, seen);
  });
}

void Values::observe_elements(TypeId element, Term memory, Term length, TermList& seen) {
  Term ignored = t_.truth(true);
  const std::size_t first = seen.size();
  const Term index = length->high == 1 ? t_.number(32, 0) : position_;
  observe(element, load(element, memory, t_.scale(index, layout(element)->stride), ignored), {},
          seen);
  for (Term& leaf : std::span(seen).subspan(first))
    leaf = t_.ite(t_.below(index, length), leaf, t_.like(leaf, 0));
}

}  // namespace stagecraft::prove
