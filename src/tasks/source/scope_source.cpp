#include "tasks/source/scope_source.h"

namespace stagecraft::tasks {
namespace {

std::size_t find_scope(lang::Syntax& syntax, const TaskTree& tree, std::uint32_t file) {
  std::optional<std::size_t> found;
  for (std::size_t index = 0; index < tree.routines.size(); ++index) {
    const Routine& routine = tree.routines[index];
    if (!routine.is_scope || routine.name.span.file != file) continue;
    if (found) {
      syntax.sources.fatal("SecondScope", "a file has at most one scope", routine.name.span,
                           "move this one to a file of its own, and import the procedures");
    }
    found = index;
  }
  if (!found) refuse("NoScope", "this file has no `scope`", {syntax.sources.files()[file].path});
  return *found;
}

/// A Core program needs an entry, and a scope's expressions have none of their own.
std::size_t add_empty_entry(lang::Syntax& syntax, lang::Span span) {
  const lang::ExprId body = syntax.expressions.add({.kind = lang::ExprKind::Tuple, .span = span});
  syntax.functions.push_back({.name = {"#entry", span}, .body = body});
  return syntax.functions.size() - 1;
}

}  // namespace

bool is_scope_file(const SourceFile& file) {
  if (file.text.find("scope") == std::string::npos) return false;
  lang::Sources sources;
  const std::vector<lang::Token> tokens = lang::tokenize(sources, sources.add(file));
  bool has_scope = false;
  for (std::size_t at = 0; at + 2 < tokens.size(); ++at) {
    if (tokens[at].text == "fn" && tokens[at + 1].text == "main") return false;
    has_scope |= tokens[at].text == "scope" && tokens[at + 1].kind == lang::TokenKind::Name &&
                 tokens[at + 2].text == "(";
  }
  return has_scope;
}

ScopeSource::ScopeSource(const SourceFile& file, const ReadSource& read) {
  lang::Syntax syntax;
  const std::uint32_t main = lang::load_file(syntax, file, read);
  tree_ = parse_task_items(syntax);
  for (const lang::FunctionItem& item : syntax.functions) {
    if (!item.is_state) continue;
    syntax.sources.error("EffectInExpression",
                         "the inverse of a scope could not undo a write to state", item.name.span,
                         "make it a parameter of the scope");
  }
  syntax.sources.stop_on_errors();
  scope_ = find_scope(syntax, tree_, main);
  compiled_ =
      lang::compile_syntax(syntax, {add_empty_entry(syntax, tree_.routines[scope_].name.span)});
}

std::vector<StaticParameter> ScopeSource::static_parameters() const {
  const Routine& scope = tree_.routines[scope_];
  DebugInfo debug = compiled_.unit.program.debug;
  std::vector<StaticParameter> parameters;
  for (std::size_t position = 0; position < scope.parameter_count; ++position) {
    const Symbol& symbol = scope.symbols[id_at<SymbolId>(position)];
    if (symbol.role != Role::Constant) continue;
    parameters.push_back({symbol.name.text, position, symbol.is_bool,
                          debug.place(debug.origins.add(symbol.name.span))});
  }
  return parameters;
}

}  // namespace stagecraft::tasks
