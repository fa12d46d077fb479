// The forward half of the Stepper.
#include <bit>

#include "tasks/stepper.h"

namespace stagecraft::tasks {
namespace {

Word wrapping(Op op, Word left, Word right) {
  return static_cast<Word>(apply_scalar(op, Mode::Wrapping, kI64, kI64, left, right).bits);
}

}  // namespace

void Stepper::revert(std::size_t kept) {
  for (; changes_.size() > kept; changes_.pop_back()) *changes_.back().word = changes_.back().old;
}

void Stepper::add(Word& word, Word amount) {
  set(word, static_cast<Word>(static_cast<Bits>(word) + static_cast<Bits>(amount)));
}

void Stepper::fault_unless(bool condition, Stop fault) {
  if (!condition && fault_ == Stop::None) fault_ = fault;
}

Word Stepper::value(ExpressionId expression, Word observed) {
  const ScalarResult result = cache_.evaluate(expression, run_.state, observed);
  if (result.error && fault_ == Stop::None) {
    fault_ = Stop::TypedError;
    error_ = *result.error;
  }
  return static_cast<Word>(result.bits);
}

std::uint32_t Stepper::locate(const Reference& reference) {
  if (reference.index == kNoExpression) return reference.range.first;
  const auto index = static_cast<std::uint64_t>(value(reference.index));
  const bool inside = index < reference.range.length;
  fault_unless(inside, Stop::IndexOutOfRange);
  return reference.range.first + static_cast<std::uint32_t>(inside ? index : 0);
}

std::optional<Word> Stepper::written_value(const Statement& statement, Word old) {
  switch (statement.opcode) {
    case Opcode::Store:
    case Opcode::Exchange: return value(statement.first);
    case Opcode::FetchAdd: return wrapping(Op::Add, old, value(statement.first));
    case Opcode::FetchSub: return wrapping(Op::Sub, old, value(statement.first));
    case Opcode::FetchXor: return old ^ value(statement.first);
    case Opcode::CompareExchange: {
      const Word expected = value(statement.first);
      const Word desired = value(statement.second);
      return old == expected ? std::optional(desired) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

/// Add, Sub, Xor or Swap.
void Stepper::update(const Statement& statement, bool backwards) {
  Word& target = word_at(statement.target);
  if (statement.opcode == Opcode::Swap) {
    Word& other = word_at(statement.other);
    const Word old = target;
    set(target, other);
    return set(other, old);
  }
  const Word operand = value(statement.first);
  if (statement.opcode == Opcode::Xor) return set(target, target ^ operand);
  const bool adds = (statement.opcode == Opcode::Add) != backwards;
  set(target, wrapping(adds ? Op::Add : Op::Sub, target, operand));
}

bool Stepper::can_fire(const Statement& statement) {
  if (statement.opcode == Opcode::Await) {
    return value(statement.first, word_at(statement.other)) != 0;
  }
  if (statement.opcode == Opcode::Join) {
    return position(statement.number) == scope_.shape().tasks[statement.number].end;
  }
  return is_operation(statement.opcode);
}

std::uint64_t Stepper::enabled() {
  std::uint64_t tasks = 0;
  for (TaskId task = 0; task < scope_.task_count(); ++task) {
    if (can_fire(code_[position(task)])) tasks |= std::uint64_t{1} << task;
  }
  return tasks;
}

Stop Stepper::natural_stop(std::uint64_t enabled_tasks) const {
  if (position(0) == scope_.shape().tasks.front().end) return Stop::None;
  return enabled_tasks == 0 ? Stop::Deadlock : Stop::Paused;
}

Event Stepper::fire(TaskId task) {
  const Statement& statement = code_[position(task)];
  Word& ordinal = run_.witness[layout_.event_counts + task];
  Event event{{.index = run_.events(),
               .task = task,
               .site = position(task),
               .enabling = static_cast<Word>(enabling_of(statement.opcode))}};
  Entry& entry = event.entry;
  if (is_atomic(statement.opcode)) {
    const std::uint32_t atomic = locate(statement.other);
    entry.object = atomic - scope_.shape().atomics.first;
    entry.value = run_.state[atomic];
    entry.source = writer_of(atomic);
    if (const std::optional<Word> written = written_value(statement, entry.value)) {
      set(run_.state[atomic], *written);
      set(writer_of(atomic), event_id(task, ordinal));
      event.wrote = true;
    }
    if (statement.target.range.length != 0) {
      Word& destination = word_at(statement.target);
      entry.old_destination = destination;
      set(destination, entry.value);
    }
  } else if (statement.opcode != Opcode::Start) {
    const TaskId child = statement.number;
    entry.object = child;
    set(position_word(child),
        statement.opcode == Opcode::Spawn ? scope_.shape().tasks[child].start : kJoined);
  }
  add(ordinal, 1);
  return event;
}

Event Stepper::step(TaskId task, std::vector<PathStep>* path) {
  Event event = fire(task);
  if (!scope_.image().disjoint) {
    Word* slot = &run_.witness[layout_.entry(run_.events())];
    for (const Word word : std::bit_cast<EntryWords>(event.entry)) set(*slot++, word);
  }
  add(run_.witness[WitnessLayout::kEvents], 1);
  PathStep last{position(task), position(task) + 1};
  while (true) {
    if (path != nullptr) path->push_back(last);
    if (last.ends_event) break;
    last = advance(task, last.to);
  }
  set(position_word(task), last.to);
  event.fault = last.fault;
  return event;
}

std::optional<Stop> Stepper::probe(TaskId task) {
  const std::size_t before = changes_.size();
  const PathStep next = advance(task, position(task));
  revert(before);
  return next.ends_event ? std::optional(next.fault) : std::nullopt;
}

PathStep Stepper::advance(TaskId task, Position at) {
  const Statement& statement = code_[at];
  fault_ = Stop::None;
  if (statement.opcode <= Opcode::End) {
    arrive(statement);
    return {at, at, true, fault_};
  }
  const std::size_t before = changes_.size();
  const Position next = execute(task, at);
  if (fault_ == Stop::None) return {at, next};
  revert(before);
  return {at, at, true, fault_};
}

/// Evaluates an operation's operands for their faults. No other task can change them afterwards.
void Stepper::arrive(const Statement& statement) {
  if (!is_atomic(statement.opcode)) return;
  locate(statement.target);
  locate(statement.other);
  written_value(statement, 0);
}

void Stepper::push(TaskId task, Word word) {
  const Range log = scope_.shape().tasks[task].log;
  Word& length = run_.witness[layout_.log_lengths + task];
  fault_unless(length < log.length, Stop::LogFull);
  if (fault_ != Stop::None) return;
  set(run_.logs[log.first + length], word);
  add(length, 1);
}

Position Stepper::execute(TaskId task, Position at) {
  const Statement& statement = code_[at];
  const Bracket& bracket = scope_.shape().brackets[at];
  switch (statement.opcode) {
    case Opcode::Local: set(word_at(statement.target), value(statement.first)); break;
    case Opcode::Retire:
      fault_unless(word_at(statement.target) == value(statement.first), Stop::RetirementFailed);
      set(word_at(statement.target), 0);
      break;
    case Opcode::Overwrite:
    case Opcode::Drop: {
      Word& target = word_at(statement.target);
      const Word replacement = statement.opcode == Opcode::Drop ? 0 : value(statement.first);
      push(task, target);
      set(target, replacement);
      break;
    }
    case Opcode::Check: fault_unless(value(statement.first) != 0, Stop::CheckFailed); break;
    case Opcode::If: return value(statement.first) != 0 ? at + 1 : bracket.middle + 1;
    case Opcode::Else:
    case Opcode::EndIf: {
      const Statement& branch = code_[bracket.opener];
      const bool first_arm = statement.opcode == Opcode::Else;
      if (branch.logged) push(task, first_arm ? 1 : 0);
      if (branch.second != kNoExpression) {
        fault_unless((value(branch.second) != 0) == first_arm, Stop::AssertionFailed);
      }
      return bracket.closer + 1;
    }
    case Opcode::Loop: return test_loop(task, bracket, 0);
    case Opcode::Repeat:
      return test_loop(task, bracket, wrapping(Op::Add, word_at(code_[bracket.opener].target), 1));
    default: update(statement, /*backwards=*/false);
  }
  return at + 1;
}

Position Stepper::test_loop(TaskId task, const Bracket& loop, Word trips) {
  const Statement& head = code_[loop.opener];
  if (value(head.first) == 0) {
    push(task, trips);
    set(word_at(head.target), 0);
    return loop.closer + 1;
  }
  fault_unless(trips >= 0 && trips < head.number, Stop::LoopLimit);
  set(word_at(head.target), trips);
  return loop.opener + 1;
}

}  // namespace stagecraft::tasks
