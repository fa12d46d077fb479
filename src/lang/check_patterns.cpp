// The types and names in patterns. Whether they cover a type is found when they are lowered.
#include <fmt/format.h>

#include "lang/checker.h"

namespace stagecraft::lang {

void Checker::bind_pattern(PatternId id, Ty type, bool is_refutable) {
  Bindings bindings{is_refutable};
  check_pattern(id, type, bindings);
  for (const auto& named : bindings.variables) {
    out_.patterns[id].bound.push_back(named.second);
    enter(named.second);
  }
}

void Checker::check_pattern(PatternId id, Ty type, Bindings& bindings) {
  const Pattern& pattern = syntax_.patterns[id];
  switch (pattern.kind) {
    case Pattern::Kind::Wildcard: return;
    case Pattern::Kind::Name: return check_name_pattern(id, type, bindings);
    case Pattern::Kind::Literal:
      out_.patterns[id].kind = PatternFacts::Kind::Value;
      return check_pattern_value(pattern.head, type, false);
    case Pattern::Kind::Range:
      out_.patterns[id].kind = PatternFacts::Kind::Range;
      for (const ExprId bound : {pattern.head, pattern.high}) {
        if (bound != kNo<ExprId>) check_pattern_value(bound, type, true);
      }
      return;
    case Pattern::Kind::Tuple:
    case Pattern::Kind::Positional:
    case Pattern::Kind::Record: return check_variant_pattern(id, type, bindings);
    case Pattern::Kind::Or: return check_alternatives(id, type, bindings);
  }
}

void Checker::check_name_pattern(PatternId id, Ty type, Bindings& bindings) {
  const Pattern& pattern = syntax_.patterns[id];
  const Expr& path = node(pattern.head);
  const std::string& name = path.name.text;
  const bool is_plain = path.qualifier.empty();
  const bool is_marked = pattern.is_mutable || pattern.is_pinned || !pattern.children.empty();
  if (type == out_.error_type) return check_variant_pattern(id, type, bindings);
  if (is_plain && (is_marked || !bindings.is_refutable)) {
    return check_variable_pattern(id, type, bindings);
  }
  if (is_plain ? types_[type].variant_by_name.contains(name)
               : scalar_in_scope(path.qualifier) == kUnit) {
    return check_variant_pattern(id, type, bindings);
  }
  const std::optional<std::uint32_t> item = function_names_.find(name, path.name.span);
  if (!is_plain || (item && syntax_.functions[*item].kind == FunctionItem::Kind::Constant &&
                    !syntax_.functions[*item].is_state)) {
    out_.patterns[id].kind = PatternFacts::Kind::Value;
    return check_pattern_value(pattern.head, type, false);
  }
  // A misspelled constant would otherwise match everything.
  if (name[0] >= 'A' && name[0] <= 'Z' && !types_.is_vacuous(type)) {
    error("UnknownName", fmt::format("there is no constant or variant `{}` to match", name),
          path.span, "a new variable in a `match` starts with a small letter");
  }
  check_variable_pattern(id, type, bindings);
}

void Checker::check_variable_pattern(PatternId id, Ty type, Bindings& bindings) {
  const Pattern& pattern = syntax_.patterns[id];
  const Name& name = node(pattern.head).name;
  require_distinct(bindings.seen, name);
  const auto [entry, is_new] = bindings.variables.try_emplace(name.text);
  if (is_new) {
    entry->second = out_.variables.add({name, type, pattern.is_mutable, false, pattern.is_pinned});
  }
  require(type, out_.variables[entry->second].type, name.span);
  out_.patterns[id].variable = entry->second;
  out_.patterns[id].parts = pattern.children;
  for (const PatternId inner : pattern.children) {
    if (types_[type].holds_array) {
      error("ImplicitCopy", "`@` would give an array two names", pattern.span);
    }
    check_pattern(inner, type, bindings);
  }
}

void Checker::check_pattern_value(ExprId value, Ty type, bool is_bound) {
  const Ty found = check(value, type);
  const Span span = node(value).span;
  if (facts(value).meaning == Meaning::Variable) {
    error("InvalidPattern", "a pattern compares with constants, and this is a variable", span,
          "compare in a guard: `x if x == ...`");
  } else if (!types_.is_integer(found) && !types_.is_vacuous(found) &&
             (is_bound || (found != leaf(kBool) && !types_.unify(found, bytes_)))) {
    error("InvalidPattern", fmt::format("{} cannot be matched this way", types_.describe(found)),
          span, "compare in a guard: `x if x == ...`");
  }
}

void Checker::check_alternatives(PatternId id, Ty type, Bindings& bindings) {
  const std::vector<PatternId>& alternatives = syntax_.patterns[id].children;
  out_.patterns[id].kind = PatternFacts::Kind::Or;
  out_.patterns[id].parts = alternatives;
  const std::set<std::string> before = bindings.seen;
  std::set<std::string> of_first;
  for (const PatternId alternative : alternatives) {
    bindings.seen = before;
    check_pattern(alternative, type, bindings);
    if (alternative == alternatives[0]) of_first = bindings.seen;
    if (bindings.seen == of_first) continue;
    error("InvalidPattern", "this alternative names other variables than the first",
          syntax_.patterns[alternative].span);
  }
}

/// The variant, struct or tuple that the pattern spells out, or null after an error.
const Variant* Checker::pattern_variant(PatternId id, Ty type) {
  const Pattern& pattern = syntax_.patterns[id];
  if (types_.is_vacuous(type)) return nullptr;
  const TyNode& subject = types_[type];
  if (pattern.kind == Pattern::Kind::Tuple) {
    if (subject.kind == TyNode::Kind::Tuple) return subject.variants.data();
    if (type == leaf(kUnit) && pattern.children.empty()) return nullptr;
    error("TypeMismatch", fmt::format("expected {}, found a tuple", types_.describe(type)),
          pattern.span);
    return nullptr;
  }
  const Expr& path = node(pattern.head);
  std::optional<VariantRef> found;
  if (type == out_.error_type) {
    if (const auto tag = find_error(path.name)) found = {type, *tag};
  } else if (const auto own = subject.variant_by_name.find(path.name.text);
             path.qualifier.empty() && own != subject.variant_by_name.end()) {
    found = {type, own->second};
  } else if (path.qualifier.empty() && subject.kind == TyNode::Kind::Enum) {
    error("UnknownName", fmt::format("`{}` has no variant `{}`", subject.name, path.name.text),
          path.span);
  } else {
    found = find_variant(path);
    if (found && types_[found->type].is_template()) {
      if (path.type != kNo<TypeExprId>) {
        error("SyntaxError", "a pattern has no type arguments", path.span, "leave them out");
      }
      if (types_[found->type].generic == subject.generic) found->type = type;
    }
  }
  if (!found || !require(found->type, type, path.span)) return nullptr;
  out_.patterns[id].variant = found->index;
  return &subject.variants[found->index];
}

void Checker::check_variant_pattern(PatternId id, Ty type, Bindings& bindings) {
  const Pattern& pattern = syntax_.patterns[id];
  const Variant* variant = pattern_variant(id, type);
  const bool is_record = pattern.kind == Pattern::Kind::Record;
  const bool is_open =
      pattern.has_rest || (type == out_.error_type && pattern.kind == Pattern::Kind::Name);
  const std::size_t given = pattern.children.size();
  if (variant != nullptr && !is_record &&
      (is_open ? given > variant->fields.size() : given != variant->fields.size())) {
    error("ArityMismatch",
          fmt::format("this pattern has {} of {} fields", given, variant->fields.size()),
          pattern.span, "`..` stands for the fields that are left");
    variant = nullptr;
  }
  if (variant == nullptr) {
    for (const PatternId part : pattern.children) check_pattern(part, kPoison, bindings);
    return;
  }
  out_.patterns[id].kind = PatternFacts::Kind::Variant;
  out_.patterns[id].parts.assign(variant->fields.size(), kNo<PatternId>);
  std::set<std::string> names;
  for (std::uint32_t i = 0; i < given; ++i) {
    if (is_record) require_distinct(names, pattern.fields[i]);
    const auto position = is_record ? find_field(*variant, pattern.fields[i]) : i;
    check_pattern(pattern.children[i], position ? variant->fields[*position].type : kPoison,
                  bindings);
    if (position) out_.patterns[id].parts[*position] = pattern.children[i];
  }
  if (is_record && !is_open) {
    require_fields(*variant, names, pattern.span, "`..` stands for the fields that are left");
  }
}

}  // namespace stagecraft::lang
