// The reference machine. It shares only the image and the Core evaluator with machine.stage, and is
// the oracle for everything compiled from that.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "tasks/run.h"
#include "tasks/stepper.h"

namespace stagecraft::tasks {

/// The space that a run's record takes.
struct Report {
  std::uint64_t schedule_bytes = 0;
  std::uint64_t log_bytes = 0;
};

/// A trap changes nothing. If events came before it in the same call, they stand and the run
/// pauses.
class Machine {
 public:
  Machine(const Scope& scope, Run run)
      : scope_(scope), run_(std::move(run)), stepper_(scope, run_) {}
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  const Run& run() const { return run_; }
  Report report() const;
  /// That of the last forward run, which a disjoint scope leaves no other trace of.
  const Fault& fault() const { return fault_; }

  /// From Clean. After a fault, a disjoint scope undoes the run and is Clean again.
  Result forward(const Plan& plan, std::vector<PathStep>* path = nullptr);
  /// From a pause. The plan counts events from the start of the run.
  Result resume(const Plan& plan);
  /// From Filled to Clean, or with a `keep` above 0, to a pause with that many events left.
  Result inverse(Word keep = 0);
  /// The same from Stopped.
  Result unwind(Word keep = 0);
  /// The same from either, undoing one event of each task listed and then the rest. Only a disjoint
  /// scope has a choice of order.
  Result undo(const std::vector<TaskId>& order = {}, Word keep = 0);

  /// The tasks of the events that the last inverse undid, newest first.
  const Words& undone_tasks() const { return undone_tasks_; }

 private:
  Word& header(std::size_t field) { return run_.witness[field]; }
  void set_status(Status status, Stop stop = Stop::None, Word faulted = 0);

  Result fill(const Plan& plan, std::vector<PathStep>* path);
  Result stop_filling(Stop stop, Trap trap = Trap::None, TaskId faulted = 0);
  Result admit_and_consume(Status status, const std::vector<TaskId>& order, Word keep);
  Result consume(const std::vector<TaskId>& order, Word keep);
  Word newest_task() const;
  Trap undo_event(Word task);

  const Scope& scope_;
  Run run_;
  Stepper stepper_;
  Words undone_tasks_;
  Fault fault_;
};

/// For a fresh start: the status is Clean, and so is every slot.
Trap admit_clean(const Scope& scope, const Run& run);

/// Refuses with the trap's name, the event's index and the cause, if there is a trap.
void refuse_on_trap(const Result& result);

/// The Clean run that a recorded one started from. Refuses if no forward run leaves it behind.
Run start_of(const Scope& scope, const Run& run);
/// An explicit plan that leads from there to the run again, also in a disjoint scope.
Plan plan_to_repeat(const Scope& scope, const Run& run);

}  // namespace stagecraft::tasks
