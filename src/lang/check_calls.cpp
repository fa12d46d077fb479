// Calls, and the constructors of structs and enums.
#include <fmt/format.h>

#include <algorithm>

#include "lang/checker.h"

namespace stagecraft::lang {
namespace {

bool holds_array_of_enums(const TypeSystem& types, Ty type) {
  const TyNode& node = types[type];
  if (!node.holds_array || node.kind == TyNode::Kind::Enum) return false;
  if (node.kind == TyNode::Kind::Array)
    return !node.is_vector() && types[node.element()].kind == TyNode::Kind::Enum;
  return std::ranges::any_of(
      node.fields(), [&](const Member& field) { return holds_array_of_enums(types, field.type); });
}

}  // namespace

std::optional<Checker::VariantRef> Checker::find_variant(const Expr& path) {
  const bool is_qualified = !path.qualifier.empty();
  const std::string& type_name = is_qualified ? path.qualifier : path.name.text;
  const std::optional<Ty> named = find_type(type_name, path.span);
  if (!named && is_qualified && refuse_unknown_operation(path)) return std::nullopt;
  const Ty type = named.value_or(leaf(kUnit));
  if (type == kPoison) return std::nullopt;
  if (types_[type].kind != (is_qualified ? TyNode::Kind::Enum : TyNode::Kind::Struct)) {
    const bool is_scalar_path = is_qualified && scalar_named(type_name) != kUnit;
    error("UnknownName",
          is_scalar_path
              ? fmt::format("`{}` has no constant `{}`", type_name, path.name.text)
              : fmt::format("there is no {} `{}`", is_qualified ? "enum" : "struct", type_name),
          path.span, remedy_for_unknown(type_name));
    return std::nullopt;
  }
  if (!is_qualified) return VariantRef{type};
  const auto& variants = types_[type].variant_by_name;
  if (const auto found = variants.find(path.name.text); found != variants.end()) {
    return VariantRef{type, found->second};
  }
  error("UnknownName", fmt::format("`{}` has no variant `{}`", type_name, path.name.text),
        path.name.span);
  return std::nullopt;
}

/// Records the use.
std::optional<std::uint32_t> Checker::find_function(const Name& name) {
  const std::optional<std::uint32_t> declared = function_names_.find(name.text, name.span);
  if (!declared) return std::nullopt;
  const std::uint32_t item = out_.functions[*declared].definition;
  function_->uses.push_back({item, name.span, !transactions_.empty()});
  return item;
}

Ty Checker::check_call(ExprId id, Ty wanted) {
  const Expr& call = node(id);
  const std::string& name = call.name.text;
  Ty result = kPoison;
  std::optional<std::uint32_t> item = find_member(call);
  if (!item && call.qualifier.empty() && !is_vector_method(call)) item = find_function(call.name);
  if (item && !syntax_.functions[*item].type_parameters.empty()) {
    return check_generic_call(id, *item, wanted);
  }
  if (item || call.qualifier.empty()) refuse_type_arguments(call);
  if (item) return check_function_call(id, *item, out_.functions[*item]);
  if (!call.qualifier.empty()) {
    if (const auto variant = constructed_variant(call, wanted))
      result = check_construction(id, *variant);
  } else if (const std::optional<Builtin> builtin = find_builtin(name)) {
    result = check_builtin(id, *builtin);
  } else if (!call.is_method || !facts(call.children[0]).is_checked_early ||
             facts(call.children[0]).type != kPoison) {
    error("UnknownName", fmt::format("there is no function `{}`", name), call.name.span,
          remedy_for_unknown(name));
    for (const ExprId argument : call.children) check(without_inout(syntax_, argument), kPoison);
  }
  if (call.is_static && result != kPoison) {
    error("InvalidStaticCall", "`static` applies to a function of the program", call.name.span);
  }
  if (call.is_kept && result != kPoison) {
    error("InvalidDynamicCall", "`dynamic` applies to a function of the program", call.name.span,
          "to forget what is known of a value, write `dynamic(x)`");
  }
  return result;
}

bool Checker::has_arity(const Expr& call, std::size_t count) {
  if (call.children.size() == count) return true;
  error("ArityMismatch",
        fmt::format("`{}` takes {} argument{}, not {}", call.name.text, count,
                    count == 1 ? "" : "s", call.children.size()),
        call.name.span);
  return false;
}

/// The argument itself, without the `inout` that it must have or lack.
ExprId Checker::passed(const Expr& call, std::size_t position, bool is_inout) {
  const ExprId argument = call.children[position];
  const bool is_marked = node(argument).kind == ExprKind::Inout;
  if (is_marked != is_inout && !(call.is_method && position == 0)) {
    error("InoutMismatch",
          fmt::format("`{}` {} this argument", call.name.text, is_inout ? "changes" : "only reads"),
          node(argument).span, is_inout ? "write `inout` before it" : "leave out `inout`");
  }
  return without_inout(syntax_, argument);
}

Ty Checker::check_function_call(ExprId id, std::uint32_t item, const FunctionFacts& signature) {
  const Expr& call = node(id);
  const FunctionItem& callee = syntax_.functions[item];
  if (callee.kind == FunctionItem::Kind::Constant) {
    return error(
        "TypeMismatch",
        fmt::format("`{}` is {}", call.name.text, callee.is_state ? "state" : "a constant"),
        call.name.span);
  }
  if (call.is_static && callee.kind == FunctionItem::Kind::Host) {
    error("InvalidStaticCall", "the host is not there at specialization time", call.name.span);
  }
  if (call.is_kept && callee.kind == FunctionItem::Kind::Host) {
    error("InvalidDynamicCall", "a call of the host is never unfolded", call.name.span,
          "leave out `dynamic`");
  }
  means(id, Meaning::Function, item);
  body_->sites.push_back({id, handled_});
  if (!has_arity(call, callee.parameters.size())) return signature.result;
  for (std::size_t i = 0; i < call.children.size(); ++i) {
    const ExprId argument = passed(call, i, callee.parameters[i].is_inout);
    check(argument, signature.parameter_types[i]);
    if (callee.parameters[i].is_inout) require_writable(argument, true);
  }
  check_overlap(call, callee.parameters);
  return signature.result;
}

/// The variable, then a number for each field and element on the way. Empty for other expressions.
std::vector<std::uint32_t> Checker::path_of(ExprId place) {
  std::vector<std::uint32_t> path;
  for (; is_projection(node(place)); place = node(place).children[0]) {
    path.push_back(facts(place).index);
  }
  if (facts(place).meaning != Meaning::Variable) return {};
  path.push_back(facts(place).index);
  std::reverse(path.begin(), path.end());
  return path;
}

void Checker::check_overlap(const Expr& call, const std::vector<Parameter>& parameters) {
  std::map<std::uint32_t, std::vector<std::size_t>> lent_from;
  std::vector<std::vector<std::uint32_t>> paths;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const ExprId argument = without_inout(syntax_, call.children[i]);
    paths.push_back(path_of(argument));
    const bool is_lent = parameters[i].is_inout || types_[facts(argument).type].holds_array;
    if (paths[i].empty() || !is_lent) continue;
    for (const std::size_t earlier : lent_from[paths[i][0]]) {
      const std::size_t shared = std::min(paths[i].size(), paths[earlier].size());
      if ((parameters[i].is_inout || parameters[earlier].is_inout) &&
          std::equal(paths[i].data(), paths[i].data() + shared, paths[earlier].data())) {
        syntax_.sources.error(
            "OverlappingInout", "this argument overlaps another, and one of them is `inout`",
            node(argument).span, "pass a `copy(...)`, or the array once and two indices",
            {{node(call.children[earlier]).span, "the other argument"}});
      }
    }
    lent_from[paths[i][0]].push_back(i);
  }
}

