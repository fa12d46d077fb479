#include "lang/type_system.h"

#include <algorithm>

#include "lang/lexer.h"

namespace stagecraft::lang {

constexpr std::size_t kLongestDescription = 100;

std::optional<std::uint32_t> Variant::field_named(std::string_view field) const {
  for (std::uint32_t i = 0; i < fields.size(); ++i) {
    if (fields[i].name.empty() ? std::to_string(i) == field : fields[i].name == field) return i;
  }
  return std::nullopt;
}

TypeSystem::TypeSystem(TypeTable& table) : table_(table) {
  for (std::uint32_t i = 0; i <= index_of(kHostError); ++i) {
    const TypeId core{i};
    add({.name = core == kUnit   ? "()"
                 : core == kCell ? "Cell"
                                 : std::string(scalar_name(core)),
         .core = core,
         .is_comparable = is_scalar(core)});
  }
  add({.kind = TyNode::Kind::Never, .name = "!", .core = kUnit});
  add({.kind = TyNode::Kind::Poison, .name = "?", .core = kUnit});
}

Ty TypeSystem::add(TyNode node) {
  nodes_.push_back(std::move(node));
  return id_at<Ty>(nodes_.size() - 1);
}

Ty TypeSystem::resolve(Ty type) const {
  while (nodes_[index_of(type)].link != kAny) type = nodes_[index_of(type)].link;
  return type;
}

Ty TypeSystem::unknown_integer(TypeId fallback) {
  return add(
      {.kind = TyNode::Kind::Integer, .name = "integer", .fallback = fallback, .is_open = true});
}

Ty TypeSystem::tuple(const std::vector<Ty>& fields) {
  if (fields.empty()) return leaf(kUnit);
  Variant only;
  for (const Ty field : fields) {
    if (is_vacuous(field)) return field;
    only.fields.push_back({.type = field});
  }
  const Ty type = declare(TyNode::Kind::Tuple, {}, false);
  define(type, {std::move(only)});
  return type;
}

Ty TypeSystem::array(Ty element) {
  if (is_vacuous(element)) return element;
  const Ty type = add({.kind = TyNode::Kind::Array, .holds_array = true});
  define(type, {{.fields = {{.type = element}}}});
  return type;
}

Ty TypeSystem::vector(Ty element) {
  if (is_vacuous(element)) return element;
  const Ty type = array(element);
  set_generic(type, kVectorItem, {element});
  nodes_[index_of(type)].name = "Vec";
  nodes_[index_of(type)].holds_vector = true;
  nodes_[index_of(type)].depth += 2;
  return type;
}

Ty TypeSystem::declare(TyNode::Kind kind, std::string name, bool is_tree) {
  const TypeId core = is_tree ? table_.declare_recursive(name) : kNo<TypeId>;
  if (is_tree) open_trees_.push_back(id_at<Ty>(nodes_.size()));
  return add({.kind = kind,
              .name = std::move(name),
              .core = core,
              .is_tree = is_tree,
              .holds_tree = is_tree,
              .is_comparable = !is_tree});
}

void TypeSystem::set_generic(Ty declared, std::uint32_t item, std::vector<Ty> arguments) {
  TyNode& node = nodes_[index_of(declared)];
  node.generic = item;
  node.arguments = std::move(arguments);
  for (const Ty argument : node.arguments) {
    node.is_open |= (*this)[argument].is_open;
    node.depth = std::max(node.depth, (*this)[argument].depth + 1);
  }
}

void TypeSystem::define(Ty declared, std::vector<Variant> variants) {
  TyNode& node = nodes_[index_of(declared)];
  node.variants = std::move(variants);
  for (std::uint32_t i = 0; node.kind == TyNode::Kind::Enum && i < node.variants.size(); ++i) {
    node.variant_by_name.emplace(node.variants[i].name, i);
  }
  if (node.is_tree) return;
  for (const Variant& variant : node.variants) {
    for (const Member& field : variant.fields) {
      const TyNode& part = (*this)[field.type];
      node.is_open |= part.is_open;
      node.holds_tree |= part.holds_tree;
      node.holds_array |= part.holds_array;
      node.holds_vector |= part.holds_vector;
      node.is_comparable &= part.is_comparable && node.kind != TyNode::Kind::Enum;
      node.depth = std::max(node.depth, part.depth + 1);
      node.size += part.size;
    }
  }
}

void TypeSystem::close_trees() {
  for (const Ty tree : std::exchange(open_trees_, {})) {
    table_.define_recursive((*this)[tree].core, read_only_constructors((*this)[tree].variants));
  }
}

bool TypeSystem::is_integer(Ty type) const {
  const TyNode& node = (*this)[type];
  return node.kind == TyNode::Kind::Integer ||
         (node.kind == TyNode::Kind::Leaf && stagecraft::is_integer(node.core));
}

/// Tuples, arrays and instances that unify are linked too, so that no two types are compared twice.
bool TypeSystem::unify(Ty left, Ty right) {
  using Kind = TyNode::Kind;
  left = resolve(left);
  right = resolve(right);
  if (left == right || is_vacuous(left) || is_vacuous(right)) return true;
  // A leaf or the larger set stays the root, which keeps chains of links short.
  const auto rank = [&](Ty type) {
    return (*this)[type].kind == Kind::Leaf ? UINT32_MAX : (*this)[type].members;
  };
  if (rank(left) < rank(right)) std::swap(left, right);
  TyNode& kept = nodes_[index_of(left)];
  TyNode& other = nodes_[index_of(right)];
  const auto unify_fields = [&](const Member& a, const Member& b) { return unify(a.type, b.type); };
  if (other.kind == Kind::Integer) {
    if (!is_integer(left)) return false;
    if (other.fallback != kI64) kept.fallback = other.fallback;
  } else if (kept.generic && kept.generic == other.generic) {
    const auto agree = [&](Ty a, Ty b) { return unify(a, b); };
    if (kept.is_tree || !std::ranges::equal(kept.arguments, other.arguments, agree)) return false;
  } else if (kept.kind != other.kind || kept.generic != other.generic ||
             (kept.kind != Kind::Tuple && kept.kind != Kind::Array) ||
             !std::equal(kept.fields().begin(), kept.fields().end(), other.fields().begin(),
                         other.fields().end(), unify_fields)) {
    return false;
  }
  other.link = left;
  kept.members += other.members;
  return true;
}

Ty TypeSystem::settle(Ty type) {
  type = resolve(type);
  const TyNode& node = (*this)[type];
  if (node.kind == TyNode::Kind::Integer) {
    const Ty decided = leaf(node.fallback);
    unify(type, decided);
    return decided;
  }
  if (node.is_tree || (!node.name.empty() && !node.generic)) return type;
  if (const auto known = settled_.find(type); known != settled_.end()) return known->second;
  std::vector<Ty> parts = node.arguments;
  if (!node.generic) {
    for (const Member& field : node.fields()) parts.push_back(field.type);
  }
  for (Ty& part : parts) part = settle(part);
  nodes_[index_of(type)].is_open = false;
  return settled_[type] = shapes_.try_emplace({node.kind, node.generic, parts}, type).first->second;
}

std::string TypeSystem::describe(const std::string& name, const std::vector<Ty>& arguments) const {
  std::string text = name;
  describe_arguments(text, arguments);
  return "`" + text + "`";
}

void TypeSystem::describe_arguments(std::string& text, const std::vector<Ty>& arguments) const {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    text += i == 0 ? "<" : ", ";
    if (text.size() > kLongestDescription) {
      text += "...";
      break;
    }
    describe_into(text, arguments[i]);
  }
  if (!arguments.empty()) text += '>';
}

