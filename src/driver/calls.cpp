#include "driver/calls.h"

#include <fmt/format.h>

#include <algorithm>

#include "artifacts/values.h"
#include "core/analysis.h"
#include "core/text.h"
#include "driver/request.h"

namespace stagecraft {
namespace {

std::size_t find_entry(const std::vector<Export>& entries, const std::string& name) {
  const auto found = std::ranges::find(entries, name, &Export::name);
  if (found != entries.end()) return found - entries.begin();
  refuse("UnknownEntry", "the program does not export " + Json(name).text(), {},
         "it exports " +
             comma_list(entries, [](const Export& entry) { return printable_name(entry.name); }));
}

EngineCall call_with(const Program& program, std::size_t entry,
                     const std::vector<std::string>& texts) {
  const Export called = entries_of(program)[entry];
  const std::size_t wanted = program.functions[called.function].parameters().size();
  const std::size_t first = first_slot(program, entry);
  if (texts.size() != wanted) {
    refuse("WrongArgumentCount",
           fmt::format("{} takes {} arguments {}, but is given {}",
                       program.exports.empty() ? "the entry" : printable_name(called.name), wanted,
                       open_parameters(program, Slots(wanted), first), texts.size()),
           {},
           program.exports.size() > 1 ? "give one --arg for each, or choose an export with --call"
                                      : "give one --arg for each, in order");
  }
  EngineCall call{.entry = entry};
  for (std::size_t i = 0; i < wanted; ++i) {
    call.arguments.push_back(read_value(texts[i], "--arg " + parameter_name(program, first + i),
                                        program.types, parameter_type(program, first + i)));
  }
  return call;
}

EngineCall read_call(const Program& program, const std::string& text,
                     const std::vector<std::string>& arguments) {
  const std::vector<Export> entries = entries_of(program);
  const std::size_t open = text.ends_with(')') ? text.find('(') : text.npos;
  const std::size_t entry = find_entry(entries, text.substr(0, open));
  if (open == text.npos) return call_with(program, entry, arguments);
  const std::vector<TypeId> wanted = parameter_types(program.functions[entries[entry].function]);
  if (open + 2 == text.size()) return call_with(program, entry, {});
  // The spaces keep the columns of a refusal.
  const std::string list =
      fmt::format("{:{}}[{}]", "", open, text.substr(open + 1, text.size() - open - 2));
  TypeTable types = program.types;
  const TypeId all = types.tuple(wanted);
  try {
    const Value given = value_from_json(list, "--call " + entries[entry].name, types, all);
    return {.arguments = {given.fields().begin(), given.fields().end()}, .entry = entry};
  } catch (const Refusal& refusal) {
    Diagnostic problem = refusal.diagnostics().front();
    if (!problem.remedy.empty()) throw;
    problem.remedy =
        fmt::format("{} takes {}", printable_name(entries[entry].name),
                    open_parameters(program, Slots(wanted.size()), first_slot(program, entry)));
    throw Refusal(std::move(problem));
  }
}

}  // namespace

std::vector<EngineCall> read_calls(const Program& program, const std::vector<std::string>& calls,
                                   const std::vector<std::string>& arguments) {
  if (calls.empty()) return {call_with(program, 0, arguments)};
  if (!arguments.empty() && (calls.size() > 1 || calls[0].ends_with(')'))) {
    refuse("WrongUsage", "--arg goes only with a single --call NAME", {},
           "write the arguments of each call after its name: --call 'add(1, 2)'");
  }
  std::vector<EngineCall> all;
  for (const std::string& text : calls) all.push_back(read_call(program, text, arguments));
  return all;
}

std::string call_text(const Program& program, const EngineCall& call) {
  return printable_name(entries_of(program)[call.entry].name) +
         argument_list(program.types, call.arguments);
}

std::string argument_list(const TypeTable& types, const std::vector<Value>& values) {
  Json list = Json::array();
  for (const Value& value : values) list.push(value_to_json(types, value));
  return "(" + list.text().substr(1, list.text().size() - 2) + ")";
}

}  // namespace stagecraft
