#include "tasks/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <span>

namespace stagecraft::tasks {
namespace {

// Admission: the checks before a machine changes a run, and after its last event is undone.

bool all_zero(std::span<const Word> words) {
  return std::ranges::all_of(words, [](Word word) { return word == 0; });
}

bool within(Word word, Word low, Word high) { return word >= low && word <= high; }

/// How many entries the witness has room for.
Word capacity_of(const Scope& scope, const Run& run) {
  return static_cast<Word>((run.witness.size() - WitnessLayout(scope).entries) / kEntryWords);
}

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

/// Whether all but the witness's header is as at the start of a run.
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

/// For a run that a machine left behind with this status: it belongs to this scope, has no dirty
/// slot, and stops where it is for the reason that it gives. Its history is for `unstep` to judge.
Trap admit_recorded(const Scope& scope, const Run& run, Status status, Stepper& stepper) {
  if (const Trap trap = check_status(run, status); trap != Trap::None) return trap;
  if (const Trap trap = check_identity(scope, run); trap != Trap::None) return trap;
  if (const Trap trap = check_slots(scope, run); trap != Trap::None) return trap;
  if (!has_task_tree(scope, run)) return Trap::ChildMismatch;
  return stop_recurs(scope, run, stepper) ? Trap::None : Trap::StopMismatch;
}

// Plans.

/// Output `index` of Vigna's SplitMix64 generator.
std::uint64_t split_mix(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

Word choose(const Plan& plan, std::uint64_t enabled, Word event, Word previous) {
  if (plan.kind == Plan::Kind::Explicit) return plan.tasks[event];
  if (plan.kind == Plan::Kind::Seeded) {
    const std::uint64_t skipped = split_mix(plan.seed, event) % std::popcount(enabled);
    for (std::uint64_t i = 0; i < skipped; ++i) enabled &= enabled - 1;
    return std::countr_zero(enabled);
  }
  const int next = static_cast<int>((previous + 1) & 63);
  return (next + std::countr_zero(std::rotr(enabled, next))) & 63;
}

}  // namespace

Trap admit_clean(const Scope& scope, const Run& run) {
  if (const Trap trap = check_status(run, Status::Clean); trap != Trap::None) return trap;
  if (!has_layout(scope, run)) return Trap::WrongLayout;
  if (!all_zero(std::span(run.witness).first(WitnessLayout::kHeader))) return Trap::DirtySlot;
  return check_restored(scope, run);
}

Report Machine::report() const {
  Report report{.schedule_bytes = entries_of(scope_, run_).size() * sizeof(Entry)};
  for (TaskId task = 0; task < scope_.task_count(); ++task) {
    report.log_bytes += run_.witness[WitnessLayout(scope_).log_lengths + task] * sizeof(Word);
  }
  return report;
}

void Machine::set_status(Status status, Stop stop, Word faulted) {
  header(WitnessLayout::kStatus) = static_cast<Word>(status);
  header(WitnessLayout::kStop) = static_cast<Word>(stop);
  header(WitnessLayout::kFaultedTask) = faulted;
}

Result Machine::forward(const Plan& plan, std::vector<PathStep>* path) {
  if (const Trap trap = admit_clean(scope_, run_); trap != Trap::None) return {trap, kNoEvent};
  header(WitnessLayout::kCapacity) = capacity_of(scope_, run_);
  for (std::size_t i = 0; i < scope_.identity().size(); ++i) {
    header(WitnessLayout::kIdentity + i) = scope_.identity()[i];
  }
  return fill(plan, path);
}

Result Machine::resume(const Plan& plan) {
  Trap trap = admit_recorded(scope_, run_, Status::Stopped, stepper_);
  if (trap == Trap::None && run_.stop() != Stop::Paused) trap = Trap::WrongStatus;
  return trap == Trap::None ? fill(plan, nullptr) : Result{trap, kNoEvent};
}

Result Machine::fill(const Plan& plan, std::vector<PathStep>* path) {
  set_status(Status::Filling);
  const bool disjoint = scope_.image().disjoint;
  Word previous = disjoint || run_.events() == 0 ? -1 : newest_task();
  if (previous < 0 || previous >= scope_.task_count()) previous = -1;
  while (true) {
    const std::uint64_t enabled = stepper_.enabled();
    const bool listed = plan.kind == Plan::Kind::Explicit;
    if (listed ? run_.events() >= std::ssize(plan.tasks) : enabled == 0) {
      return stop_filling(stepper_.natural_stop(enabled));
    }
    const Word task = choose(plan, enabled, run_.events(), previous);
    Trap trap = Trap::None;
    if (task < 0 || task >= scope_.task_count()) {
      trap = Trap::UnknownTask;
    } else if ((enabled >> task & 1) == 0) {
      trap = Trap::DisabledTask;
    } else if (!disjoint && run_.events() == header(WitnessLayout::kCapacity)) {
      trap = Trap::CapacityFull;
    }
    if (trap != Trap::None) return stop_filling(stepper_.natural_stop(enabled), trap);

    const Stop fault = stepper_.step(static_cast<TaskId>(task), path).fault;
    stepper_.changes().clear();
    if (fault != Stop::None) return stop_filling(fault, Trap::None, static_cast<TaskId>(task));
    previous = task;
  }
}

Result Machine::stop_filling(Stop stop, Trap trap, TaskId faulted) {
  set_status(stop == Stop::None ? Status::Filled : Status::Stopped, stop, faulted);
  if (is_fault(stop)) fault_ = stepper_.fault_of(faulted);
  if (scope_.image().disjoint && is_fault(stop)) return consume({}, 0);
  return {trap, run_.events(), stop};
}

Result Machine::inverse(Word keep) { return admit_and_consume(Status::Filled, {}, keep); }
Result Machine::unwind(Word keep) { return admit_and_consume(Status::Stopped, {}, keep); }

Result Machine::undo(const std::vector<TaskId>& order, Word keep) {
  const bool filled = !run_.witness.empty() && run_.status() == Status::Filled;
  return admit_and_consume(filled ? Status::Filled : Status::Stopped, order, keep);
}

Result Machine::admit_and_consume(Status status, const std::vector<TaskId>& order, Word keep) {
  const Trap trap = admit_recorded(scope_, run_, status, stepper_);
  return trap == Trap::None ? consume(order, keep) : Result{trap, kNoEvent};
}

/// Without a schedule, the last task that has started will do: its descendants all come after it,
/// so none of them has an event that depends on its newest.
Word Machine::newest_task() const {
  if (!scope_.image().disjoint) {
    constexpr std::size_t kTaskField = offsetof(Entry, task) / sizeof(Word);
    return run_.witness[WitnessLayout(scope_).entry(run_.events() - 1) + kTaskField];
  }
  TaskId task = scope_.task_count() - 1;
  while (task > 0 && stepper_.position(task) <= scope_.shape().tasks[task].start) --task;
  return task;
}

Trap Machine::undo_event(Word task) {
  if (task < 0 || task >= scope_.task_count()) return Trap::WrongEntry;
  if (const Trap trap = stepper_.unstep(static_cast<TaskId>(task)); trap != Trap::None) return trap;
  stepper_.changes().clear();
  undone_tasks_.push_back(task);
  return Trap::None;
}

Result Machine::consume(const std::vector<TaskId>& order, Word keep) {
  const Status status = run_.status();
  const Word faulted = header(WitnessLayout::kFaultedTask);
  Result result{Trap::None, run_.events(), run_.stop()};
  const Word length = run_.events();
  undone_tasks_.clear();
  set_status(Status::Consuming);
  for (std::size_t i = 0; result.trap == Trap::None && run_.events() > std::max<Word>(keep, 0);
       ++i) {
    result.trap = undo_event(i < order.size() ? Word{order[i]} : newest_task());
    if (result.trap != Trap::None) result.event = run_.events() - 1;
  }
  if (run_.events() == length && length != 0) {
    set_status(status, result.stop, faulted);
  } else if (run_.events() != 0) {
    set_status(Status::Stopped, Stop::Paused);
  } else {
    set_status(Status::Consumed);
    result.trap = check_restored(scope_, run_);
    if (result.trap != Trap::None) return {result.trap, kNoEvent, result.stop};
    for (std::size_t i = 0; i < WitnessLayout::kHeader; ++i) header(i) = 0;
  }
  return result;
}

void refuse_on_trap(const Result& result) {
  if (result.trap == Trap::None) return;
  refuse(std::string(name_of(result.trap)), std::string(cause_of(result.trap)),
         {.description = result.event == kNoEvent ? "" : fmt::format("event {}", result.event)});
}

Run start_of(const Scope& scope, const Run& run) {
  Machine machine(scope, run);
  refuse_on_trap(machine.undo());
  return machine.run();
}

Plan plan_to_repeat(const Scope& scope, const Run& run) {
  Machine machine(scope, run);
  refuse_on_trap(machine.undo());
  return Plan::listed({machine.undone_tasks().rbegin(), machine.undone_tasks().rend()});
}

}  // namespace stagecraft::tasks
