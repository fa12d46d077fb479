#include "lang/function_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/effects.h"

namespace stagecraft::lang {

FunctionBuilder::FunctionBuilder(Module& module, const Name& name, TypeId result)
    : module_(module) {
  draft_.function.name = module.name(name.text);
  draft_.function.origin = module.origin(name.span);
  draft_.function.result = result;
  add_block(name.span);
  // This scope stands for the caller, which owns the `inout` arguments.
  scopes_.emplace_back();
}

Draft FunctionBuilder::finish() {
  const Scope& caller = scopes_.front();
  draft_.storage = {caller.touches_storage, caller.holds_storage, caller.assigns_outward};
  return std::move(draft_);
}

BlockId FunctionBuilder::add_block(Span span) {
  module_.charge(1, span);
  return draft_.function.blocks.add({});
}

Operand FunctionBuilder::add_block_parameter(BlockId block, TypeId type, Span span) {
  module_.charge(1, span);
  const LocalId local = draft_.function.add_local(type, {}, module_.origin(span));
  draft_.function.blocks[block].parameters.push_back(local);
  return Operand::local(local);
}

Operand FunctionBuilder::add_parameter(TypeId type, Span span) {
  const Operand parameter = add_block_parameter(kEntryBlock, type, span);
  pinnable_.insert(parameter.local_id());
  return parameter;
}

Operand FunctionBuilder::add_slot_parameter(BlockId block, std::size_t slot, const Operand& like) {
  const Declaration& declared = declarations_[slot];
  const Operand parameter = add_block_parameter(block, type_of(like), declared.name.span);
  draft_.function.locals[parameter.local_id()].name = module_.name(declared.name.text);
  if (declared.is_pinned) draft_.pinned.insert(parameter.local_id());
  return parameter;
}

void FunctionBuilder::label(const Operand& operand, const std::string& name, bool is_pinned) {
  if (!operand.is_local()) return;
  Local& local = draft_.function.locals[operand.local_id()];
  if (local.name != NameId{}) return;
  local.name = module_.name(name);
  if (is_pinned && pinnable_.contains(operand.local_id())) draft_.pinned.insert(operand.local_id());
}

std::string FunctionBuilder::name_of(const Operand& operand) const {
  if (!operand.is_local()) return {};
  return module_.program.debug.names[draft_.function.locals[operand.local_id()].name];
}

Operand FunctionBuilder::unnamed(const Operand& operand, Span span) {
  if (name_of(operand).empty() || !is_scalar(type_of(operand))) return operand;
  return emit(Op::Use, {operand}, type_of(operand), span);
}

void FunctionBuilder::terminate(BlockId block, Terminator terminator, Span span) {
  terminator.origin = module_.origin(span);
  draft_.function.blocks[block].terminator = std::move(terminator);
}

bool FunctionBuilder::may_raise(const Instruction& instruction) const {
  const Op op = instruction.op;
  if (is_cell_op(op)) return has_trait(op, OpTrait::Stale | OpTrait::Bounds);
  return op == Op::Call || !effects_of(module_.program, draft_.function, instruction).empty();
}

void FunctionBuilder::note_error() const {
  for (const auto& watcher : watchers_) watcher();
}

Operand FunctionBuilder::emit(Instruction instruction, TypeId type, Span span) {
  if (is_dead()) return {};
  module_.charge(1 + instruction.operands.size() / 4, span);
  instruction.origin = module_.origin(span);
  instruction.result = draft_.function.add_local(type, {}, instruction.origin);
  const Operand result = Operand::local(instruction.result);
  const bool is_protected = has_handler() && may_raise(instruction);
  if (!watchers_.empty() && !has_handler() && may_raise(instruction)) {
    // A callee that is not lowered yet is part of a recursion.
    const Function* callee = instruction.op == Op::Call
                                 ? &module_.program.functions[FunctionId{instruction.index}]
                                 : nullptr;
    if (callee == nullptr || !callee->effects.empty() || callee->name == NameId{}) note_error();
  }
  if (instruction.op == Op::ArrayNew || instruction.op == Op::ArrayCopy) {
    note_allocation({.allocates = true, .leaves = true});
  }
  draft_.function.blocks[current_].instructions.push_back(std::move(instruction));
  if (is_protected) {
    const BlockId done = add_block(span);
    const BlockId failed = add_block(span);
    terminate(current_, {.kind = Exit::Try, .targets = {done, failed}}, span);
    current_ = failed;
    throw_to_handler(add_block_parameter(failed, module_.program.error_type, span), span);
    current_ = done;
  }
  return result;
}

std::size_t FunctionBuilder::add_slot(const Operand& value, const Name& name, bool is_pinned) {
  if (slots_.size() == kMaxSlots) {
    module_.syntax.sources.fatal(
        "ProgramTooLarge",
        fmt::format("more than {} variables that change are in scope", kMaxSlots), name.span,
        "keep them in an array");
  }
  declarations_.resize(slots_.size());
  declarations_.push_back({name, is_pinned, scopes_.size()});
  slots_.push_back({value});
  return slots_.size() - 1;
}

void FunctionBuilder::note_escape(std::size_t slot) {
  const std::size_t owner = declarations_[slot].scopes;
  // A parameter's owner is the caller's scope, which is told too.
  for (std::size_t i = owner == 1 ? 0 : owner; i < scopes_.size(); ++i) {
    scopes_[i].assigns_outward = true;
  }
}

void FunctionBuilder::note_allocation(StorageUse use) {
  scopes_.back().touches_storage |= use.allocates;
  scopes_.back().holds_storage |= use.leaves;
}

Edge FunctionBuilder::take_edge(std::size_t slots, std::vector<Operand> values, Span span) {
  module_.charge(slots / 4, span);
  Edge edge{current_, {slots_.data(), slots_.data() + slots}, std::move(values)};
  current_ = kNo<BlockId>;
  return edge;
}

void FunctionBuilder::leave_scopes(std::size_t kept, const std::vector<Operand>& values,
                                   Span span) {
  const TypeTable& types = module_.program.types;
  const bool yields = std::any_of(values.begin(), values.end(), [&](const Operand& value) {
    return types.holds_array(type_of(value)) || types.holds_tree(type_of(value));
  });
  for (std::size_t i = scopes_.size(); i-- > kept;) {
    Scope& scope = scopes_[i];
    scope.yields_outward |= yields;
    if (scope.kind == ScopeKind::Transaction) emit(Op::TxnCommit, {}, kUnit, span);
    if (scope.kind == ScopeKind::Block && !yields)
      emit(Op::ArenaRelease, {scope.mark}, kUnit, span);
  }
}

void FunctionBuilder::jump(Join& to, std::vector<Operand> values, Span span) {
  if (is_dead()) return;
  leave_scopes(to.scopes, values, span);
  to.edges.push_back(take_edge(to.slots, std::move(values), span));
}

void FunctionBuilder::throw_to_handler(const Operand& error, Span span) {
  handlers_.back().edges.push_back(take_edge(handlers_.back().slots, {error}, span));
  if (span.role == Span::Role::StartsError) handlers_.back().edges.back().raised_at = span;
}

std::vector<Edge> FunctionBuilder::fork(Exit kind, std::vector<Operand> operands, std::size_t count,
                                        Span span) {
  const BlockId from = current_;
  const TypeId subject = type_of(operands[0]);
  Terminator terminator{.kind = kind, .operands = std::move(operands)};
  std::vector<Edge> edges;
  for (std::uint32_t i = 0; i < count; ++i) {
    current_ = add_block(span);
    terminator.targets.push_back(current_);
    std::vector<Operand> fields;
    if (kind == Exit::Case) {
      for (const Field& field : module_.program.types.fields(subject, i)) {
        fields.push_back(add_block_parameter(current_, field.type, span));
      }
    }
    edges.push_back(take_edge(slots_.size(), std::move(fields), span));
  }
  terminate(from, std::move(terminator), span);
  return edges;
}

void FunctionBuilder::branch(const Operand& condition, Join& yes, Join& no, Span span) {
  if (is_dead()) return;
  std::vector<Edge> edges = fork(Exit::If, {condition}, 2, span);
  resume(std::move(edges[0]));
  jump(yes, {}, span);
  resume(std::move(edges[1]));
  jump(no, {}, span);
}

std::vector<Operand> FunctionBuilder::resume(Edge edge) {
  current_ = edge.block;
  slots_ = std::move(edge.slots);
  return std::move(edge.values);
}

std::vector<Operand> FunctionBuilder::land(Join& join, Span span) {
  std::vector<Edge> edges = std::exchange(join.edges, {});
  if (edges.empty()) {
    slots_.resize(join.slots);
    return {};
  }
  if (edges[0].raised_at) sole_raise_ = edges.size() == 1 ? std::optional(edges[0]) : std::nullopt;
  if (edges.size() == 1) return resume(std::move(edges[0]));

  Edge merged = edges[0];
  merged.block = add_block(span);
  std::vector<std::vector<Operand>> arguments(edges.size());
  const auto passes = [&](auto operand_of) {
    const auto differs = [&](const Edge& edge) { return operand_of(edge) != operand_of(edges[0]); };
    if (std::none_of(edges.begin(), edges.end(), differs)) return false;
    for (std::size_t i = 0; i < edges.size(); ++i) arguments[i].push_back(operand_of(edges[i]));
    return true;
  };
  for (std::size_t i = 0; i < merged.slots.size(); ++i) {
    Slot& slot = merged.slots[i];
    for (const Edge& edge : edges) {
      if (!slot.moved_at) slot.moved_at = edge.slots[i].moved_at;
    }
    if (passes([&](const Edge& edge) { return edge.slots[i].value; })) {
      slot.value = add_slot_parameter(merged.block, i, slot.value);
    }
  }
  for (std::size_t i = 0; i < merged.values.size(); ++i) {
    if (!passes([&](const Edge& edge) { return edge.values[i]; })) continue;
    merged.values[i] = add_block_parameter(merged.block, type_of(merged.values[i]), span);
    pinnable_.insert(merged.values[i].local_id());
  }
  for (std::size_t i = 0; i < edges.size(); ++i) {
    terminate(edges[i].block, {Exit::Jump, 0, std::move(arguments[i]), {merged.block}},
              edges[i].raised_at.value_or(span));
  }
  return resume(std::move(merged));
}

void FunctionBuilder::leave_function(Exit kind, std::uint32_t index, std::vector<Operand> operands,
                                     Span span) {
  if (is_dead()) return;
  if (kind == Exit::Raise) note_error();
  terminate(current_, {kind, index, std::move(operands)}, span);
  current_ = kNo<BlockId>;
}

LoopHeader FunctionBuilder::begin_loop(std::vector<std::size_t> assigned, Span span) {
  module_.charge(slots_.size() / 4, span);
  LoopHeader header{add_block(span), std::move(assigned), slots_};
  repeat(header, span);
  current_ = header.block;
  for (const std::size_t i : header.assigned) {
    slots_[i].value = add_slot_parameter(header.block, i, slots_[i].value);
  }
  return header;
}

void FunctionBuilder::repeat(const LoopHeader& header, Span span) {
  if (is_dead()) return;
  for (std::size_t i = 0; i < header.on_entry.size(); ++i) {
    if (!slots_[i].moved_at || header.on_entry[i].moved_at) continue;
    module_.syntax.sources.error(
        "UseAfterMove",
        fmt::format("`{}` is moved here, and the loop may come round again",
                    declarations_[i].name.text),
        *slots_[i].moved_at, "move a `copy(...)`, or assign the variable before the next round");
  }
  std::vector<Operand> arguments;
  for (const std::size_t i : header.assigned) arguments.push_back(slots_[i].value);
  terminate(current_, {Exit::Jump, 0, std::move(arguments), {header.block}}, span);
  current_ = kNo<BlockId>;
}

void FunctionBuilder::open_scope(ScopeKind kind, Span span) {
  if (kind == ScopeKind::Transaction) emit(Op::TxnBegin, {}, kUnit, span);
  if (kind != ScopeKind::Block) handlers_.push_back(join());
  scopes_.push_back({kind, emit(Op::ArenaMark, {}, kMark, span)});
}

Operand FunctionBuilder::close_scope(Span span) {
  const Scope scope = scopes_.back();
  scopes_.pop_back();
  const bool is_block = scope.kind == ScopeKind::Block;
  const bool has_garbage = is_block ? scope.holds_storage : scope.touches_storage;
  if (has_garbage && !scope.assigns_outward && scope.mark.is_local()) {
    draft_.needed_marks.insert(scope.mark.local_id());
  }
  const bool is_left_over = !is_block || scope.yields_outward;
  note_allocation(
      {.allocates = scope.touches_storage,
       .leaves = scope.assigns_outward ? has_garbage : scope.holds_storage && is_left_over});
  if (is_block) return {};

  Join errors = std::move(handlers_.back());
  handlers_.pop_back();
  const std::vector<Operand> caught = land(errors, span);
  if (is_dead()) return {};
  emit(Op::ArenaRelease, {scope.mark}, kUnit, span);
  if (scope.kind == ScopeKind::Transaction) emit(Op::TxnRollback, {}, kUnit, span);
  return caught[0];
}

}  // namespace stagecraft::lang
