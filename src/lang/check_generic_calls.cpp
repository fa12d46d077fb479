// The uses of generic items. Type arguments are written, or come from the type that is wanted and
// then from the arguments, left to right. Once the caller's literals have their types, each call
// gets a copy of its function, which is checked like any other.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lang/checker.h"

namespace stagecraft::lang {
namespace {

/// Recursion is bounded by kMaxNesting.
struct SyntaxCopier {
  Syntax& syntax;

  ExprId operator()(ExprId id) const {
    if (id == kNo<ExprId>) return id;
    Expr copy = syntax.expressions[id];
    for (ExprId& child : copy.children) child = (*this)(child);
    for (Arm& arm : copy.arms) arm = {(*this)(arm.pattern), (*this)(arm.guard), (*this)(arm.body)};
    copy.pattern = (*this)(copy.pattern);
    return syntax.expressions.add(std::move(copy));
  }

  PatternId operator()(PatternId id) const {
    if (id == kNo<PatternId>) return id;
    Pattern copy = syntax.patterns[id];
    for (PatternId& child : copy.children) child = (*this)(child);
    copy.head = (*this)(copy.head);
    copy.high = (*this)(copy.high);
    return syntax.patterns.add(std::move(copy));
  }
};

bool has_gaps(const TypeArguments& known) {
  return std::ranges::any_of(known, [](const auto& entry) { return entry.second == kAny; });
}

}  // namespace

void Checker::refuse_type_arguments(const Expr& use) {
  if (use.type == kNo<TypeExprId>) return;
  const TypeExpr& given = syntax_.type_expressions[use.type];
  has_type_arity("`" + use.name.text + "`", 0, given.children.size(), given.span);
}

TypeArguments Checker::given_arguments(const Expr& use, const std::vector<Name>& parameters) {
  TypeArguments known;
  for (const Name& parameter : parameters) known[parameter.text] = kAny;
  if (use.type == kNo<TypeExprId>) return known;
  const TypeExpr& given = syntax_.type_expressions[use.type];
  const bool fits = has_type_arity("`" + use.name.text + "`", parameters.size(),
                                   given.children.size(), given.span);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    known[parameters[i].text] = fits ? resolve_type(given.children[i]) : kPoison;
  }
  return known;
}

bool Checker::is_determined(TypeExprId id, const TypeArguments& known) {
  const TypeExpr& written = syntax_.type_expressions[id];
  charge_instance(1, written.span);
  if (const auto entry = known.find(written.name); entry != known.end()) {
    return entry->second != kAny;
  }
  return std::ranges::all_of(written.children,
                             [&](TypeExprId child) { return is_determined(child, known); });
}

/// Fills the gaps where the two types have the same shape. Whether they agree is checked later.
void Checker::deduce(TypeExprId id, Ty found, TypeArguments& known) {
  if (id == kNo<TypeExprId> || found == kAny || found == kNever) return;
  const TypeExpr& written = syntax_.type_expressions[id];
  if (const auto entry = known.find(written.name); entry != known.end()) {
    if (entry->second == kAny) entry->second = found;
    return;
  }
  const TyNode& type = types_[found];
  std::vector<Ty> parts = type.arguments;
  if (type.name.empty() && type.fields().size() == written.children.size()) {
    for (const Member& field : type.fields()) parts.push_back(field.type);
  }
  if (found == kPoison) parts.assign(written.children.size(), kPoison);
  for (std::size_t i = 0; i < std::min(parts.size(), written.children.size()); ++i) {
    deduce(written.children[i], parts[i], known);
  }
}

void Checker::check_early(ExprId id, Ty wanted) {
  check(id, wanted);
  facts(id).is_checked_early = true;
}

void Checker::deduce_from(ExprId argument, TypeExprId written, TypeArguments& known) {
  if (!has_gaps(known)) return;
  if (is_determined(written, known)) return check_early(argument, resolve_with(written, known));
  check_early(argument, kAny);
  const Ty found = facts(argument).type;
  deduce(written, found, known);
  if (found == kNever || is_determined(written, known)) return;
  const Span declared = syntax_.type_expressions[written].span;
  syntax_.sources.error(
      "TypeMismatch",
      fmt::format("{} does not have the shape that is asked for", types_.describe(found)),
      node(argument).span, {}, {{declared, "it must be of this type"}});
  deduce(written, kPoison, known);
}

std::vector<Ty> Checker::inferred(const Expr& use, const std::vector<Name>& parameters,
                                  TypeArguments& known) {
  std::vector<Ty> arguments;
  for (const Name& parameter : parameters) {
    Ty& argument = known[parameter.text];
    if (argument == kAny) {
      const std::string& head = use.qualifier.empty() ? use.name.text : use.qualifier;
      argument = error(
          "UnknownTypeArgument", fmt::format("nothing here says what `{}` is", parameter.text),
          use.name.span,
          fmt::format("write the type arguments, as in `{}::<i64>`, or the type of the variable "
                      "that takes the value",
                      head));
    }
    arguments.push_back(argument);
  }
  return arguments;
}

