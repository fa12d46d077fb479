#include <algorithm>
#include <utility>

#include "core/effects.h"
#include "specializer/widening/calls.h"
#include "specializer/widening/emit.h"
#include "specializer/widening/fold.h"
#include "specializer/widening/guest_place.h"
#include "specializer/widening/linked/accesses.h"
#include "specializer/widening/linked/addresses.h"
#include "specializer/widening/linked/guest_search.h"
#include "specializer/widening/linked/lifted_plan.h"
#include "specializer/widening/linked/unfolding.h"
#include "specializer/widening/refusals.h"
#include "specializer/widening/walk.h"

namespace stagecraft::widening {
namespace {

/// The block, if its Try protects the instruction.
const Block* guard_of(const Block& block, const Instruction& instruction) {
  return block.protects(instruction) ? &block : nullptr;
}

/// The errors that a residual instruction may really raise.
std::vector<ErrorTag> possible_errors(const Program& source, const Function& function,
                                      const Instruction& instruction,
                                      std::span<const Partial> operands) {
  std::vector<ErrorTag> errors = effects_of(source, function, instruction);
  const Op op = instruction.op;
  if (op == Op::Call) errors.push_back(ErrorTag::StackExhausted);
  if (is_cell_op(op) && op != Op::CellRead && op != Op::CellWrite)
    std::erase(errors, ErrorTag::StaleCell);
  if ((op == Op::Div || op == Op::Rem) && operands[1].is_known()) {
    if (operands[1].bits != 0) std::erase(errors, ErrorTag::DivisionByZero);
    if (operands[1].bits != ~Bits{0}) std::erase(errors, ErrorTag::Overflow);
  }
  return errors;
}

bool is_less(TypeId type, Bits left, Bits right) {
  return number_of(type, left) < number_of(type, right);
}

/// The position of the target that a terminator takes on a value that is not a hole.
std::size_t chosen_target(const Store& store, const Terminator& exit, const Partial& value) {
  if (exit.kind == Exit::If) return value.bits != 0 ? 0 : 1;
  if (exit.kind == Exit::Case) return store.constructor(value);
  return switch_position(exit, value.type, value.bits);
}

}  // namespace

std::span<Partial> Walk::values_of(const std::vector<Operand>& operands) {
  if (operands_.size() < operands.size()) operands_.resize(operands.size());
  Partial* next = operands_.data();
  for (const Operand& operand : operands) *next++ = value_of(operand);
  return {operands_.data(), operands.size()};
}

bool Walk::run_known(const KnownStep& step) {
  const Partial& left = frame_.values[step.left];
  const Partial& right = frame_.values[step.right];
  Partial& result = frame_.values[step.result];
  const Store& store = attempt_.store;
  switch (step.kind) {
    case KnownStep::Kind::Copy:
      if (!left.is_known()) return false;
      result = left;
      return true;
    case KnownStep::Kind::Integer: {
      if (!left.is_known() || !right.is_known()) return false;
      const ScalarResult folded =
          apply_scalar(step.op, step.mode, left.type, step.type, left.bits, right.bits);
      result = Partial::known(step.type, folded.bits);
      return !folded.error;
    }
    case KnownStep::Kind::Length:
      if (left.kind != Partial::Kind::Table) return false;
      result = Partial::known(kI64, store.count(left));
      return true;
    case KnownStep::Kind::Element:
      if (left.kind != Partial::Kind::Table || !right.is_known() || right.bits >= store.count(left))
        return false;
      attempt_.storage.fetch.note(left, right.bits, 1);
      result = store.element(left, static_cast<std::uint32_t>(right.bits));
      return true;
    case KnownStep::Kind::Field:
      if (left.kind != Partial::Kind::Aggregate || left.has_holes) return false;
      result = store.field(left, step.index);
      return true;
    case KnownStep::Kind::Other: break;
  }
  return false;
}

Walk::Next Walk::execute(BlockId id, std::size_t first) {
  const Block& block = plan_.function.blocks[id];
  const BlockFacts& facts = plan_.blocks[id];
  const std::span<const KnownStep> steps = facts.steps;
  attempt_.count_instructions(steps.size() + 1);
  for (std::size_t at = first; at < steps.size(); ++at) {
    if (run_known(steps[at])) continue;
    const Instruction& instruction = block.instructions[at];
    if (instruction.op == Op::Call) return call(id, instruction);
    const std::span<Partial> operands = values_of(instruction.operands);
    if (instruction.op == Op::Foreign && at + 1 == block.instructions.size()) {
      if (const auto direct = as_direct_call(attempt_, instruction, operands))
        return call(id, *direct);
    }
    if (is_split(instruction.op) && !(instruction.is_kept && operands[0].is_hole())) {
      return instruction.op == Op::Split ? split(block) : among(block);
    }
    const Folded folded = fold({attempt_, frame_, path_, instruction, operands});
    if (folded.kind == Folded::Kind::Done) {
      frame_.values[instruction.result] = folded.value;
    } else if (folded.kind == Folded::Kind::Residual) {
      emit(guard_of(block, instruction), instruction, operands, instruction.index);
    } else {
      note_error(instruction.origin);
      raise(guard_of(block, instruction), folded.error, {}, instruction.origin);
      return std::nullopt;
    }
    if (!attempt_.tracking.doubts.empty()) settle_doubts(id, at + 1);
  }
  if (attempt_.job.source.linkage && !block.instructions.empty()) part_on_bit(block);
  const Terminator& exit = block.terminator;
  if (attempt_.job.notes_guest) return terminate(exit);
  if (exit.kind == Exit::Jump && is_plain(exit.targets[0])) {
    const LocalId* parameter = plan_.blocks[exit.targets[0]].live.data();
    for (const Operand& operand : exit.operands) frame_.values[*parameter++] = value_of(operand);
    return exit.targets[0];
  }
  if (exit.kind == Exit::If) {
    const Partial condition = value_of(exit.operands[0]);
    const BlockId target = exit.targets[condition.bits != 0 ? 0 : 1];
    if (condition.is_known() && is_plain(target)) return target;
  }
  return terminate(exit);
}

void Walk::part_on_bit(const Block& block) {
  const Instruction& last = block.instructions.back();
  Partial& value = frame_.values[last.result];
  if (!value.is_hole() || frame_.relevance.masks[last.result] == 0 || path_.heap->memory.is_lost)
    return;
  const std::optional<Bits> other = other_than_zero(plan_.function, last);
  if (!other) return;
  const Partial is_zero =
      emit_pure(attempt_, path_, Op::Eq, kBool,
                {Operand::local(value.local()), Operand::literal(value.type, 0)});
  const Operand test = Operand::local(is_zero.local());
  std::vector<Path> paths = fork(Exit::If, last.origin, {&test, 1}, {{}, {}});
  value = Partial::known(value.type, 0);
  queue(block.terminator.targets[0], {}, std::move(paths[0]), last.origin);
  value.bits = *other;
  path_ = std::move(paths[1]);
}

void Walk::settle_doubts(BlockId id, std::size_t next) {
  const std::vector<Doubt> doubts = std::exchange(attempt_.tracking.doubts, {});
  const Operand are_kept = test_doubts(attempt_, path_, doubts);
  std::vector<Path> paths = fork(Exit::If, {}, {&are_kept, 1}, {{}, {}});
  path_ = std::move(paths[1]);
  give_up_guest(attempt_, path_, plan_.function.blocks[id].instructions[next - 1].origin);
  for (Next rest = execute(id, next); rest;) rest = execute(*rest);
  path_ = std::move(paths[0]);
  restore_doubts(path_, doubts);
}

void Walk::emit(const Block* guard, const Instruction& instruction,
                std::span<const Partial> operands, std::uint32_t index) {
  const bool is_protected = guard != nullptr || frame_.is_protected;
  // Its check cannot stand in for an earlier one, whose error no handler would see.
  if (is_protected) attempt_.draft.checkpoint(path_.block);
  frame_.values[instruction.result] =
      emit_instruction(attempt_, frame_, path_, instruction, operands, index);
  if (instruction.op == Op::Foreign) {
    Partial& result = frame_.values[instruction.result];
    result = follow_result({attempt_, frame_, path_, instruction, {}}, result);
  }
  if (!is_protected) return;
  const Program& source = attempt_.job.source;
  const std::vector<ErrorTag> errors =
      possible_errors(source, plan_.function, instruction, operands);
  if (errors.empty()) return;

  const Cause cause = instruction.op == Op::HostCall ? Cause::Host : Cause::Call;
  Partial error = Partial::hole(
      source.error_type, make_local(attempt_, {source.error_type, {}, instruction.origin, cause}));
  std::vector<Path> paths = fork(Exit::Try, instruction.origin, {}, {{}, {error.local()}});
  if (errors.size() == 1 && errors.front() != ErrorTag::Host) {
    error = make_aggregate(attempt_, source.error_type, index_of(errors.front()), {});
  }
  path_ = std::move(paths[0]);
  unwind(guard, error, std::move(paths[1]));
}

std::vector<Path> Walk::fork(Exit exit, OriginId origin, std::span<const Operand> operands,
                             const std::vector<std::vector<LocalId>>& parameters) {
  attempt_.charge(Counter::ControlSplits, parameters.size() - 1);
  attempt_.speculation.now.emitted += parameters.size() - 1;
  ++attempt_.speculation.now.forks;
  path_.is_certain = false;
  std::vector<Path> paths(parameters.size(), path_);
  std::vector<BlockId> targets;
  for (std::size_t at = 0; at < paths.size(); ++at) {
    paths[at].block = attempt_.draft.add_block(parameters[at]);
    targets.push_back(paths[at].block);
  }
  attempt_.draft.terminate(path_.block, exit, origin, operands, targets);
  return paths;
}

void Walk::raise(const Block* guard, ErrorTag tag, std::span<const Partial> payload,
                 OriginId origin) {
  if (guard != nullptr || frame_.is_protected) {
    const TypeId type = attempt_.job.source.error_type;
    unwind(guard, make_aggregate(attempt_, type, index_of(tag), payload), std::move(path_));
    return;
  }
  if (attempt_.speculation.static_depth > 0 && path_.is_certain)
    refuse_guest(attempt_, tag, payload, origin);
  const std::vector<Operand> operands = materialize(attempt_, path_, payload, origin);
  attempt_.draft.terminate(path_.block, Exit::Raise, origin, operands, {}, index_of(tag));
}

void Walk::unwind(const Block* guard, const Partial& error, Path path) {
  queue(guard != nullptr ? guard->terminator.targets[1] : kRaised, {&error, 1}, std::move(path),
        {});
}

Walk::Next Walk::call(BlockId id, const Instruction& instruction) {
  const Block& block = plan_.function.blocks[id];
  const Block* guard = guard_of(block, block.instructions.back());
  const BlockId next = block.terminator.targets[0];
  const CallSite site{frame_, id, instruction, values_of(instruction.operands),
                      guard != nullptr || frame_.is_protected};

  const bool is_lifted = attempt_.job.source.linkage.has_value();
  std::optional<std::vector<Edge>> outcomes =
      (is_lifted ? unfold_lifted_call : unfold_call)(attempt_, site, path_);
  if (!outcomes && is_lifted) {
    call_in_module(site, guard);
    if (!attempt_.tracking.doubts.empty()) settle_doubts(id, block.instructions.size());
    return go(next, {}, instruction.origin);
  }
  if (!outcomes) {
    const ResidualCall residual = request_function(attempt_, site, path_);
    emit(guard, instruction, residual.arguments, residual.function);
    return go(next, {}, instruction.origin);
  }
  for (Edge& outcome : *outcomes) {
    if (outcome.target == kRaised) {
      unwind(guard, outcome.values[0], std::move(outcome.path));
      continue;
    }
    frame_.values[instruction.result] = outcome.values[0];
    if (&outcome == &outcomes->back()) {
      path_ = std::move(outcome.path);
      return go(next, {}, instruction.origin);
    }
    queue(next, {}, std::move(outcome.path), instruction.origin);
  }
  return std::nullopt;
}

void Walk::call_in_module(const CallSite& site, const Block* guard) {
  const std::span<Partial> arguments(operands_.data(), site.arguments.size());
  if (const std::optional<std::uint32_t> original = original_for(attempt_, site, path_)) {
    Instruction foreign = site.instruction;
    foreign.op = Op::Foreign;
    foreign.index = *original;
    fold({attempt_, frame_, path_, foreign, arguments});
    return emit(guard, foreign, arguments, foreign.index);
  }
  pass_to_callee(attempt_, path_, arguments);
  const ResidualCall residual = request_function(attempt_, site, path_);
  emit(guard, site.instruction, residual.arguments, residual.function);
}

Walk::Next Walk::split(const Block& block) {
  const Instruction& instruction = block.instructions.back();
  const Block* guard = guard_of(block, instruction);
  const BlockId next = block.terminator.targets[0];
  const auto number = [&](std::size_t at) {
    return as_number(attempt_, path_, value_of(instruction.operands[at]));
  };
  const Partial value = number(0);
  const Partial low = number(1);
  const Partial high = number(2);
  for (const Partial& bound : {low, high}) {
    if (bound.is_hole())
      refuse_not_static(attempt_, bound, instruction.origin, "the range of a split");
  }
  const Bits count = is_less(value.type, low.bits, high.bits) ? high.bits - low.bits : 0;
  if (value.is_known() && value.bits - low.bits < count) {
    frame_.values[instruction.result] = value;
    return go(next, {}, instruction.origin);
  }
  if (value.is_hole() && count > 0) {
    admit_cases(count, instruction.origin);
    std::vector<SplitCase> cases;
    for (Bits at = 0; at < count; ++at) cases.push_back({low.bits + at, low.bits + at});
    fork_cases(block, value, cases);
  }
  note_error(instruction.origin);
  raise(guard, ErrorTag::Bounds, {}, instruction.origin);
  return std::nullopt;
}

Walk::Next Walk::among(const Block& block) {
  const Instruction& instruction = block.instructions.back();
  const Partial value = value_of(instruction.operands[0]);
  const Partial set = value_of(instruction.operands[1]);
  const auto require_known = [&](const Partial& part) {
    if (part.is_hole()) refuse_not_static(attempt_, part, instruction.origin, "the set of a split");
    return part;
  };
  const std::uint32_t count = part_count(attempt_.store, *path_.heap, require_known(set));
  attempt_.count_instructions(count);
  std::vector<SplitCase> cases;
  for (std::uint32_t at = 0; at < count; ++at) {
    const Bits member = require_known(part_at(attempt_.store, *path_.heap, set, at)).bits;
    if (value.is_hole() || member == value.bits) cases.push_back({member, at});
  }
  std::ranges::stable_sort(
      cases, {}, [&](const SplitCase& each) { return number_of(value.type, each.value); });
  cases.erase(std::ranges::unique(cases, {}, &SplitCase::value).begin(), cases.end());
  if (value.is_hole() && !cases.empty()) {
    admit_cases(cases.size(), instruction.origin);
    fork_cases(block, value, std::exchange(cases, {}));
  }
  frame_.values[instruction.result] =
      Partial::known(kI64, cases.empty() ? ~Bits{0} : cases[0].result);
  return go(block.terminator.targets[0], {}, instruction.origin);
}

void Walk::admit_cases(std::uint64_t count, OriginId origin) {
  const Allowances& allowances = attempt_.job.allowances;
  if (count > allowances.split_cases) refuse_wide_split(attempt_, count, origin);
  attempt_.widest_split = std::max(attempt_.widest_split, count);
  if (allowances.refuses_multiplied_splits != 0 &&
      pending_.size() + count > attempt_.most_paths()) {
    refuse_multiplied_split(attempt_, origin);
  }
}

void Walk::fork_cases(const Block& block, const Partial& value,
                      const std::vector<SplitCase>& cases) {
  const Instruction& instruction = block.instructions.back();
  const TypeId type = plan_.function.locals[instruction.result].type;
  std::vector<Operand> operands{materialize(attempt_, path_, value, instruction.origin)};
  for (const SplitCase& each : cases) operands.push_back(Operand::literal(value.type, each.value));
  if (cases.size() > attempt_.job.allowances.fast_jump_targets)
    attempt_.draft.wide_split = path_.block;
  std::vector<Path> paths = fork(Exit::Switch, instruction.origin, operands,
                                 std::vector<std::vector<LocalId>>(cases.size() + 1));
  for (std::size_t at = 0; at < cases.size(); ++at) {
    frame_.values[instruction.result] = Partial::known(type, cases[at].result);
    paths[at].context = paths[at].context.then(at);
    queue(block.terminator.targets[0], {}, std::move(paths[at]), instruction.origin);
  }
  path_ = std::move(paths.back());
}

void Walk::note_error(OriginId origin) {
  if (attempt_.job.notes_guest)
    attempt_.draft.new_errors[path_.block] = {origin, current_guest_place(attempt_)};
}

Walk::Next Walk::terminate(const Terminator& exit) {
  if (attempt_.job.notes_guest && attempt_.job.source.debug.places_error(exit))
    note_error(exit.origin);
  switch (exit.kind) {
    case Exit::Jump:
    case Exit::Try: return go(exit.targets[0], values_of(exit.operands), exit.origin);
    case Exit::If:
    case Exit::Case:
    case Exit::Switch: return choose(exit);
    case Exit::Return:
      queue(kReturned, values_of(exit.operands), std::move(path_), exit.origin);
      break;
    case Exit::Raise:
      raise(nullptr, id_at<ErrorTag>(exit.index), values_of(exit.operands), exit.origin);
      break;
    case Exit::TailCall:  // A plan has none.
    case Exit::Unreachable:
      break;  // A draft block is Unreachable until it is given another terminator.
  }
  return std::nullopt;
}

Walk::Next Walk::choose(const Terminator& exit) {
  Partial value = value_of(exit.operands[0]);
  if (!value.is_known()) value = as_number(attempt_, path_, value);
  if (!value.is_hole()) {
    const BlockId target = exit.targets[chosen_target(attempt_.store, exit, value)];
    const std::uint32_t count = exit.kind == Exit::Case ? attempt_.store.count(value) : 0;
    if (operands_.size() < count) operands_.resize(count);
    for (std::uint32_t at = 0; at < count; ++at) operands_[at] = attempt_.store.field(value, at);
    return go(target, {operands_.data(), count}, exit.origin);
  }
  std::vector<std::vector<LocalId>> parameters(exit.targets.size());
  std::vector<std::vector<Partial>> fields(exit.targets.size());
  for (std::size_t at = 0; at < exit.targets.size(); ++at) {
    for (const LocalId parameter : plan_.function.blocks[exit.targets[at]].parameters) {
      const Local& local = plan_.function.locals[parameter];
      parameters[at].push_back(make_local(
          attempt_, {local.type, local.name, local.origin, Cause::Computed, value.local()}));
      fields[at].push_back(Partial::hole(local.type, parameters[at].back()));
    }
  }
  std::vector<Operand> operands = exit.operands;
  operands[0] = materialize(attempt_, path_, value, exit.origin);
  std::vector<Path> paths = fork(exit.kind, exit.origin, operands, parameters);
  for (std::size_t at = 0; at < paths.size(); ++at) {
    if (exit.kind == Exit::If && attempt_.job.source.linkage)
      attempt_.tracking.guards[paths[at].block] = {value.local(), at == 0, path_.block};
    queue(exit.targets[at], fields[at], std::move(paths[at]), exit.origin);
  }
  return std::nullopt;
}

}  // namespace stagecraft::widening
