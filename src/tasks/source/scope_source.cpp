#include "tasks/source/scope_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tasks/source/image_builder.h"

namespace stagecraft::tasks {
namespace {

std::size_t find_scope(const TaskTree& tree, std::uint32_t file, const std::string& name,
                       const std::string& path) {
  std::vector<std::string> names;
  std::vector<std::size_t> matches;
  for (std::size_t index = 0; index < tree.routines.size(); ++index) {
    const Routine& routine = tree.routines[index];
    if (!routine.is_scope || routine.name.span.file != file) continue;
    names.push_back(routine.name.text);
    if (name.empty() || name == routine.name.text) matches.push_back(index);
  }
  if (names.empty()) refuse("NoScope", "this file has no `scope`", {.file = path});
  if (matches.size() != 1) {
    refuse("NoScope", fmt::format("this file's scopes are: {}", fmt::join(names, ", ")),
           {.file = path}, "choose one with --scope NAME");
  }
  return matches.front();
}

/// A Core program needs an entry, and a scope's expressions have none of their own.
std::size_t add_empty_entry(lang::Syntax& syntax, lang::Span span) {
  const lang::ExprId body = syntax.expressions.add({.kind = lang::ExprKind::Tuple, .span = span});
  syntax.functions.push_back({.name = {"#entry", span}, .body = body});
  return syntax.functions.size() - 1;
}

}  // namespace

ScopeSource::ScopeSource(const SourceFile& file, const ReadSource& read, const std::string& name) {
  lang::Syntax syntax;
  const std::uint32_t main = lang::load_file(syntax, file, read);
  tree_ = parse_task_items(syntax);
  syntax.sources.stop_on_errors();
  scope_ = find_scope(tree_, main, name, file.path);
  compiled_ =
      lang::compile_syntax(syntax, add_empty_entry(syntax, tree_.routines[scope_].name.span));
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

Image ScopeSource::build_image(const Words& statics) const {
  if (const std::size_t wanted = static_parameters().size(); statics.size() != wanted) {
    refuse("WrongArgumentCount", fmt::format("the scope takes {} static arguments", wanted));
  }
  return ImageBuilder(tree_, compiled_).build(tree_.routines[scope_], statics);
}

}  // namespace stagecraft::tasks
