// The inverse half of the Stepper. The statement before a position says how control got there, so
// running backwards needs only the state, the task's control log and the newest entry.
#include <algorithm>
#include <bit>

#include "tasks/stepper.h"

namespace stagecraft::tasks {

/// A forward run would have stopped at a fault, so one met on the way back is a mismatch.
void Stepper::require(bool condition, Trap trap) {
  if (trap_ != Trap::None) return;
  if (fault_ != Stop::None) {
    trap_ = Trap::StatementMismatch;
  } else if (!condition) {
    trap_ = trap;
  }
}

Trap Stepper::unstep(TaskId task) {
  const std::size_t before = changes_.size();
  fault_ = Stop::None;
  trap_ = Trap::None;
  Position at = position(task);
  require(at > scope_.shape().tasks[task].start, Trap::WrongEntry);
  while (trap_ == Trap::None && !is_operation(code_[at - 1].opcode)) at = retreat(task, at - 1);
  if (trap_ == Trap::None) {
    const Position site = at - 1;
    Entry entry{.object = code_[site].number};
    if (!scope_.image().disjoint) {
      EntryWords words{};
      Word* slot = &run_.witness[layout_.entry(run_.events() - 1)];
      std::copy_n(slot, kEntryWords, words.begin());
      std::for_each_n(slot, kEntryWords, [&](Word& word) { set(word, 0); });
      entry = std::bit_cast<Entry>(words);
      require(entry.index == run_.events() - 1 && entry.task == task && entry.site == site &&
                  entry.enabling == static_cast<Word>(enabling_of(code_[site].opcode)),
              Trap::WrongEntry);
    }
    unfire(task, site, entry);
  }
  if (trap_ != Trap::None) revert(before);
  return trap_;
}

void Stepper::unfire(TaskId task, Position site, const Entry& entry) {
  const Statement& statement = code_[site];
  Word& ordinal = run_.witness[layout_.event_counts + task];
  add(ordinal, -1);
  add(run_.witness[WitnessLayout::kEvents], -1);
  set(position_word(task), site);
  if (is_atomic(statement.opcode)) return unfire_atomic(statement, entry, event_id(task, ordinal));

  const TaskId child = statement.number;
  require(
      entry.object == child && entry.value == 0 && entry.source == 0 && entry.old_destination == 0,
      Trap::WrongEntry);
  if (statement.opcode == Opcode::Start) return;
  const TaskShape& shape = scope_.shape().tasks[child];
  if (statement.opcode == Opcode::Spawn) {
    require(position(child) == shape.start && run_.witness[layout_.log_lengths + child] == 0,
            Trap::ChildMismatch);
    set(position_word(child), kAbsent);
  } else {
    require(position(child) == kJoined, Trap::ChildMismatch);
    set(position_word(child), shape.end);
  }
}

void Stepper::unfire_atomic(const Statement& statement, const Entry& entry, Word id) {
  // The destination goes back first, because the operands may read it.
  Word received = entry.value;
  const bool has_destination = statement.target.range.length != 0;
  if (has_destination) {
    Word& destination = word_at(statement.target);
    received = destination;
    set(destination, entry.old_destination);
  }
  const std::uint32_t atomic = locate(statement.other);
  const std::optional<Word> written = written_value(statement, entry.value);
  require(entry.object == atomic - scope_.shape().atomics.first &&
              (has_destination || entry.old_destination == 0),
          Trap::WrongEntry);
  require(received == entry.value && run_.state[atomic] == written.value_or(entry.value) &&
              (statement.opcode != Opcode::Await || value(statement.first, entry.value) != 0),
          Trap::ValueMismatch);
  require(writer_of(atomic) == (written ? id : entry.source), Trap::SourceMismatch);
  set(run_.state[atomic], entry.value);
  set(writer_of(atomic), entry.source);
}

Word Stepper::pop(TaskId task) {
  Word& length = run_.witness[layout_.log_lengths + task];
  require(length > 0, Trap::MissingLogEntry);
  if (length == 0) return 0;
  add(length, -1);
  Word& slot = run_.logs[scope_.shape().tasks[task].log.first + length];
  const Word word = slot;
  set(slot, 0);
  return word;
}

/// Undoes the step that led to the position after `at`, and gives the position that it left from.
Position Stepper::retreat(TaskId task, Position at) {
  const Statement& statement = code_[at];
  const Bracket& bracket = scope_.shape().brackets[at];
  const Statement& branch = code_[bracket.opener];
  bool agrees = true;
  switch (statement.opcode) {
    case Opcode::Local:
      agrees = word_at(statement.target) == value(statement.first);
      set(word_at(statement.target), 0);
      break;
    case Opcode::Retire:
      agrees = word_at(statement.target) == 0;
      set(word_at(statement.target), value(statement.first));
      break;
    case Opcode::Overwrite:
    case Opcode::Drop: {
      const Word old = pop(task);
      Word& target = word_at(statement.target);
      const Word removed = target;
      set(target, old);
      agrees = removed == (statement.opcode == Opcode::Drop ? 0 : value(statement.first));
      break;
    }
    case Opcode::Check: agrees = value(statement.first) != 0; break;
    case Opcode::If:
    case Opcode::Else:
      agrees = (value(branch.first) != 0) == (statement.opcode == Opcode::If);
      at = bracket.opener;
      break;
    case Opcode::EndIf: {
      const ExpressionId test = branch.second != kNoExpression ? branch.second : branch.first;
      const Word arm = branch.logged ? pop(task) : Word{value(test) != 0};
      agrees = arm == 0 || arm == 1;
      if (arm == 1) at = bracket.middle;
      break;
    }
    case Opcode::Loop:
    case Opcode::Repeat: return retreat_in_loop(task, at);
    default: update(statement, /*backwards=*/true);
  }
  require(agrees, Trap::StatementMismatch);
  return at;
}

Position Stepper::retreat_in_loop(TaskId task, Position at) {
  const Bracket& loop = scope_.shape().brackets[at];
  const Statement& head = code_[loop.opener];
  Word& counter = word_at(head.target);
  const bool inside = at == loop.opener;
  const Word trips = inside ? counter : pop(task);
  const bool holds = value(head.first) != 0;
  const bool fits = inside ? trips < head.number : trips <= head.number && counter == 0;
  require(holds == inside && trips >= 0 && fits, Trap::StatementMismatch);
  if (trips <= 0) return loop.opener;
  set(counter, trips - 1);
  return loop.closer;
}

}  // namespace stagecraft::tasks
