// Generic structs and enums. An instance is an ordinary type that remembers its declaration and its
// arguments, and two instances are the same type if those are the same.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lang/checker.h"

namespace stagecraft::lang {

void Checker::declare_generic_type(std::uint32_t item) {
  check_type_parameters(syntax_.types[item].type_parameters);
  std::vector<Variant> variants;
  for (const VariantItem& variant : syntax_.types[item].variants) {
    variants.push_back({variant.name.text});
    for (const FieldItem& field : variant.fields) {
      variants.back().fields.push_back({field.name.text, kPoison});
    }
  }
  types_.set_generic(declared_types_[item], item, {});
  types_.define(declared_types_[item], std::move(variants));
}

void Checker::check_type_parameters(const std::vector<Name>& parameters) {
  std::set<std::string> names;
  for (const Name& parameter : parameters) {
    require_distinct(names, parameter);
    if (scalar_named(parameter.text) == kUnit) continue;
    error("DuplicateName", "this is the name of a built-in type", parameter.span,
          "give the type parameter a name of its own, such as `T`");
  }
}

void Checker::charge_instance(std::size_t work, Span span) {
  instance_work_ += work;
  if (instance_work_ <= kMaxInstanceWork) return;
  syntax_.sources.fatal(
      "TooManyInstances",
      fmt::format("the instances of generic items pass {} expressions, patterns and types here",
                  kMaxInstanceWork),
      span, "use fewer different type arguments, and let a recursion keep its own");
}

Ty Checker::resolve_with(TypeExprId id, const TypeArguments& arguments) {
  const TypeArguments* outer = std::exchange(type_arguments_, &arguments);
  const Ty type = resolve_type(id);
  type_arguments_ = outer;
  return type;
}

bool Checker::has_type_arity(const std::string& name, std::size_t wanted, std::size_t given,
                             Span span) {
  if (given == wanted) return true;
  error("ArityMismatch",
        fmt::format("{} takes {} type argument{}, not {}", name, wanted, wanted == 1 ? "" : "s",
                    given),
        span, wanted == 0 ? "leave them out" : "write one type for each parameter between `< >`");
  return false;
}

Ty Checker::apply_type(Ty named, std::vector<Ty> arguments, Span span) {
  const TyNode& declared = types_[named];
  if (named == kPoison || (!declared.is_template() && arguments.empty())) return named;
  const std::uint32_t item = declared.generic.value_or(0);
  const std::size_t count = declared.is_template() ? syntax_.types[item].type_parameters.size() : 0;
  if (!has_type_arity(types_.describe(named), count, arguments.size(), span)) return kPoison;
  const bool is_tree = declares_tree_[item];
  for (Ty& argument : arguments) {
    if (types_.is_vacuous(argument)) return kPoison;
    // A tree has its Core type from the start, so it cannot wait for a literal's type.
    argument = is_tree || !types_[argument].is_open ? types_.settle(argument) : argument;
  }
  const auto [entry, is_new] = type_instances_.try_emplace({item, arguments});
  if (!is_new) return entry->second;
  const Ty instance = entry->second = types_.declare(declared.kind, declared.name, is_tree);
  types_.set_generic(instance, item, std::move(arguments));
  if (is_tree) {
    undefined_trees_.emplace_back(instance, span);
    if (!defers_trees_) define_tree_instances();
  } else {
    define_instance(instance, span);
  }
  return within_limits(instance, span);
}

void Checker::define_instance(Ty instance, Span span) {
  const TypeItem& declaration = syntax_.types[*types_[instance].generic];
  if (++type_depth_ > 2 * kMaxNesting) {
    syntax_.sources.fatal("NestingTooDeep",
                          fmt::format("types nest more than {} levels deep here", 2 * kMaxNesting),
                          span, "nest fewer generic types in one another");
  }
  charge_instance(declaration.variants.size() + declaration.type_parameters.size(), span);
  TypeArguments arguments;
  for (std::size_t i = 0; i < declaration.type_parameters.size(); ++i) {
    arguments[declaration.type_parameters[i].text] = types_[instance].arguments[i];
  }
  const TypeArguments* outer = std::exchange(type_arguments_, &arguments);
  const bool deferred = std::exchange(defers_trees_, true);
  std::vector<Variant> variants;
  for (const VariantItem& variant : declaration.variants) {
    variants.push_back(resolve_variant(variant));
  }
  types_.define(instance, std::move(variants));
  type_arguments_ = outer;
  --type_depth_;
  if (!deferred) define_tree_instances();
}

/// A tree's fields may name any type, so they wait until no other definition is under way.
void Checker::define_tree_instances() {
  defers_trees_ = true;
  while (!undefined_trees_.empty()) {
    const auto [tree, span] = undefined_trees_.back();
    undefined_trees_.pop_back();
    define_instance(tree, span);
  }
  types_.close_trees();
  defers_trees_ = false;
}

/// The scalar type that a name stands for, as in `T::MAX`, or kUnit.
TypeId Checker::scalar_in_scope(const std::string& name) const {
  if (type_arguments_ == nullptr || !type_arguments_->contains(name)) return builtin_scalar(name);
  const TyNode& argument = types_[type_arguments_->at(name)];
  return argument.kind == TyNode::Kind::Leaf && is_scalar(argument.core) ? argument.core : kUnit;
}

}  // namespace stagecraft::lang
