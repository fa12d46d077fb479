// Scopes, witnesses and arguments as a user names them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "artifacts/bundle.h"
#include "stagecraft/stagecraft.h"
#include "tasks/run.h"
#include "tasks/source/scope_source.h"

namespace stagecraft {

/// Takes a value for each static parameter from `statics`, and refuses any that is left over.
tasks::Scope apply_statics(const tasks::ScopeSource& source,
                           const std::vector<StaticValue>& statics);

/// The static arguments that an image's labels record.
std::vector<StaticValue> recorded_statics(const std::string& label);
/// Those of the scope that a bundle was made from, if it was. `source` is the bundle's.
std::vector<StaticValue> recorded_statics(const Bundle& bundle, const Program& source);

/// A `.stage` file with a scope, or a witness file, which also has a run.
struct TaskInput {
  tasks::Scope scope;
  std::optional<tasks::Run> run{};
  std::vector<std::string> source_paths{};  ///< Of text: the main file and its imports.
};

TaskInput load_task_input(const std::string& path, const std::vector<StaticValue>& statics);

/// The argument itself, or for `@FILE`, that file's text.
std::string text_or_file(const std::string& argument);

/// `texts` are literals or `@FILE` for the scope's parameters in order, or none for all zeros.
tasks::Words read_task_arguments(const tasks::Scope& scope, const std::vector<std::string>& texts);

}  // namespace stagecraft
