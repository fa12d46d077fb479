// What `specialize tasks` does. Each action gives its report in both forms, and writes no file.
#pragma once

#include <optional>
#include <string>

#include "artifacts/json.h"
#include "driver/task_input.h"
#include "engines/engines.h"
#include "tasks/explorer.h"

namespace stagecraft {

struct TaskReport {
  bool passed = true;
  std::string text{};
  Json json = Json::object();
  /// Why it has not passed, or if it has, the fault or deadlock that the witness records.
  std::optional<Diagnostic> failure{};
  std::optional<tasks::Run> witness{};  ///< The run to keep, if there is one.
};

/// The reference machine, unless `compiled`. Then the residual runs on the engine or the evaluator.
struct TaskBackend {
  bool compiled = false;
  std::optional<Engine> engine{};
};

TaskReport explore_scope(const tasks::Scope& scope, const tasks::Words& input,
                         const tasks::ExploreOptions& options);

/// A run that ends in a fault or deadlock does not pass.
TaskReport run_scope(const tasks::Scope& scope, const tasks::Run& start, const tasks::Plan& plan,
                     const TaskBackend& backend);
TaskReport resume_run(const tasks::Scope& scope, const tasks::Run& paused, const tasks::Plan& plan,
                      const TaskBackend& backend);

/// Recovers the input, runs the recorded schedule on it, and refuses unless that gives `run` again.
TaskReport replay_run(const tasks::Scope& scope, const tasks::Run& run, const TaskBackend& backend);
/// Rebuilds a witness from the line that `show_run` prints.
TaskReport replay_form(const tasks::Scope& scope, const std::string& form,
                       const TaskBackend& backend);

/// The inverse of a Filled run, or the unwinding of a Stopped one, down to `keep` events.
TaskReport undo_run(const tasks::Scope& scope, const tasks::Run& run, tasks::Status status,
                    tasks::Word keep, const TaskBackend& backend);
TaskReport roll_back_run(const tasks::Scope& scope, const tasks::Run& run, std::size_t event);

/// The signature, the bounds, and the layout that a host of its module needs.
TaskReport show_scope(const tasks::Scope& scope);
TaskReport show_run(const tasks::Scope& scope, const tasks::Run& run);

}  // namespace stagecraft
