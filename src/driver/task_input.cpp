#include "driver/task_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "artifacts/files.h"
#include "artifacts/values.h"
#include "artifacts/witness_file.h"
#include "driver/failure.h"
#include "driver/pipeline.h"
#include "driver/request.h"
#include "tasks/describe.h"
#include "tasks/machine_values.h"

namespace stagecraft {

tasks::Scope apply_statics(const tasks::ScopeSource& source,
                           const std::vector<StaticValue>& statics) {
  const std::vector<tasks::StaticParameter> parameters = source.static_parameters();
  std::vector<std::optional<tasks::Word>> values(parameters.size());
  for (const StaticValue& given : statics) {
    const auto found = std::ranges::find_if(parameters, [&](const tasks::StaticParameter& known) {
      return given.name == known.name || given.name == std::to_string(known.position);
    });
    if (found == parameters.end()) {
      refuse("UnknownParameter", "the scope has no static parameter " + printable(given.name), {},
             "give the scope's other parameters in order, with --arg");
    }
    std::optional<tasks::Word>& value = values[found - parameters.begin()];
    if (value) refuse("DuplicateStaticValue", fmt::format("`{}` is given twice", found->name));
    value = read_static(given, TypeTable(), found->is_bool ? kBool : kI64).as_i64();
  }
  tasks::Words words;
  for (const tasks::StaticParameter& parameter : parameters) {
    if (!values[words.size()]) {
      refuse("MissingStaticValue",
             fmt::format("the static parameter `{}` has no value", parameter.name), parameter.place,
             fmt::format("add --static {}=VALUE", parameter.name));
    }
    words.push_back(*values[words.size()]);
  }
  return source.apply(words);
}

std::vector<StaticValue> recorded_statics(const std::string& label) {
  std::vector<StaticValue> statics;
  std::istringstream items(label);
  for (std::string name, value; std::getline(items >> std::ws, name, '=') >> value;) {
    statics.push_back({name, value});
  }
  return statics;
}

std::vector<StaticValue> recorded_statics(const Bundle& bundle, const Program& source) {
  const Slots slots = restore_request(bundle, source).slots;
  if (slots.empty() || !slots.front()) return {};
  return recorded_statics(tasks::statics_in(source.types, *slots.front()));
}

TaskInput load_task_input(const std::string& path, const std::vector<StaticValue>& statics) {
  const Bytes contents = read_file(path);
  return in_file(path, [&]() -> TaskInput {
    if (has_magic(contents, kWitnessFile)) {
      if (!statics.empty()) refuse("UnknownParameter", "a witness has its static values already");
      WitnessFile file = decode_witness(contents);
      return {std::move(file.scope), std::move(file.run)};
    }
    if (contents.empty() || as_text(contents).find('\0') != std::string_view::npos) {
      refuse("UnknownInputFormat", "this is neither UTF-8 text with a scope nor a witness file");
    }
    const tasks::ScopeSource source({path, std::string(as_text(contents))}, read_source);
    TaskInput input{apply_statics(source, statics)};
    for (const SourceFile& file : source.files()) input.source_paths.push_back(file.path);
    return input;
  });
}

std::string text_or_file(const std::string& argument) {
  if (!argument.starts_with('@')) return argument;
  return lang::plain_text(read_source(argument.substr(1)));
}

tasks::Words read_task_arguments(const tasks::Scope& scope, const std::vector<std::string>& texts) {
  const std::vector<tasks::Variable>& parameters = scope.image().parameters;
  if (texts.empty()) return tasks::Words(scope.shape().parameters.length, 0);
  if (texts.size() != parameters.size()) {
    refuse("WrongArgumentCount",
           fmt::format("expected {} --arg values, found {}", parameters.size(), texts.size()), {},
           tasks::print_signature(scope));
  }
  TypeTable types;
  tasks::Words words;
  for (std::size_t index = 0; index < texts.size(); ++index) {
    const tasks::Variable& parameter = parameters[index];
    const std::string& name = scope.image().labels.parameters[index];
    const TypeId word = parameter.is_bool ? kBool : kI64;
    const Value value = read_value(texts[index], "--arg " + name, types,
                                   parameter.is_array ? types.array(word) : word);
    if (!parameter.is_array) {
      words.push_back(value.as_i64());
      continue;
    }
    if (value.length() != parameter.length) {
      refuse("WrongLength", fmt::format("`{}` has {} elements, but its --arg has {}", name,
                                        parameter.length, value.length()));
    }
    for (std::size_t i = 0; i < value.length(); ++i) words.push_back(value.element(i).as_i64());
  }
  return words;
}

}  // namespace stagecraft
