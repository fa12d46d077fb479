// Scopes and witnesses in words. A run given here must be one that `start_of` accepts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/stepper.h"

namespace stagecraft::tasks {

std::string print_word(bool is_bool, Word word);

/// The parameters, the static arguments, the profile, and the counts of tasks and logged forms.
std::string print_signature(const Scope& scope);

/// The words of one parameter or atomic, as JSON.
std::string print_variable(const Variable& variable, std::span<const Word> words);

/// The task's spawn ordinals from the root, joined by dots. The root's is empty.
std::string task_path(const Scope& scope, TaskId task);

/// For each event: what it did, with the value and the source of each read.
std::vector<std::string> describe_events(const Scope& scope, const Run& run);
/// The events as a table with one column for each task.
std::string print_events(const Scope& scope, const Run& run);

Diagnostic describe_fault(const Scope& scope, const Fault& fault);
/// The fault, or the deadlock with what each task waits for, if the run ended in either.
std::optional<Diagnostic> describe_failure(const Scope& scope, Run run);

}  // namespace stagecraft::tasks