std::string TypeSystem::describe(Ty type) const {
  if ((*this)[type].kind == TyNode::Kind::Integer) return "an integer";
  std::string text;
  describe_into(text, type);
  return "`" + text + "`";
}

void TypeSystem::describe_into(std::string& text, Ty type) const {
  const TyNode& node = (*this)[type];
  if (!node.name.empty()) {
    text += node.name;
    return describe_arguments(text, node.arguments);
  }
  const bool is_array = node.kind == TyNode::Kind::Array;
  text += is_array ? '[' : '(';
  for (const Member& field : node.fields()) {
    if (&field != &node.fields().front()) text += ", ";
    if (text.size() > kLongestDescription) {
      text += "...";
      break;
    }
    describe_into(text, field.type);
  }
  text += is_array ? "]" : node.fields().size() == 1 ? ",)" : ")";
}

std::vector<Field> TypeSystem::core_fields(const Variant& variant, Mutability access) {
  std::vector<Field> fields;
  for (const Member& field : variant.fields) {
    fields.push_back({with_access(owned(field.type), access), field.name, field.is_pinned});
  }
  return fields;
}

std::vector<Constructor> TypeSystem::read_only_constructors(const std::vector<Variant>& variants) {
  std::vector<Constructor> constructors;
  for (const Variant& variant : variants) {
    constructors.push_back({variant.name, core_fields(variant, Mutability::Read)});
  }
  return constructors;
}

TypeId TypeSystem::owned(Ty type) {
  TyNode& node = nodes_[index_of(resolve(type))];
  if (node.core != kNo<TypeId>) return node.core;
  if (node.kind == TyNode::Kind::Integer) {
    node.core = node.fallback;
  } else if (node.is_vector()) {
    const TypeId header = table_.intern(
        {.kind = TypeKind::Tuple,
         .name = std::string(kVectorHeader),
         .fields = {{table_.array(view(node.element())), "items"}, {kI64, "length"}}});
    node.core = table_.array(header, Mutability::Unique);
  } else if (node.kind == TyNode::Kind::Array) {
    node.core = table_.array(view(node.element()), Mutability::Unique);
  } else if (node.kind == TyNode::Kind::Enum) {
    const TypeId read_only = table_.intern({.kind = TypeKind::Sum,
                                            .name = node.name,
                                            .constructors = read_only_constructors(node.variants)});
    node.core = with_access(read_only, Mutability::Unique);
  } else {
    node.core = table_.intern({.kind = TypeKind::Tuple,
                               .name = node.name,
                               .fields = core_fields(node.variants.front(), Mutability::Unique)});
  }
  return node.core;
}

TypeId TypeSystem::with_access(TypeId type, Mutability access) {
  if (!table_.holds_array(type)) return type;
  if (const auto known = accessed_.find({type, access}); known != accessed_.end()) {
    return known->second;
  }
  Type changed = table_[type];
  if (changed.kind == TypeKind::Array) changed.mutability = access;
  for (Field& field : changed.fields) field.type = with_access(field.type, access);
  for (Constructor& constructor : changed.constructors) {
    for (Field& field : constructor.fields) field.type = with_access(field.type, access);
  }
  return accessed_[{type, access}] = table_.intern(std::move(changed));
}

}  // namespace stagecraft::lang
