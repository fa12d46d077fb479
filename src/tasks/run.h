// The values that a scope runs on. The reference machine, the Core machine and Wasm modules all use
// these words and these numbers, so each can carry on from where another stopped.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tasks/scope.h"

namespace stagecraft::tasks {

STAGECRAFT_TASK_ENUM(Action, Prepare, Forward, Resume, Inverse, Unwind, RoundTrip)
STAGECRAFT_TASK_ENUM(PlanKind, Canonical, Seeded, Explicit)
STAGECRAFT_TASK_ENUM(Enabling, Free, Guard, Join)
STAGECRAFT_TASK_ENUM(Status, Clean, Filling, Filled, Stopped, Consuming, Consumed)

/// Why a run stopped short of its end. All from CheckFailed on are the fault of one task. Only a
/// forged witness that is resumed gets to LogFull.
STAGECRAFT_TASK_ENUM(Stop, None, Paused, Deadlock, CheckFailed, AssertionFailed, RetirementFailed,
                     TypedError, IndexOutOfRange, LoopLimit, LogFull)

constexpr bool is_fault(Stop stop) { return stop >= Stop::CheckFailed; }

STAGECRAFT_TASK_ENUM(Trap, None, WrongRequest, WrongStatus, WrongVersion, WrongScope, WrongLayout,
                     UnknownTask, DisabledTask, CapacityFull, WrongEntry, ValueMismatch,
                     SourceMismatch, ChildMismatch, StatementMismatch, StopMismatch,
                     MissingLogEntry, SurplusLogEntry, DirtySlot, OffPath)

/// Empty past the last of them.
std::string_view name_at(std::string_view names, std::size_t position);
template <class Member>
std::string_view name_of(Member member) {
  return name_at(member_names(member), index_of(member));
}
std::string_view cause_of(Trap trap);

/// For a trap that concerns the witness as a whole.
inline constexpr Word kNoEvent = -1;

struct Result {
  Trap trap = Trap::None;
  Word event = 0;  ///< The index of the refused event, or without a trap, the length of the run.
  Stop stop = Stop::None;  ///< How the forward run ended.

  bool operator==(const Result&) const = default;
};

struct Plan {
  using Kind = PlanKind;

  Kind kind = Kind::Canonical;
  std::uint64_t seed = 0;
  Words tasks{};

  static Plan seeded(std::uint64_t from) { return {Kind::Seeded, from}; }
  static Plan listed(Words choices) { return {Kind::Explicit, 0, std::move(choices)}; }
};

constexpr Enabling enabling_of(Opcode opcode) {
  if (opcode == Opcode::Await) return Enabling::Guard;
  return opcode == Opcode::Join ? Enabling::Join : Enabling::Free;
}

/// One event of the schedule, with its evidence. What an operation does not use is zero.
struct Entry {
  Word index = 0;
  Word task = 0;
  Word site = 0;
  Word enabling = 0;
  Word object = 0;           ///< The atomic, counted from the first, or the child.
  Word value = 0;            ///< What the atomic held before.
  Word source = 0;           ///< Who had written that.
  Word old_destination = 0;  ///< What the place that took the value held before.

  bool operator==(const Entry&) const = default;
};

inline constexpr std::size_t kEntryWords = 8;
using EntryWords = std::array<Word, kEntryWords>;

/// The writer of an atomic is 0 for its start value, or else this id of an event.
constexpr Word event_id(Word task, Word ordinal) { return ((task + 1) << 32) + ordinal; }

/// A witness is a header, then for each task its event count and the length of its control log,
/// then each atomic's writer, then the entries.
struct WitnessLayout {
  static constexpr std::size_t kStatus = 0, kStop = 1, kFaultedTask = 2, kEvents = 3, kCapacity = 4,
                               kIdentity = 5, kHeader = 13;

  explicit WitnessLayout(const Scope& scope)
      : log_lengths(kHeader + scope.task_count()),
        writers(log_lengths + scope.task_count()),
        entries(writers + scope.shape().atomics.length) {}

  std::size_t entry(std::size_t index) const { return entries + index * kEntryWords; }

  std::size_t event_counts = kHeader;
  std::size_t log_lengths;
  std::size_t writers;
  std::size_t entries;
};

struct Run {
  Words state{};
  Words witness{};
  Words logs{};

  Status status() const { return static_cast<Status>(witness[WitnessLayout::kStatus]); }
  Stop stop() const { return static_cast<Stop>(witness[WitnessLayout::kStop]); }
  Word events() const { return witness[WitnessLayout::kEvents]; }
  bool operator==(const Run&) const = default;
};

/// The start of a run on the words of the parameters. By default any run fits the capacity.
Run clean_run(const Scope& scope, std::span<const Word> input,
              std::optional<std::size_t> capacity = {});

/// The parameters' words as they stand.
Words parameters_of(const Scope& scope, const Run& run);

/// Of a run that a machine has made or admitted. A disjoint scope has no entries.
std::vector<Entry> entries_of(const Scope& scope, const Run& run);
/// The explicit plan that makes the same choices.
Plan plan_of(const std::vector<Entry>& entries);

/// Covers the witness, the control logs and the state.
Digest hash_run(const Run& run);

}  // namespace stagecraft::tasks
