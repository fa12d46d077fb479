#include "lift/lift_builder.h"

#include <algorithm>

#include "core/analysis.h"

namespace stagecraft::lift {
namespace {

constexpr std::size_t kMaxJoins = std::size_t{1} << 23;

}  // namespace

SsaBuilder::Variable SsaBuilder::add_variable(TypeId type, NameId name) {
  variables_.push_back({.type = type, .name = name});
  return static_cast<Variable>(variables_.size() - 1);
}

BlockId SsaBuilder::add_block() {
  predecessors_.add({});
  starts_.add(origin);
  return function_.blocks.add({});
}

Operand SsaBuilder::add_parameter(BlockId block, TypeId type, NameId name) {
  function_.blocks[block].parameters.push_back(function_.add_local(type, name, origin));
  return Operand::local(function_.blocks[block].parameters.back());
}

BlockId SsaBuilder::add_header() {
  const BlockId header = add_block();
  add_parameter(header, kUnit);
  return header;
}

Operand SsaBuilder::emit(Instruction instruction, TypeId result, NameId name) {
  instruction.origin = origin;
  instruction.result = function_.add_local(result, name, origin);
  return Operand::local(
      function_.blocks[block_].instructions.emplace_back(std::move(instruction)).result);
}

void SsaBuilder::finish(Terminator exit) {
  exit.origin = origin;
  for (const BlockId target : exit.targets) predecessors_[target].push_back(block_);
  if (exit.kind == Exit::Jump)
    exit.operands.resize(function_.blocks[exit.targets[0]].parameters.size());
  function_.blocks[block_].terminator = std::move(exit);
}

BlockId SsaBuilder::branch(const Operand& condition) {
  const std::vector<BlockId> sides{add_block(), add_block()};
  finish({.kind = Exit::If, .operands = {condition}, .targets = sides});
  move_to(sides[0]);
  return sides[1];
}

Operand SsaBuilder::value_at_end(BlockId block, Variable variable) {
  const auto [found, is_new] = ends_.try_emplace(key(block, variable));
  if (!is_new) return found->second;
  if (joins_.size() == kMaxJoins) {
    refuse("FunctionTooLarge", "a function to be specialized has too many blocks and live locals",
           {}, "split it, or keep its compiler from inlining into it");
  }
  const Local& like = variables_[variable];
  joins_.push_back({block, variable, function_.add_local(like.type, like.name, starts_[block])});
  return found->second = Operand::local(joins_.back().parameter);
}

Operand SsaBuilder::resolve(Operand operand) {
  Operand last = operand;
  while (last.is_local() && replacements_[last.local_id()] != last)
    last = replacements_[last.local_id()];
  while (operand != last) operand = std::exchange(replacements_[operand.local_id()], last);
  return last;
}

void SsaBuilder::remove_needless_joins() {
  for (const LocalId local : function_.locals.ids()) replacements_.add(Operand::local(local));
  const auto is_needless = [&](const Join& join) {
    std::optional<Operand> only;
    for (const Operand& source : join.sources) {
      const Operand value = resolve(source);
      if (value == Operand::local(join.parameter)) continue;
      if (only && *only != value) return false;
      only = value;
    }
    replacements_[join.parameter] = *only;
    return true;
  };
  for (bool changed = true; changed;) changed = std::erase_if(joins_, is_needless) != 0;
}

/// Drops the casts that nothing reads, and the locals that nothing binds.
void SsaBuilder::renumber() {
  const IdVector<LocalId, std::uint32_t> uses = count_uses(function_);
  IdVector<LocalId, LocalId> numbers(function_.locals.size());
  const IdVector<LocalId, Local> old = std::exchange(function_.locals, {});
  for (Block& block : function_.blocks) {
    std::erase_if(block.instructions, [&](const Instruction& instruction) {
      return instruction.op == Op::Cast && uses[instruction.result] == 0;
    });
    for_each_binder(block, [&](LocalId& local) {
      numbers[local] = function_.add_local(old[local].type, old[local].name, old[local].origin);
      local = numbers[local];
    });
  }
  for (Block& block : function_.blocks) {
    for_each_read(block, [&](Operand& operand) {
      if (operand.is_local()) operand = Operand::local(numbers[operand.local_id()]);
    });
  }
}

Function SsaBuilder::complete() && {
  for (std::size_t next = 0; next < joins_.size(); ++next) {
    for (const BlockId from : predecessors_[joins_[next].block]) {
      const Operand source = value_at_end(from, joins_[next].variable);
      joins_[next].sources.push_back(source);
    }
  }
  remove_needless_joins();
  for (const Join& join : joins_) {
    function_.blocks[join.block].parameters.push_back(join.parameter);
    for (std::size_t at = 0; at < join.sources.size(); ++at) {
      function_.blocks[predecessors_[join.block][at]].terminator.operands.push_back(
          join.sources[at]);
    }
  }
  for (Block& block : function_.blocks)
    for_each_read(block, [&](Operand& operand) { operand = resolve(operand); });
  renumber();
  return std::move(function_);
}

}  // namespace stagecraft::lift
