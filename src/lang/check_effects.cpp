// Handlers and their clauses. Which handler an operation reaches is left to `pass_handlers`.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "lang/checker.h"

namespace stagecraft::lang {
namespace {

bool holds_plain_array(const TypeSystem& types, Ty type) {
  const TyNode& node = types[type];
  if (!node.holds_array || node.kind == TyNode::Kind::Array)
    return node.holds_array && !node.is_vector();
  return std::ranges::any_of(node.variants, [&](const Variant& variant) {
    return std::ranges::any_of(
        variant.fields, [&](const Member& field) { return holds_plain_array(types, field.type); });
  });
}

}  // namespace

void Checker::declare_effects() {
  for (std::uint32_t i = 0; i < syntax_.effects.size(); ++i) {
    const Name& name = syntax_.effects[i].name;
    if (i == kMaxEffects) {
      syntax_.sources.fatal("ProgramTooLarge",
                            fmt::format("a program has at most {} effects", kMaxEffects), name.span,
                            "give one effect several operations");
    }
    effect_names_.declare(name, i);
  }
}

bool Checker::refuse_unknown_operation(const Expr& path) {
  if (!effect_names_.find(path.qualifier, path.span)) return false;
  const std::string full = path.qualifier + "::" + path.name.text;
  if (function_names_.find(full, path.span)) {
    error("TypeMismatch", fmt::format("`{}` is an operation, not a value", full), path.span,
          fmt::format("call it: `{}(...)`", full));
  } else {
    error("UnknownName", fmt::format("`{}` has no operation `{}`", path.qualifier, path.name.text),
          path.name.span, "declare it in the effect");
  }
  return true;
}

Ty Checker::check_handle(ExprId id, Ty wanted) {
  const Expr& handle = node(id);
  const std::optional<std::uint32_t> found = effect_names_.find(handle.name.text, handle.name.span);
  if (!found) {
    return error("UnknownName", fmt::format("there is no effect `{}`", handle.name.text),
                 handle.name.span,
                 fmt::format("declare it with `effect {} {{ ... }}`", handle.name.text));
  }
  const EffectItem& effect = syntax_.effects[*found];
  HandleFacts& handler = out_.handles[id];
  handler = {*found, function_->definition, handled_, std::vector<ClauseFacts>(effect.operations)};
  body_->sites.push_back({id, handled_});

  const std::size_t outer = in_scope_.size();
  Branches exits{wanted};
  for (const ExprId part : handle.children) {
    if (node(part).kind == ExprKind::Let) check(part);
    if (node(part).kind == ExprKind::Clause) check_clause(part, handler, exits);
  }
  leave_to(outer);
  for (std::uint32_t i = 0; i < effect.operations; ++i) {
    if (handler.clauses[i].id != kNo<ExprId>) continue;
    const Name& operation = syntax_.functions[effect.first_operation + i].name;
    syntax_.sources.error(
        "MissingClause", fmt::format("this handler has no clause for `{}`", operation.text),
        handle.name.span, "add one; it may pass the operation on to an outer handler",
        {{operation.span, "it is declared here"}});
  }
  handled_ = id;
  branch(exits, handle.children.back());
  handled_ = handler.within;
  return exits.result();
}

void Checker::check_clause(ExprId id, HandleFacts& handler, Branches& exits) {
  const FunctionItem& written = syntax_.clauses[node(id).bits];
  const EffectItem& effect = syntax_.effects[handler.effect];
  const std::optional<std::uint32_t> item =
      function_names_.find(effect.name.text + "::" + written.name.text, effect.name.span);
  if (!item || *item - effect.first_operation >= effect.operations) {
    error("UnknownName",
          fmt::format("`{}` has no operation `{}`", effect.name.text, written.name.text),
          written.name.span, "declare it in the effect, or move this function to the top level");
    return;
  }
  ClauseFacts& clause = handler.clauses[*item - effect.first_operation];
  if (clause.id != kNo<ExprId>) {
    error("DuplicateName", fmt::format("`{}` appears twice", written.name.text), written.name.span);
    return;
  }
  clause = {id, {.result = resolve_type(written.result)}};
  for (const Parameter& parameter : written.parameters) {
    clause.function.parameter_types.push_back(resolve_type(parameter.type));
  }
  if (!same_signature(written, clause.function, *item)) {
    syntax_.sources.error("TypeMismatch", "this clause has another signature than its operation",
                          written.name.span, "repeat the parameters and the result",
                          {{syntax_.functions[*item].name.span, "the operation"}});
  }

  // A clause runs where the operation is called, so no jump from it reaches what is around it.
  auto loops = std::exchange(loops_, {});
  auto catches = std::exchange(clauses_, {});
  FunctionFacts* const body = std::exchange(body_, &clause.function);
  const ExprId handled = std::exchange(handled_, kNo<ExprId>);
  const std::size_t outer = in_scope_.size();
  handler_clauses_.push_back({&handler, &exits, id_at<VariableId>(out_.variables.size())});
  enter_parameters(written, clause.function);
  const std::size_t earlier = function_->uses.size();
  check(node(id).children[0], clause.function.result);
  clause.function.uses.assign(function_->uses.begin() + earlier, function_->uses.end());
  handler_clauses_.pop_back();
  leave_to(outer);
  handled_ = handled;
  body_ = body;
  clauses_ = std::move(catches);
  loops_ = std::move(loops);
}

Ty Checker::check_leave(const Expr& exit) {
  handler_clauses_.back().handler->leaves = true;
  Branches& exits = *handler_clauses_.back().exits;
  const Ty found = check_result(exit, exits.type);
  // The value may itself hold a `leave` that gave the block its type.
  if (found == kPoison || require(found, exits.type, exit.span)) exits.add(found);
  return kNever;
}

void Checker::capture(VariableId variable, bool is_changed) {
  for (const OpenClause& clause : handler_clauses_) {
    if (variable < clause.first_variable) clause.handler->captures[variable] |= is_changed;
  }
}

void Checker::box_if_captured(VariableId id, Span span) {
  if (handler_clauses_.empty() || id >= handler_clauses_.back().first_variable) return;
  Variable& variable = out_.variables[id];
  variable.is_boxed = true;
  // Its arrays may be the host's, which no element can hold.
  if (variable.is_inout && holds_plain_array(types_, variable.type)) {
    error("NotAssignable",
          fmt::format("a handler can change only the array elements of the `inout` parameter `{}`",
                      variable.name.text),
          span, "let it change a local variable, and assign that after the block");
  }
  if (!variable.is_pinned) return;
  error("InvalidPin", fmt::format("a handler cannot assign the pinned `{}`", variable.name.text),
        span, "let the operation give the new value, and assign that where it is called");
}

}  // namespace stagecraft::lang
