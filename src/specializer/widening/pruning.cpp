#include "specializer/widening/pruning.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

namespace stagecraft::widening {

Pruning::Pruning(Draft& draft) : draft_(draft), variables_(draft), blocks_(draft.blocks.size()) {}

std::vector<BlockId> Pruning::run(BlockId entry, std::uint64_t sweeps) {
  std::vector<BlockId> order = find_blocks(entry);
  variables_.run(order);
  locals_.resize(draft_.locals.size());
  index(order);
  bool changed = true;
  for (unsigned sweep = 0; changed && sweep < sweeps; ++sweep) {
    changed = false;
    for (const BlockId id : order) {
      changed |= replace_parameters(id);
      const DraftBlock& block = draft_.blocks[id];
      if (block.exit != Exit::Jump) continue;
      // At a loop's last back edge its whole body has been seen, so inner loops go before outer.
      const BlockId target = draft_.targets[block.targets][0];
      const Span jumps = blocks_[target].jumps;
      if (jumps_[jumps.first + jumps.count - 1] == id) changed |= replace_parameters(target);
    }
  }
  mark_live(order);
  return order;
}

Operand Pruning::resolve(Operand operand) {
  Operand last = operand;
  while (last.is_local() && locals_[last.local_id()].is_replaced) {
    last = locals_[last.local_id()].replacement;
  }
  while (operand != last) operand = std::exchange(locals_[operand.local_id()].replacement, last);
  return last;
}

/// Leaving a superseded head in place would give its loop a second way in.
void Pruning::bypass_superseded(BlockId id) {
  while (draft_.blocks[id].exit == Exit::Jump) {
    const DraftBlock& block = draft_.blocks[id];
    const DraftBlock& old = draft_.blocks[draft_.targets[block.targets][0]];
    if (!old.is_superseded) return;
    std::unordered_map<LocalId, Operand> arguments;
    for (std::uint32_t at = 0; at < old.parameters.count; ++at) {
      arguments.emplace(draft_.parameters[old.parameters][at], draft_.operands[block.operands][at]);
    }
    const auto substituted = [&](Span span) {
      std::vector<Operand> operands;
      for (const Operand& operand : draft_.operands[span]) {
        const auto found =
            operand.is_local() ? arguments.find(operand.local_id()) : arguments.end();
        operands.push_back(found != arguments.end() ? found->second : operand);
      }
      return operands;
    };
    // The old head may build aggregates that have become dynamic.
    for (std::uint32_t at = old.first; at != kNone; at = draft_.instructions[at].next) {
      DraftInstruction copy = draft_.instructions[at];
      copy.operands = draft_.operands.add(substituted(copy.operands));
      copy.next = kNone;
      if (const LocalId original = copy.result; !draft_.locals[original].is_variable) {
        copy.result = draft_.locals.add(draft_.locals[original]);
        arguments.emplace(original, Operand::local(copy.result));
      }
      draft_.append(id, copy);
    }
    const BlockId target = draft_.targets[old.targets][0];
    draft_.terminate(id, Exit::Jump, block.origin, substituted(old.operands), {&target, 1});
  }
}

std::vector<BlockId> Pruning::find_blocks(BlockId entry) {
  std::vector<BlockId> order;
  std::vector<std::pair<BlockId, std::uint32_t>> stack;  // A block and its unvisited targets.
  const auto reach = [&](BlockId id) {
    if (std::exchange(blocks_[id].is_reached, true)) return;
    bypass_superseded(id);
    stack.emplace_back(id, draft_.blocks[id].targets.count);
  };
  reach(entry);
  while (!stack.empty()) {
    const BlockId id = stack.back().first;
    if (stack.back().second == 0) {
      order.push_back(id);
      stack.pop_back();
    } else {
      reach(draft_.targets[draft_.blocks[id].targets][--stack.back().second]);
    }
  }
  std::ranges::reverse(order);
  return order;
}

void Pruning::index(const std::vector<BlockId>& order) {
  for (const BlockId id : order) {
    const DraftBlock& block = draft_.blocks[id];
    if (block.exit == Exit::Jump) ++blocks_[draft_.targets[block.targets][0]].jumps.count;
    std::uint32_t position = 0;
    for (const LocalId parameter : draft_.parameters[block.parameters]) {
      locals_[parameter].block = id;
      locals_[parameter].position = position++;
    }
    for (std::uint32_t at = block.first; at != kNone; at = draft_.instructions[at].next) {
      const DraftInstruction& instruction = draft_.instructions[at];
      locals_[instruction.result].position = at;
      if (instruction.op == Op::Use)
        replace(instruction.result, draft_.operands[instruction.operands][0]);
    }
  }
  for (const BlockId id : order) {
    Span& jumps = blocks_[id].jumps;
    jumps.first = static_cast<std::uint32_t>(jumps_.size());
    jumps_.resize(jumps_.size() + std::exchange(jumps.count, 0));
  }
  for (const BlockId id : order) {
    const DraftBlock& block = draft_.blocks[id];
    if (block.exit != Exit::Jump) continue;
    Span& jumps = blocks_[draft_.targets[block.targets][0]].jumps;
    jumps_[jumps.first + jumps.count++] = id;
  }
}

void Pruning::replace(LocalId local, Operand value) {
  locals_[local].replacement = value;
  locals_[local].is_replaced = true;
  // A temporary that is assigned to a variable reads best under the variable's name.
  if (value.is_local() && draft_.locals[value.local_id()].name == NameId{}) {
    draft_.locals[value.local_id()].name = draft_.locals[local].name;
  }
}

/// Replaces each parameter that is only ever given one other value.
bool Pruning::replace_parameters(BlockId id) {
  const std::span<const BlockId> sources =
      std::span(jumps_).subspan(blocks_[id].jumps.first, blocks_[id].jumps.count);
  bool changed = false;
  for (const LocalId parameter : draft_.parameters[draft_.blocks[id].parameters]) {
    const LocalState& state = locals_[parameter];
    if (state.is_replaced) continue;
    std::optional<Operand> only;
    const auto agrees = [&](BlockId source) {
      const Operand argument =
          resolve(draft_.operands[draft_.blocks[source].operands][state.position]);
      if (argument == Operand::local(parameter)) return true;
      if (!only) only = argument;
      return argument == *only;
    };
    if (std::ranges::all_of(sources, agrees) && only) {
      replace(parameter, *only);
      changed = true;
    }
  }
  return changed;
}

void Pruning::mark_live(const std::vector<BlockId>& order) {
  std::vector<LocalId> pending;
  const auto use = [&](const Operand& operand) {
    const Operand value = resolve(operand);
    if (value.is_local() && !std::exchange(locals_[value.local_id()].is_live, true)) {
      pending.push_back(value.local_id());
    }
  };
  for (const BlockId id : order) {
    const DraftBlock& block = draft_.blocks[id];
    for (std::uint32_t at = block.first; at != kNone; at = draft_.instructions[at].next) {
      const DraftInstruction& instruction = draft_.instructions[at];
      if (!instruction.is_removable) use(Operand::local(instruction.result));
    }
    if (block.exit != Exit::Jump) std::ranges::for_each(draft_.operands[block.operands], use);
    while (!pending.empty()) {
      const LocalState& state = locals_[pending.back()];
      pending.pop_back();
      if (state.block == kNo<BlockId>) {
        std::ranges::for_each(draft_.operands[draft_.instructions[state.position].operands], use);
        continue;
      }
      const Span jumps = blocks_[state.block].jumps;
      for (const BlockId source : std::span(jumps_).subspan(jumps.first, jumps.count)) {
        use(draft_.operands[draft_.blocks[source].operands][state.position]);
      }
    }
  }
}

}  // namespace stagecraft::widening
