// Top-level names, and the declarations of types and errors.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/graph.h"
#include "lang/checker.h"
#include "lang/front_end.h"

namespace stagecraft::lang {

void ItemNames::declare(const Name& name, std::uint32_t item) {
  std::vector<Entry>& namesakes = entries_[name.text];
  for (const Entry& earlier : namesakes) {
    if (earlier.span.file != name.span.file) continue;
    syntax_.sources.error("DuplicateName", fmt::format("`{}` is declared twice", name.text),
                          name.span, {}, {{earlier.span, "the other declaration"}});
    return;
  }
  namesakes.push_back({name.span, item});
}

std::optional<std::uint32_t> ItemNames::find(const std::string& text, Span span) const {
  const auto namesakes = entries_.find(text);
  if (namesakes == entries_.end()) return std::nullopt;
  const std::vector<std::uint32_t>& visible = syntax_.files[span.file].visible;
  std::vector<Entry> imported;
  for (const Entry& entry : namesakes->second) {
    if (entry.span.file == span.file) return entry.item;
    if (std::count(visible.begin(), visible.end(), entry.span.file) > 0) imported.push_back(entry);
  }
  if (imported.empty()) return std::nullopt;
  if (imported.size() > 1) {
    syntax_.sources.error("AmbiguousName", fmt::format("two imported files declare `{}`", text),
                          span, "rename one of them",
                          {{imported[0].span, "one"}, {imported[1].span, "the other"}});
  }
  return imported[0].item;
}

void Checker::collect_mentions(TypeExprId id, std::vector<std::uint32_t>& items) {
  const TypeExpr& written = syntax_.type_expressions[id];
  if (const auto item = type_names_.find(written.name, written.span)) items.push_back(*item);
  for (const TypeExprId child : written.children) collect_mentions(child, items);
}

/// An enum on a cycle of declarations is a tree. With the trees as leaves no cycle may be left,
/// and the other types are defined after those they mention.
void Checker::declare_types() {
  const std::vector<TypeItem>& items = syntax_.types;
  for (std::uint32_t i = 0; i < items.size(); ++i) type_names_.declare(items[i].name, i);
  hides_f32_ = std::ranges::any_of(items, [](auto& item) { return item.name.text == "f32"; });
  std::vector<Digraph::Edge> mentions;
  for (std::uint32_t i = 0; i < items.size(); ++i) {
    std::vector<std::uint32_t> mentioned;
    for (const VariantItem& variant : items[i].variants) {
      for (const FieldItem& field : variant.fields) collect_mentions(field.type, mentioned);
    }
    for (const std::uint32_t other : mentioned) {
      const auto hides = [&](const Name& own) { return own.text == items[other].name.text; };
      if (std::ranges::none_of(items[i].type_parameters, hides)) mentions.emplace_back(i, other);
    }
  }

  const Components cycles = strong_components(Digraph(items.size(), mentions));
  for (std::uint32_t i = 0; i < items.size(); ++i) {
    const bool is_enum = items[i].kind == TypeItem::Kind::Enum;
    declares_tree_.push_back(is_enum && cycles.is_cyclic[cycles.of_node[i]]);
    declared_types_.push_back(
        types_.declare(is_enum ? TyNode::Kind::Enum : TyNode::Kind::Struct, items[i].name.text,
                       declares_tree_[i] && items[i].type_parameters.empty()));
    if (!items[i].type_parameters.empty()) declare_generic_type(i);
  }

  std::erase_if(mentions,
                [&](auto edge) { return static_cast<bool>(declares_tree_[edge.second]); });
  const Components layers = strong_components(Digraph(items.size(), mentions));
  std::vector<std::uint32_t> order(items.size());
  std::iota(order.begin(), order.end(), 0U);
  std::sort(order.begin(), order.end(), [&](auto a, auto b) {
    return std::pair(layers.of_node[a], a) < std::pair(layers.of_node[b], b);
  });
  for (const std::uint32_t i : order) {
    if (!layers.is_cyclic[layers.of_node[i]]) {
      define_type(i);
      continue;
    }
    declared_types_[i] =
        error("RecursiveType", fmt::format("`{}` contains itself", items[i].name.text),
              items[i].name.span, "only an enum can be recursive");
  }
  define_tree_instances();
}

void Checker::define_type(std::uint32_t item) {
  const TypeItem& declaration = syntax_.types[item];
  if (builtin_scalar(declaration.name.text) != kUnit) {
    error("DuplicateName", "this is the name of a built-in type", declaration.name.span);
  }
  if (declaration.kind == TypeItem::Kind::Alias) {
    declared_types_[item] = resolve_type(declaration.variants[0].fields[0].type);
    return;
  }
  std::set<std::string> names;
  std::vector<Variant> variants;
  for (const VariantItem& variant : declaration.variants) {
    require_distinct(names, variant.name);
    if (declaration.type_parameters.empty()) variants.push_back(resolve_variant(variant));
  }
  if (!declaration.type_parameters.empty()) return;
  types_.define(declared_types_[item], std::move(variants));
  within_limits(declared_types_[item], declaration.name.span);
}

void Checker::require_distinct(std::set<std::string>& seen, const Name& name) {
  if (name.text.empty() || name.text == "_" || seen.insert(name.text).second) return;
  error("DuplicateName", fmt::format("`{}` appears twice", name.text), name.span);
}

Variant Checker::resolve_variant(const VariantItem& item) {
  Variant variant{item.name.text};
  std::set<std::string> names;
  for (const FieldItem& field : item.fields) {
    require_distinct(names, field.name);
    variant.fields.push_back({field.name.text, resolve_type(field.type), field.is_pinned});
  }
  return variant;
}

TypeId Checker::builtin_scalar(const std::string& name) const {
  return hides_f32_ && name == "f32" ? kUnit : scalar_named(name);
}

std::optional<Ty> Checker::find_type(const std::string& name, Span span) {
  if (type_arguments_ != nullptr && type_arguments_->contains(name))
    return type_arguments_->at(name);
  if (const TypeId scalar = builtin_scalar(name); scalar != kUnit) return leaf(scalar);
  if (const auto item = type_names_.find(name, span)) return declared_types_[*item];
  if (name == "bytes") return bytes_;
  if (name == "Cell") return leaf(kCell);
  return std::nullopt;
}

Ty Checker::resolve_type(TypeExprId id) {
  if (id == kNo<TypeExprId>) return leaf(kUnit);
  const TypeExpr& written = syntax_.type_expressions[id];
  std::vector<Ty> parts;
  ++type_depth_;
  for (const TypeExprId child : written.children) parts.push_back(resolve_type(child));
  --type_depth_;
  if (type_arguments_ != nullptr) charge_instance(1, written.span);
  if (written.kind == TypeExpr::Kind::Tuple)
    return within_limits(types_.tuple(parts), written.span);
  if (written.kind == TypeExpr::Kind::Array) {
    return within_limits(types_.array(parts[0]), written.span);
  }
  if (const std::optional<Ty> named = find_type(written.name, written.span)) {
    return apply_type(*named, std::move(parts), written.span);
  }
  if (written.name == "Vec") {
    if (!has_type_arity("`Vec`", 1, parts.size(), written.span)) return kPoison;
    return within_limits(types_.vector(parts[0]), written.span);
  }
  std::string remedy = remedy_from_library(written.name);
  if (remedy.empty())
    remedy = "the built-in types are i8 to i64, u8 to u64, f32, f64, bool, bytes, Vec<T> and Cell";
  return error("UnknownName", fmt::format("there is no type `{}`", written.name), written.span,
               remedy);
}

Ty Checker::within_limits(Ty type, Span span) {
  // Results and errors wrap a type in one more level.
  constexpr std::size_t kDeepest = kMaxNesting / 2;
  if (types_[type].depth <= kDeepest && types_[type].size <= kMaxTypeFields) return type;
  syntax_.sources.fatal("TypeTooLarge",
                        fmt::format("spelled out, this type has more than {} fields or {} levels",
                                    kMaxTypeFields, kDeepest),
                        span, "keep repeated data in an array");
}

void Checker::declare_errors() {
  std::vector<Variant> variants;
  std::set<std::string> names;
  for (const Constructor& built_in : table_[make_error_type(table_, {})].constructors) {
    names.insert(built_in.name);
    variants.push_back({built_in.name});
  }
  std::vector<Variant> declared;
  for (const VariantItem& item : syntax_.errors) {
    if (declared.size() == kMaxDeclaredErrors) {
      syntax_.sources.fatal("ProgramTooLarge",
                            fmt::format("a program has at most {} errors", kMaxDeclaredErrors),
                            item.name.span);
    }
    require_distinct(names, item.name);
    declared.push_back(resolve_variant(item));
    for (std::size_t i = 0; i < item.fields.size(); ++i) {
      const TyNode& payload = types_[declared.back().fields[i].type];
      if (!payload.holds_array && !payload.holds_tree) continue;
      error("InvalidPayload", "an error's payload holds no arrays and no trees",
            syntax_.type_expressions[item.fields[i].type].span,
            "carry a position, or an enum that names the cause");
    }
  }
  variants.insert(variants.end(), declared.begin(), declared.end());
  out_.error_type = types_.declare(TyNode::Kind::Enum, "error", false);
  types_.define(out_.error_type, std::move(variants));
  types_.set_core(out_.error_type,
                  make_error_type(table_, types_.read_only_constructors(declared)));
}

}  // namespace stagecraft::lang
