#include "tasks/source/resolver.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "lang/parser.h"

namespace stagecraft::tasks {
namespace {

using lang::ExprId;
using lang::ExprKind;

std::vector<ExprId> parts_of(const lang::Expr& node) {
  std::vector<ExprId> parts = node.children;
  for (const lang::Arm& arm : node.arms) parts.insert(parts.end(), {arm.guard, arm.body});
  std::erase(parts, kNo<ExprId>);
  return parts;
}

bool binds_names(const lang::Expr& node) {
  return !node.arms.empty() || node.kind == ExprKind::For || node.kind == ExprKind::Handle ||
         (node.kind == ExprKind::Block && node.children.size() > 1);
}

}  // namespace

struct Resolver::Draft {
  lang::FunctionItem function{};
  std::vector<Capture> captures{};
  std::set<std::string> captured{};
  PlaceSyntax* atomic = nullptr;  ///< Only in an await.
};

void Resolver::reject(std::string code, std::string message, lang::Span span,
                      std::string remedy) const {
  syntax_.sources.error(std::move(code), std::move(message), span, std::move(remedy));
  throw lang::SyntaxError{};
}

SymbolId Resolver::declare(Symbol symbol) {
  const SymbolId id = routine_.symbols.add(std::move(symbol));
  const Symbol& added = routine_.symbols[id];
  in_sight_[added.name.text].push_back(id);
  if (added.role != Role::Handle) block_names_.push_back(added.name.text);
  return id;
}

SymbolId Resolver::find(const std::string& name) const {
  const auto found = in_sight_.find(name);
  return found == in_sight_.end() || found->second.empty() ? kNoSymbol : found->second.back();
}

void Resolver::close_block(std::size_t opened) {
  for (; block_names_.size() > opened; block_names_.pop_back()) {
    in_sight_[block_names_.back()].pop_back();
  }
}

std::optional<std::size_t> Resolver::find_routine(const lang::Name& name) const {
  const std::vector<std::uint32_t>& visible = syntax_.files[name.span.file].visible;
  std::optional<std::size_t> imported;
  for (std::size_t index = 0; index < tree_.routines.size(); ++index) {
    const lang::Name& candidate = tree_.routines[index].name;
    if (candidate.text != name.text) continue;
    if (candidate.span.file == name.span.file) return index;
    if (!imported && std::ranges::count(visible, candidate.span.file) != 0) imported = index;
  }
  return imported;
}

SymbolId Resolver::symbol_named_by(ExprId id) const {
  const lang::Expr& node = syntax_.expressions[id];
  return node.kind == ExprKind::Name && node.qualifier.empty() ? find(node.name.text) : kNoSymbol;
}

/// The `a` of `len(a)`.
SymbolId Resolver::measured_array(ExprId id) const {
  const lang::Expr& node = syntax_.expressions[id];
  if (node.kind != ExprKind::Call || node.name.text != "len" || node.children.size() != 1) {
    return kNoSymbol;
  }
  const SymbolId array = symbol_named_by(node.children.front());
  return array != kNoSymbol && (*this)[array].is_array ? array : kNoSymbol;
}

bool Resolver::is_static(ExprId id) const {
  if (const SymbolId symbol = symbol_named_by(id); symbol != kNoSymbol) {
    return (*this)[symbol].role == Role::Constant;
  }
  return measured_array(id) != kNoSymbol ||
         std::ranges::all_of(parts_of(syntax_.expressions[id]),
                             [&](ExprId part) { return is_static(part); });
}

bool Resolver::looks_boolean(ExprId root) const {
  const lang::Expr& node = syntax_.expressions[root];
  switch (node.kind) {
    case ExprKind::Boolean:
    case ExprKind::And:
    case ExprKind::Or: return true;
    case ExprKind::Binary:
      return is_comparison(node.operators.front().op) || looks_boolean(node.children.front());
    case ExprKind::Unary:
    case ExprKind::Index: return looks_boolean(node.children.front());
    case ExprKind::Call:
      return std::ranges::any_of(syntax_.functions, [&](const lang::FunctionItem& function) {
        return function.name.text == node.name.text && function.result != kNo<lang::TypeExprId> &&
               syntax_.type_expressions[function.result].name == "bool";
      });
    default: {
      const SymbolId symbol = symbol_named_by(root);
      return symbol != kNoSymbol && (*this)[symbol].is_bool;
    }
  }
}

lang::TypeExprId Resolver::type_expression(bool is_bool, bool is_array, lang::Span span) {
  const lang::TypeExprId word =
      syntax_.type_expressions.add({.span = span, .name = is_bool ? "bool" : "i64"});
  if (!is_array) return word;
  return syntax_.type_expressions.add({lang::TypeExpr::Kind::Array, span, {}, {word}});
}

void Resolver::add_capture(const lang::Name& name, Capture capture, Draft& draft) {
  if (!draft.captured.insert(name.text).second) return;
  const Symbol& symbol = (*this)[capture.place.symbol];
  const bool is_length = capture.kind == Capture::Kind::Length;
  const bool is_array = symbol.is_array && capture.place.index == kNoFormula && !is_length;
  if (symbol.role == Role::Handle) {
    reject("EscapingHandle", "a task's handle can only be joined", name.span);
  }
  if (symbol.role == Role::Atomic && !is_length) {
    if (draft.atomic == nullptr) {
      reject("EscapingCell", "a cell is reached only through atomic operations and await",
             name.span, fmt::format("read it first: `local x = load({});`", name.text));
    }
    if (draft.atomic->symbol != kNoSymbol || is_array) {
      reject("AwaitNeedsOneCell", "an await watches exactly one cell", name.span,
             "await each cell in turn, and spell one cell the same way each time");
    }
    *draft.atomic = capture.place;
    capture.kind = Capture::Kind::Observed;
  }
  draft.captures.push_back(capture);
  draft.function.parameters.push_back(
      {name, type_expression(symbol.is_bool && !is_length, is_array, name.span)});
}

/// Makes `len(a)`, or `a[i]` with a static index, a parameter of its own. The expression then reads
/// no more of `a` than it needs, which lets `a[1] += a[0]` pass and costs no copy.
bool Resolver::lift(ExprId id, Draft& draft) {
  const lang::Expr node = syntax_.expressions[id];
  Capture capture{Capture::Kind::Length, {.symbol = measured_array(id), .span = node.span}};
  if (capture.place.symbol == kNoSymbol) {
    if (node.kind != ExprKind::Index) return false;
    const SymbolId array = symbol_named_by(node.children[0]);
    if (array == kNoSymbol || !(*this)[array].is_array) return false;
    if ((*this)[array].role != Role::Atomic && !is_static(node.children[1])) return false;
    capture = {.place = {array, formula(node.children[1], false), kNoFormula, node.span}};
  }
  const std::string& file = syntax_.sources.files()[node.span.file].text;
  lang::Name name{file.substr(node.span.offset, node.span.length), node.span};
  std::erase_if(name.text, [](unsigned char c) { return std::isspace(c) != 0; });
  add_capture(name, capture, draft);
  syntax_.expressions[id] = {.kind = ExprKind::Name, .span = node.span, .name = name};
  return true;
}

void Resolver::capture_in(ExprId id, bool may_lift, Draft& draft) {
  if (may_lift && lift(id, draft)) return;
  const lang::Expr& node = syntax_.expressions[id];
  if (const SymbolId symbol = symbol_named_by(id); symbol != kNoSymbol) {
    return add_capture(node.name, {.place = {.symbol = symbol, .span = node.span}}, draft);
  }
  if (node.kind == ExprKind::Call && find_routine(node.name)) {
    reject("NestedScope", "a scope or procedure cannot run inside an expression", node.span,
           "run a procedure with `call` or `spawn`");
  }
  // Below a binding form, a name in an index may mean something else.
  const bool lifts_parts = may_lift && !binds_names(node);
  for (const ExprId part : parts_of(node)) capture_in(part, lifts_parts, draft);
}

FormulaId Resolver::wrap(ExprId root, bool is_bool, PlaceSyntax* atomic) {
  const lang::Span span = syntax_.expressions[root].span;
  Draft draft{
      .function = {.result = type_expression(is_bool, false, span), .body = root, .is_root = true},
      .atomic = atomic};
  capture_in(root, true, draft);
  draft.function.name = {fmt::format("{}#{}", routine_.name.text, tree_.formulas.size()), span};
  syntax_.functions.push_back(std::move(draft.function));
  return tree_.formulas.add({syntax_.functions.size() - 1, std::move(draft.captures), span});
}

FormulaId Resolver::formula(ExprId root, bool is_bool) { return wrap(root, is_bool, nullptr); }

FormulaId Resolver::static_formula(ExprId root, bool is_bool) {
  const bool was_static = is_static(root);
  const FormulaId id = formula(root, is_bool);
  if (!was_static) {
    reject("NotStatic", "this value must be known before the scope runs", tree_.formulas[id].span,
           "use only static parameters, constants, `len` and the variables of `for` loops");
  }
  return id;
}

FormulaId Resolver::predicate(ExprId root, PlaceSyntax& atomic) {
  const FormulaId id = wrap(root, true, &atomic);
  if (atomic.symbol == kNoSymbol) {
    reject("AwaitNeedsOneCell", "an await watches exactly one cell, and this names none",
           tree_.formulas[id].span);
  }
  return id;
}

}  // namespace stagecraft::tasks