Ty Checker::check_builtin(ExprId id, const Builtin& builtin) {
  const Expr& call = node(id);
  means(id, Meaning::Builtin, 0);
  if (is_cell_op(builtin.op) && transactions_.empty() && !function_->bare_cell_operation) {
    function_->bare_cell_operation = call.span;
  }
  if (!has_arity(call, builtin.parameters.size())) return kPoison;
  Ty first = kAny;
  for (std::size_t i = 0; i < call.children.size(); ++i) {
    const Builtin::Takes takes = builtin.parameters[i];
    const ExprId argument = passed(call, i, i == 0 && builtin.writes_first());
    const Ty type = check_builtin_argument(argument, takes, first, builtin.stored);
    if (i == 0) first = type;
  }
  if (call.name.text == "to_bits") return leaf(first == leaf(kF32) ? kU32 : kU64);
  return builtin.result ? leaf(*builtin.result) : first;
}

Ty Checker::check_builtin_argument(ExprId argument, Builtin::Takes takes, Ty first, TypeId stored) {
  using Takes = Builtin::Takes;
  const Span span = node(argument).span;
  switch (takes) {
    case Takes::Number: {
      const Ty type = check(argument, first);
      if (types_.is_integer(type) || types_.is_float(type) || types_.is_vacuous(type)) return type;
      return error("TypeMismatch",
                   fmt::format("expected a number, found {}", types_.describe(type)), span);
    }
    case Takes::NoTree: {
      const Ty type = check(argument);
      if (!types_[type].holds_tree) return type;
      return error("DynamicTree", "a tree does not exist at run time, so it cannot be dynamic",
                   span, "apply `dynamic` to the numbers and arrays that are taken from it");
    }
    case Takes::Enum: {
      const Ty type = check(argument);
      const bool fits =
          types_[type].kind == TyNode::Kind::Enum || holds_array_of_enums(types_, type);
      if (fits || types_.is_vacuous(type)) return type;
      return error(
          "TypeMismatch",
          fmt::format("expected an enum or an array of enums, found {}", types_.describe(type)),
          span, "to pin a whole value, write `pin` where its variable is declared");
    }
    case Takes::Cases: {
      if (node(argument).kind == ExprKind::Range) return check_range(node(argument), first);
      const Ty set = types_.array(first);
      const Ty type = check(argument, node(argument).kind == ExprKind::Array ? set : kAny);
      if (types_[type].kind != TyNode::Kind::Array && !types_.is_vacuous(type)) {
        return error("TypeMismatch", "expected a range such as `0..n`, or an array of the cases",
                     span);
      }
      return require(type, set, span) ? type : kPoison;
    }
    case Takes::InoutBytes:
      check(argument, bytes_);
      require_writable(argument, true);
      return bytes_;
    case Takes::FlatArray:
    case Takes::Vector: return check_written_array(argument, takes);
    case Takes::Place: {
      const Ty type = check(argument);
      require_writable(argument, false);
      return type;
    }
    case Takes::Same: return check(argument, first);
    case Takes::Source:
      if (node(argument).kind == ExprKind::Array) return check(argument, types_.array(first));
      return require(element_of(argument), first, span) ? first : kPoison;
    case Takes::Float: {
      const Ty type = check(argument);
      return type == leaf(kF32) || require(type, leaf(kF64), span) ? type : kPoison;
    }
    case Takes::Integer:
    case Takes::Count:
    case Takes::Index: return check_integer(argument);
    case Takes::Any: return check(argument);
    case Takes::Array: return element_of(argument);
    case Takes::Bytes: return check(argument, bytes_);
    case Takes::I64: return check(argument, leaf(kI64));
    case Takes::U64: return check(argument, leaf(kU64));
    case Takes::F64: return check(argument, leaf(kF64));
    case Takes::Cell: return check(argument, leaf(kCell));
    case Takes::Stored: return check(argument, leaf(stored));
  }
  return kPoison;
}

