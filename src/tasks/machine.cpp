#include "tasks/machine.h"

#include <fmt/format.h>

#include <bit>

#include "tasks/admission.h"

namespace stagecraft::tasks {
namespace {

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
