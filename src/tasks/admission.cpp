#include "tasks/admission.h"

#include <algorithm>
#include <span>

namespace stagecraft::tasks {
namespace {

bool all_zero(std::span<const Word> words) {
  return std::ranges::all_of(words, [](Word word) { return word == 0; });
}

bool within(Word word, Word low, Word high) { return word >= low && word <= high; }

Trap check_status(const Run& run, Status status) {
  if (run.witness.size() < WitnessLayout::kHeader) return Trap::WrongLayout;
  return run.witness[WitnessLayout::kStatus] == static_cast<Word>(status) ? Trap::None
                                                                          : Trap::WrongStatus;
}

bool has_layout(const Scope& scope, const Run& run) {
  const std::size_t fixed = WitnessLayout(scope).entries;
  return run.state.size() == scope.shape().positions.end() &&
         run.logs.size() == scope.shape().log_words && run.witness.size() >= fixed &&
         (run.witness.size() - fixed) % kEntryWords == 0 &&
         (run.witness.size() == fixed || !scope.image().disjoint);
}

Trap check_identity(const Scope& scope, const Run& run) {
  constexpr std::size_t kIdWords = sizeof(Digest) / sizeof(Word);
  const Identity& identity = scope.identity();
  for (std::size_t i = 0; i < identity.size(); ++i) {
    if (run.witness[WitnessLayout::kIdentity + i] == identity[i]) continue;
    if (i == 0) return Trap::WrongVersion;
    return i <= kIdWords ? Trap::WrongScope : Trap::WrongLayout;
  }
  const bool fits =
      has_layout(scope, run) && run.witness[WitnessLayout::kCapacity] == capacity_of(scope, run);
  return fits ? Trap::None : Trap::WrongLayout;
}

Trap check_slots(const Scope& scope, const Run& run) {
  const WitnessLayout layout(scope);
  const bool disjoint = scope.image().disjoint;
  const Word most = disjoint ? scope.shape().max_events : capacity_of(scope, run);
  if (!within(run.events(), 0, most)) return Trap::WrongEntry;
  for (TaskId task = 0; task < scope.task_count(); ++task) {
    const Range log = scope.shape().tasks[task].log;
    const Word length = run.witness[layout.log_lengths + task];
    if (!within(run.witness[layout.event_counts + task], 0, run.events())) return Trap::WrongEntry;
    if (length < 0) return Trap::MissingLogEntry;
    if (length > log.length) return Trap::SurplusLogEntry;
    if (!all_zero(std::span(run.logs).subspan(log.first + length, log.length - length))) {
      return Trap::DirtySlot;
    }
  }
  const std::size_t used = layout.entry(disjoint ? 0 : run.events());
  return all_zero(std::span(run.witness).subspan(used)) ? Trap::None : Trap::DirtySlot;
}

/// A task is live exactly while its parent is between its spawn and its join.
bool has_task_tree(const Scope& scope, const Run& run) {
  const auto positions = std::span(run.state).subspan(scope.shape().positions.first);
  for (TaskId id = 0; id < scope.task_count(); ++id) {
    const TaskShape& task = scope.shape().tasks[id];
    const Word parent = positions[task.parent];
    bool fits = within(positions[id], task.start, task.end);
    if (id != 0 && (parent == kJoined || parent > task.join)) {
      fits = positions[id] == kJoined;
    } else if (id != 0 && parent <= task.spawn) {
      fits = positions[id] == kAbsent;
    }
    if (!fits) return false;
  }
  return true;
}

bool stop_recurs(const Scope& scope, const Run& run, Stepper& stepper) {
  const Word stop = run.witness[WitnessLayout::kStop];
  const Word faulted = run.witness[WitnessLayout::kFaultedTask];
  if (!within(stop, 0, static_cast<Word>(Stop::LogFull))) return false;
  if ((run.status() == Status::Filled) != (run.stop() == Stop::None)) return false;
  for (TaskId task = 0; task < scope.task_count(); ++task) {
    const Stop expected = is_fault(run.stop()) && task == faulted ? run.stop() : Stop::None;
    if (stepper.probe(task) != expected) return false;
  }
  if (!is_fault(run.stop())) {
    return faulted == 0 && run.stop() == stepper.natural_stop(stepper.enabled());
  }
  // A disjoint scope undoes a faulted run itself, and so never leaves one behind.
  if (scope.image().disjoint || run.events() == 0) return false;
  return entries_of(scope, run).back().task == faulted;
}

}  // namespace

Word capacity_of(const Scope& scope, const Run& run) {
  return static_cast<Word>((run.witness.size() - WitnessLayout(scope).entries) / kEntryWords);
}

Trap check_restored(const Scope& scope, const Run& run) {
  const auto witness = std::span(run.witness);
  if (!all_zero(witness.subspan(WitnessLayout(scope).log_lengths, scope.task_count()))) {
    return Trap::SurplusLogEntry;
  }
  const Word* word = run.state.data();
  for (const Variable& parameter : scope.image().parameters) {
    for (const Word* end = word + parameter.length; word != end; ++word) {
      if (parameter.is_bool && !within(*word, 0, 1)) return Trap::DirtySlot;
    }
  }
  const bool restored = all_zero(witness.subspan(WitnessLayout::kHeader)) && all_zero(run.logs) &&
                        run.state == clean_run(scope, parameters_of(scope, run), 0).state;
  return restored ? Trap::None : Trap::DirtySlot;
}

Trap admit_clean(const Scope& scope, const Run& run) {
  if (const Trap trap = check_status(run, Status::Clean); trap != Trap::None) return trap;
  if (!has_layout(scope, run)) return Trap::WrongLayout;
  if (!all_zero(std::span(run.witness).first(WitnessLayout::kHeader))) return Trap::DirtySlot;
  return check_restored(scope, run);
}

Trap admit_recorded(const Scope& scope, const Run& run, Status status, Stepper& stepper) {
  if (const Trap trap = check_status(run, status); trap != Trap::None) return trap;
  if (const Trap trap = check_identity(scope, run); trap != Trap::None) return trap;
  if (const Trap trap = check_slots(scope, run); trap != Trap::None) return trap;
  if (!has_task_tree(scope, run)) return Trap::ChildMismatch;
  return stop_recurs(scope, run, stepper) ? Trap::None : Trap::StopMismatch;
}

}  // namespace stagecraft::tasks