FunctionFacts Checker::signature_with(std::uint32_t item, const TypeArguments& arguments) {
  const FunctionItem& function = syntax_.functions[item];
  FunctionFacts signature{.result = resolve_with(function.result, arguments), .definition = item};
  for (const Parameter& parameter : function.parameters) {
    signature.parameter_types.push_back(resolve_with(parameter.type, arguments));
  }
  return signature;
}

Ty Checker::check_generic_call(ExprId id, std::uint32_t item, Ty wanted) {
  const Expr& call = node(id);
  const FunctionItem& callee = syntax_.functions[item];
  if (!has_arity(call, callee.parameters.size())) return kPoison;
  TypeArguments known = given_arguments(call, callee.type_parameters);
  // A receiver that has its type already says more than a result that may be the wrong one.
  if (call.is_method && facts(call.children[0]).is_checked_early) {
    deduce_from(call.children[0], callee.parameters[0].type, known);
  }
  deduce(callee.result, wanted, known);
  for (std::size_t i = 0; i < call.children.size(); ++i) {
    deduce_from(without_inout(syntax_, call.children[i]), callee.parameters[i].type, known);
  }
  generic_calls_.push_back({id,
                            inferred(call, callee.type_parameters, known),
                            {item, call.name.span, !transactions_.empty()}});
  return check_function_call(id, item, signature_with(item, known));
}

/// As `find_variant`, but of a generic type it gives the instance that this expression makes.
std::optional<Checker::VariantRef> Checker::constructed_variant(const Expr& use, Ty wanted) {
  std::optional<VariantRef> found = find_variant(use);
  if (!found) return found;
  const TyNode& declared = types_[found->type];
  if (!declared.is_template()) {
    refuse_type_arguments(use);
    return found;
  }
  const TypeItem& item = syntax_.types[*declared.generic];
  const std::vector<FieldItem>& fields = item.variants[found->index].fields;
  const bool is_record = use.kind == ExprKind::Record;
  if (!is_record && !has_arity(use, fields.size())) return std::nullopt;
  TypeArguments known = given_arguments(use, item.type_parameters);
  const bool is_guided = wanted != kAny && types_[wanted].generic == declared.generic;
  for (std::size_t i = 0; (is_guided || wanted == kPoison) && i < item.type_parameters.size();
       ++i) {
    Ty& argument = known[item.type_parameters[i].text];
    if (argument == kAny) argument = is_guided ? types_[wanted].arguments[i] : kPoison;
  }
  for (std::uint32_t i = 0; i < use.children.size() && has_gaps(known); ++i) {
    const auto position =
        is_record ? find_field(declared.variants[found->index], use.fields[i]) : i;
    if (!position) return std::nullopt;
    deduce_from(use.children[i], fields[*position].type, known);
  }
  found->type = apply_type(found->type, inferred(use, item.type_parameters, known), use.span);
  return found->type == kPoison ? std::nullopt : found;
}

void Checker::instantiate_calls(std::uint32_t caller) {
  for (GenericCall& call : std::exchange(generic_calls_, {})) {
    for (Ty& argument : call.arguments) argument = types_.settle(argument);
    if (std::ranges::count(call.arguments, kPoison) != 0) continue;
    call.use.function = instantiate({call.use.function, call.arguments}, caller, call.use.span);
    facts(call.id).index = call.use.function;
    out_.functions[caller].uses.push_back(call.use);
  }
}

std::uint32_t Checker::instantiate(const InstanceKey& key, std::uint32_t caller, Span span) {
  const auto item = static_cast<std::uint32_t>(syntax_.functions.size());
  const auto [entry, is_new] = function_instances_.try_emplace(key, item);
  if (!is_new) return entry->second;
  FunctionItem function = syntax_.functions[key.first];
  FunctionInstance& instance = instances_[item];
  instance.depth = instances_.contains(caller) ? instances_[caller].depth + 1 : 1;
  if (instance.depth > kMaxInstanceDepth) {
    syntax_.sources.fatal(
        "TooManyInstances",
        fmt::format("instances of generic functions ask for others more than {} levels deep",
                    kMaxInstanceDepth),
        span, "let a recursive call keep its type arguments");
  }
  for (std::size_t i = 0; i < key.second.size(); ++i) {
    instance.arguments[function.type_parameters[i].text] = key.second[i];
  }
  FunctionFacts signature = signature_with(key.first, instance.arguments);
  signature.definition = item;
  signature.context = called_from(
      {span,
       fmt::format("in {}, which is called here", types_.describe(function.name.text, key.second))},
      out_.functions[caller].context);

  const std::size_t before = syntax_.expressions.size() + syntax_.patterns.size();
  function.kind = FunctionItem::Kind::Defined;
  function.body = SyntaxCopier{syntax_}(function.body);
  charge_instance(syntax_.expressions.size() + syntax_.patterns.size() - before, span);
  out_.expressions.resize(syntax_.expressions.size());
  out_.patterns.resize(syntax_.patterns.size());
  syntax_.functions.push_back(std::move(function));
  out_.functions.push_back(std::move(signature));
  return item;
}

}  // namespace stagecraft::lang
