// Which events of a witness had to happen in their order, and what follows from that. Everything
// here takes a run that `start_of` accepts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tasks/run.h"

namespace stagecraft::tasks {

/// For each event, earlier ones that it depends on; the rest follow by transitivity. Two events are
/// dependent if they share a task, if they touch one atomic and either writes, if one spawns or
/// joins the other's task, or if one faults.
std::vector<std::vector<std::size_t>> find_dependencies(const Scope& scope, const Run& run);

/// The same run with its entries in another order. It is valid if that keeps the dependencies.
Run reorder(const Scope& scope, const Run& run, const std::vector<std::size_t>& order);

/// Enough to rebuild a witness, given the scope.
struct CompactForm {
  Digest scope{};
  Words input{};
  Words tasks{};

  bool operator==(const CompactForm&) const = default;
};

/// The least task sequence that keeps dependent events in order, confirmed by a replay. Equivalent
/// schedules have the same one.
CompactForm normal_form(const Scope& scope, const Run& run);
Digest hash_form(const CompactForm& form);
/// One line: `SCOPE:INPUT:TASKS`, with commas between the numbers.
std::string print_form(const CompactForm& form);
CompactForm parse_form(std::string_view text);

/// Numbers separated by commas or white space. `what` names them in a refusal.
Words parse_words(std::string_view text, std::string_view what);

/// Undoes one event and all that depend on it, and no other. Event 0 takes the run back to Clean.
Run roll_back(const Scope& scope, const Run& run, std::size_t event);

}  // namespace stagecraft::tasks
