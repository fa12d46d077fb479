#include "wasm/loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "core/abi.h"
#include "core/text.h"
#include "core/type_shape.h"
#include "wasm/interface.h"
#include "wasm/loader_surface.h"

namespace stagecraft {
namespace loader {
namespace {

constexpr std::string_view kJavaScriptRuntime =
#include "loader_runtime.mjs.inc"
    ;
constexpr std::string_view kPythonRuntime =
#include "loader_runtime.py.inc"
    ;

std::string filled_in(std::string_view runtime, const Program& program) {
  std::string text(runtime);
  boost::replace_first(text, "\"$ERROR_KINDS\"",
                       fmt::format("\"{}\"", fmt::join(kErrorKinds, "\", \"")));
  boost::replace_first(text, "\"$INTERFACE\"", string_literal(describe_interface(program)));
  return text;
}

/// Interning puts each type after its parts, so one pass downwards finds them all.
std::vector<TypeId> used_types(const Program& program, const Surface& surface) {
  IdVector<TypeId, bool> used(program.types.size());
  const auto use = [&](TypeId type) { used[type] = true; };
  for (const Entry& entry : surface.entries) {
    use(entry.result);
    for (const Field& parameter : entry.parameters) use(parameter.type);
  }
  for (const StateVariable& variable : program.state) {
    if (!program.types.is_nested(variable.initial.type())) use(variable.initial.type());
  }
  for_each_part(Type{.constructors = surface.errors}, use);
  for (const Import& import : program.imports) {
    use(import.result);
    std::for_each(import.parameters.begin(), import.parameters.end(), use);
  }
  std::vector<TypeId> types;
  for (std::size_t index = used.size(); index-- > 0;) {
    const auto type = id_at<TypeId>(index);
    if (!used[type]) continue;
    abi::flatten(program.types, type);  // Refuses what no module can take.
    for_each_part(program.types[type], use);
    types.push_back(type);
  }
  return {types.rbegin(), types.rend()};
}

Entry entry_surface(const Program& program, const Export& exported) {
  const Function& function = program.functions[exported.function];
  Entry entry{.name = exported.name, .result = function.result};
  for (const LocalId parameter : function.parameters()) {
    const Local& local = function.locals[parameter];
    entry.parameters.push_back({local.type, program.debug.names[local.name]});
  }
  if (exported.written_back.empty()) return entry;
  const std::vector<Field>& parts = program.types[function.result].fields;
  const bool gives_more = function.result != entry.parameters[exported.written_back[0]].type &&
                          parts.size() > exported.written_back.size();
  entry.result = gives_more ? parts[0].type : kUnit;
  return entry;
}

bool is_among(std::string_view words, const std::string& name) {
  return name.find(' ') == name.npos && words.find(" " + name + " ") != words.npos;
}

}  // namespace

Surface surface_of(const Program& program) {
  Surface surface;
  for (const Export& exported : entries_of(program))
    surface.entries.push_back(entry_surface(program, exported));
  const std::vector<Constructor>& errors = program.types[program.error_type].constructors;
  for (std::size_t tag = index_of(ErrorTag::FirstUser); tag < errors.size(); ++tag) {
    surface.errors.push_back(errors[tag]);
  }
  surface.types = used_types(program, surface);
  return surface;
}

bool are_named(const std::vector<Field>& fields) {
  const auto unnamed = [](const Field& field) { return field.name.empty(); };
  return !fields.empty() && std::none_of(fields.begin(), fields.end(), unnamed);
}

std::string member_name(const Surface& surface, std::string name, std::string_view taken_words) {
  if (!is_among(taken_words, name)) return name;
  while (std::ranges::count(surface.entries, name, &Entry::name) != 0) name += '_';
  return name;
}

bool is_identifier(const std::string& name, std::string_view reserved_words) {
  return printable_name(name) == name && name.find('.') == name.npos &&
         !is_among(reserved_words, name);
}

}  // namespace loader

Loader emit_loader(const Program& program) {
  const loader::Surface surface = loader::surface_of(program);
  return {loader::filled_in(loader::kJavaScriptRuntime, program),
          write_declarations(program, surface)};
}

std::string emit_python_loader(const Program& program) {
  const loader::Surface surface = loader::surface_of(program);
  std::string text = loader::filled_in(loader::kPythonRuntime, program);
  // The runtime ends with a placeholder of this part, which lets it be checked alone.
  text.resize(text.rfind("# What follows depends on the module."));
  return text + write_python_types(program, surface);
}

}  // namespace stagecraft
