#include "tasks/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "hashing/writer.h"

namespace stagecraft::tasks {
namespace {

struct TrapText {
  std::string_view name;
  std::string_view cause;
};

constexpr TrapText kTrapTexts[] = {
    {"None", ""},
    {"WrongRequest", "the machine has no such action"},
    {"WrongStatus", "the status of the witness does not allow this"},
    {"WrongVersion", "another version of the machine made the witness"},
    {"WrongScope", "the witness belongs to another scope"},
    {"WrongLayout", "the state, the witness or the logs do not have this scope's layout"},
    {"UnknownTask", "the plan names a task that the scope does not have"},
    {"DisabledTask", "the plan names a task that is not spawned, is blocked or has ended"},
    {"CapacityFull", "the witness has no room for another event"},
    {"WrongEntry", "the entry's index, task, site or shape is wrong"},
    {"ValueMismatch", "the entry's value does not agree with the state"},
    {"SourceMismatch", "the cell's writer is not the one that the entry needs"},
    {"ChildMismatch", "the child is not where a spawn or join leaves it"},
    {"StatementMismatch", "a statement cannot have led to this state"},
    {"StopMismatch", "the state does not stop for the recorded reason"},
    {"MissingLogEntry", "a control log is too short"},
    {"SurplusLogEntry", "a control log is too long"},
    {"DirtySlot", "a slot that should be clean is not"},
    {"OffPath", "the run leaves the path that this module was compiled for"},
    {"JournalFull", "the journal has no room for another event"},
    {"RewindPastCommit", "the journal has no record left to rewind"},
};

}  // namespace

std::string_view name_of(Status status) {
  constexpr std::string_view kNames[] = {"Clean",   "Filling",   "Filled",
                                         "Stopped", "Consuming", "Consumed"};
  return kNames[static_cast<std::size_t>(status)];
}

std::string_view name_of(Stop stop) {
  constexpr std::string_view kNames[] = {"None",        "Paused",          "Deadlock",
                                         "CheckFailed", "AssertionFailed", "RetirementFailed",
                                         "TypedError",  "IndexOutOfRange", "LoopLimit",
                                         "LogFull"};
  return kNames[static_cast<std::size_t>(stop)];
}

std::string_view name_of(Trap trap) { return kTrapTexts[static_cast<std::size_t>(trap)].name; }
std::string_view cause_of(Trap trap) { return kTrapTexts[static_cast<std::size_t>(trap)].cause; }

Run clean_run(const Scope& scope, std::span<const Word> input,
              std::optional<std::size_t> capacity) {
  const Shape& shape = scope.shape();
  if (input.size() != shape.parameters.length) {
    refuse("WrongInput", fmt::format("the scope's parameters take {} words, but the input has {}",
                                     shape.parameters.length, input.size()));
  }
  Run run;
  run.state.assign(input.begin(), input.end());
  for (const Variable& cell : scope.image().cells) {
    run.state.insert(run.state.end(), cell.length, cell.start);
  }
  run.state.resize(shape.positions.end());
  run.state[shape.positions.first] = shape.tasks.front().start;
  const std::size_t entries = scope.image().disjoint ? 0 : capacity.value_or(shape.max_events);
  run.witness.resize(WitnessLayout(scope).entry(entries));
  run.logs.resize(shape.log_words);
  return run;
}

Words parameters_of(const Scope& scope, const Run& run) {
  return {run.state.begin(), run.state.begin() + scope.shape().parameters.length};
}

std::vector<Entry> entries_of(const Scope& scope, const Run& run) {
  const WitnessLayout layout(scope);
  std::vector<Entry> entries(scope.image().disjoint ? 0 : run.events());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    EntryWords words{};
    std::copy_n(&run.witness[layout.entry(index)], kEntryWords, words.begin());
    entries[index] = std::bit_cast<Entry>(words);
  }
  return entries;
}

Plan plan_of(const std::vector<Entry>& entries) {
  Words choices;
  for (const Entry& entry : entries) choices.push_back(entry.task);
  return Plan::listed(std::move(choices));
}

Digest hash_run(const Run& run) {
  Writer writer("STAGECRAFT:task-witness");
  for (const Words* section : {&run.witness, &run.logs, &run.state}) {
    writer.count(section->size());
    for (const Word word : *section) writer.u64(word);
  }
  return writer.digest();
}

}  // namespace stagecraft::tasks
