#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tasks/expressions.h"
#include "tasks/run.h"

namespace stagecraft::tasks {

/// One step of a run: an operation, a local statement, or the arrival where its event ends.
struct PathStep {
  Position from = 0;
  Position to = 0;
  bool ends_event = false;
  Stop fault = Stop::None;
};

/// What an event did.
struct Event {
  Entry entry{};
  bool wrote = false;  ///< To the atomic.
  Stop fault = Stop::None;
};

struct Fault {
  Stop stop = Stop::None;
  Position position = kAbsent;
  ErrorTag error = ErrorTag::Overflow;  ///< Of a TypedError.
};

/// Does and undoes single events on a run of the right layout. It notes every word that it changes,
/// so that its user can take the changes back.
class Stepper {
 public:
  struct Change {
    Word* word;
    Word old;
  };

  Stepper(const Scope& scope, Run& run)
      : scope_(scope),
        code_(scope.image().code),
        layout_(scope),
        run_(run),
        cache_(scope.image()) {}

  Position position(TaskId task) const { return static_cast<Position>(position_word(task)); }
  /// Bit t is set if task t can take an event.
  std::uint64_t enabled();
  /// Why no event can follow, for a run without a fault: None at its end, Paused if one can.
  Stop natural_stop(std::uint64_t enabled_tasks) const;
  /// The state's word for the atomic that a task's operation is about to touch.
  std::uint32_t atomic_at(TaskId task) { return locate(code_[position(task)].other); }

  /// The task must be enabled, and the witness must have room.
  Event step(TaskId task, std::vector<PathStep>* path = nullptr);
  /// Undoes the newest event, which must be this task's, or traps and changes nothing.
  Trap unstep(TaskId task);
  /// The fault that holds a live task where it is, None if it rests there by itself, and nothing if
  /// it would move on.
  std::optional<Stop> probe(TaskId task);
  /// What the last `step` or `probe` of this task ended in.
  Fault fault_of(TaskId task) const { return {fault_, position(task), error_}; }

  void set(Word& word, Word value) {
    changes_.push_back({&word, word});
    word = value;
  }
  std::vector<Change>& changes() { return changes_; }
  /// Takes back all but the first `kept` changes.
  void revert(std::size_t kept);

 private:
  Word& position_word(TaskId task) const {
    return run_.state[scope_.shape().positions.first + task];
  }
  Word& writer_of(std::uint32_t atomic) const {
    return run_.witness[layout_.writers + atomic - scope_.shape().atomics.first];
  }
  void add(Word& word, Word amount);

  // A fault or trap does not end the statement. The first one is kept, and the changes are
  // reverted.
  void fault_unless(bool condition, Stop fault);
  void require(bool condition, Trap trap);

  Word value(ExpressionId expression, Word observed = 0);
  std::uint32_t locate(const Reference& reference);
  Word& word_at(const Reference& reference) { return run_.state[locate(reference)]; }
  /// What an atomic operation writes to an atomic that holds `old`, if it writes.
  std::optional<Word> written_value(const Statement& statement, Word old);
  void update(const Statement& statement, bool backwards);

  bool can_fire(const Statement& statement);
  Event fire(TaskId task);
  PathStep advance(TaskId task, Position at);
  void arrive(const Statement& statement);
  Position execute(TaskId task, Position at);
  Position test_loop(TaskId task, const Bracket& loop, Word trips);
  void push(TaskId task, Word word);

  Position retreat(TaskId task, Position at);
  Position retreat_in_loop(TaskId task, Position at);
  void unfire(TaskId task, Position site, const Entry& entry);
  void unfire_atomic(const Statement& statement, const Entry& entry, Word id);
  Word pop(TaskId task);

  const Scope& scope_;
  const std::vector<Statement>& code_;
  WitnessLayout layout_;
  Run& run_;
  ExpressionCache cache_;
  std::vector<Change> changes_;
  Stop fault_ = Stop::None;
  ErrorTag error_ = ErrorTag::Overflow;
  Trap trap_ = Trap::None;
};

}  // namespace stagecraft::tasks