Ty Checker::check_otherwise(const Expr& choice) {
  const ExprId split = choice.children[0];
  const Ty type = check(split);
  if (facts(split).meaning != Meaning::Builtin && type != kPoison) {
    return error("SyntaxError", "only the built-in `split` has an `else`", node(split).name.span,
                 "rename the `split` that hides it");
  }
  check(choice.children[1], type);
  return type;
}

Ty Checker::check_range(const Expr& range, Ty wanted) {
  const Ty type =
      wanted == kAny ? check_integer(range.children[0]) : check(range.children[0], wanted);
  check(range.children[1], type);
  return type;
}

Ty Checker::check_construction(ExprId id, VariantRef variant) {
  const Expr& call = node(id);
  const std::vector<Member>& fields = types_[variant.type].variants[variant.index].fields;
  means(id, Meaning::Variant, variant.index);
  if (!has_arity(call, fields.size())) return variant.type;
  for (std::size_t i = 0; i < fields.size(); ++i) check(call.children[i], fields[i].type);
  return variant.type;
}

Ty Checker::check_record(ExprId id, Ty wanted) {
  const Expr& record = node(id);
  const std::optional<VariantRef> found = constructed_variant(record, wanted);
  if (!found) return kPoison;
  means(id, Meaning::Variant, found->index);
  const Variant& variant = types_[found->type].variants[found->index];
  std::set<std::string> given;
  bool all_known = true;
  for (std::size_t i = 0; i < record.fields.size(); ++i) {
    require_distinct(given, record.fields[i]);
    const std::optional<std::uint32_t> position = find_field(variant, record.fields[i]);
    all_known &= position.has_value();
    check(record.children[i], position ? variant.fields[*position].type : kPoison);
  }
  if (all_known) require_fields(variant, given, record.name.span, {});
  return found->type;
}

std::optional<std::uint32_t> Checker::find_field(const Variant& variant, const Name& field) {
  const std::optional<std::uint32_t> position = variant.field_named(field.text);
  if (!position) {
    error("UnknownField", fmt::format("`{}` has no field `{}`", variant.name, field.text),
          field.span);
  }
  return position;
}

void Checker::require_fields(const Variant& variant, const std::set<std::string>& given, Span span,
                             const std::string& remedy) {
  for (const Member& field : variant.fields) {
    if (given.contains(field.name)) continue;
    error("MissingField",
          field.name.empty()
              ? fmt::format("the fields of `{}` stand in parentheses", variant.name)
              : fmt::format("field `{}` of `{}` is missing", field.name, variant.name),
          span, remedy);
    return;
  }
}

}  // namespace stagecraft::lang
