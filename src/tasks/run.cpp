#include "tasks/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "hashing/writer.h"

namespace stagecraft::tasks {

std::string_view name_at(std::string_view names, std::size_t position) {
  for (; position > 0 && !names.empty(); --position) {
    names.remove_prefix(std::min(names.find(' '), names.size() - 1) + 1);
  }
  return names.substr(0, names.find(','));
}

std::string_view cause_of(Trap trap) {
  switch (trap) {
    case Trap::None: break;
    case Trap::WrongRequest: return "the machine has no such action";
    case Trap::WrongStatus: return "the status of the witness does not allow this";
    case Trap::WrongVersion: return "another version of the machine made the witness";
    case Trap::WrongScope: return "the witness belongs to another scope";
    case Trap::WrongLayout:
      return "the state, the witness or the logs do not have this scope's layout";
    case Trap::UnknownTask: return "the plan names a task that the scope does not have";
    case Trap::DisabledTask:
      return "the plan names a task that is not spawned, is blocked or has ended";
    case Trap::CapacityFull: return "the witness has no room for another event";
    case Trap::WrongEntry: return "the entry's index, task, site or shape is wrong";
    case Trap::ValueMismatch: return "the entry's value does not agree with the state";
    case Trap::SourceMismatch: return "the cell's writer is not the one that the entry needs";
    case Trap::ChildMismatch: return "the child is not where a spawn or join leaves it";
    case Trap::StatementMismatch: return "a statement cannot have led to this state";
    case Trap::StopMismatch: return "the state does not stop for the recorded reason";
    case Trap::MissingLogEntry: return "a control log is too short";
    case Trap::SurplusLogEntry: return "a control log is too long";
    case Trap::DirtySlot: return "a slot that should be clean is not";
    case Trap::OffPath: return "the run leaves the path that this module was compiled for";
  }
  return "";
}

Run clean_run(const Scope& scope, std::span<const Word> input,
              std::optional<std::size_t> capacity) {
  const Shape& shape = scope.shape();
  if (input.size() != shape.parameters.length) {
    refuse("WrongInput", fmt::format("the scope's parameters take {} words, but the input has {}",
                                     shape.parameters.length, input.size()));
  }
  Run run;
  run.state.assign(input.begin(), input.end());
  for (const Variable& atomic : scope.image().atomics) {
    run.state.insert(run.state.end(), atomic.length, atomic.start);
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
