#include "specializer/widening/linked/lifted_plan.h"

#include <algorithm>
#include <bit>

namespace stagecraft::widening {
namespace {

IdVector<LocalId, Steering> find_steering(const Function& function) {
  IdVector<LocalId, Steering> levels(function.locals.size(), Steering::None);
  bool changed = true;
  const auto raise = [&](const Operand& operand, Steering level) {
    if (!operand.is_local() || levels[operand.local_id()] >= level) return;
    levels[operand.local_id()] = level;
    changed = true;
  };
  const auto of_operands = [&](const Instruction& instruction) {
    const Steering level = levels[instruction.result];
    if (instruction.op == Op::Call || instruction.op == Op::Foreign) return Steering::Branch;
    if (instruction.op != Op::Peek) return level;
    return level == Steering::Switch ? Steering::Table : std::min(level, Steering::Branch);
  };
  while (std::exchange(changed, false)) {
    for (auto block = function.blocks.rbegin(); block != function.blocks.rend(); ++block) {
      const Terminator& exit = block->terminator;
      for (std::size_t at = 0; at < exit.operands.size(); ++at) {
        Steering level = exit.kind == Exit::Switch ? Steering::Switch : Steering::Branch;
        if (exit.kind == Exit::Jump)
          level = levels[function.blocks[exit.targets[0]].parameters[at]];
        raise(exit.operands[at], level);
      }
      for (auto each = block->instructions.rbegin(); each != block->instructions.rend(); ++each) {
        for (const Operand& operand : each->operands) raise(operand, of_operands(*each));
      }
    }
  }
  return levels;
}

/// An interpreter that calls itself gets a function for each pc that it is given.
void mark_found_parameters(Plan& plan) {
  const Function& function = plan.function;
  IdVector<LocalId, Pinning> reached = plan.pinning;
  const auto reach = [&](const Operand& operand, LocalId by) {
    if (operand.is_local() && reached[by] == Pinning::Found)
      reached[operand.local_id()] = Pinning::Found;
  };
  for (std::size_t at = plan.loops.empty() ? 0 : plan.loops.front().first; at-- > 0;) {
    const Block& block = function.blocks[id_at<BlockId>(at)];
    const Terminator& exit = block.terminator;
    for (std::size_t place = 0; exit.kind == Exit::Jump && place < exit.operands.size(); ++place)
      reach(exit.operands[place], function.blocks[exit.targets[0]].parameters[place]);
    for (auto each = block.instructions.rbegin(); each != block.instructions.rend(); ++each) {
      for (const Operand& operand : each->operands) {
        if (is_scalar_op(each->op)) reach(operand, each->result);
      }
    }
  }
  for (const LocalId parameter : function.parameters())
    plan.pinning[parameter] = reached[parameter];
}

}  // namespace

void cut_at_found_loads(Plan& plan) {
  Function& function = plan.function;
  for (std::size_t id = 0; id < function.blocks.size(); ++id) {
    Block& block = function.blocks[id_at<BlockId>(id)];
    const auto load = std::ranges::find_if(block.instructions, [&](const Instruction& each) {
      return each.op == Op::Peek && plan.pinning[each.result] == Pinning::Found;
    });
    if (load == block.instructions.end()) continue;
    Block rest{{load->result}, {load + 1, block.instructions.end()}, std::move(block.terminator)};
    plan.pinning.add(Pinning::None);
    plan.sources.add(plan.sources[load->result]);
    load->result = function.locals.add(function.locals[load->result]);
    block.terminator = {.kind = Exit::Jump,
                        .operands = {Operand::local(load->result)},
                        .targets = {id_at<BlockId>(function.blocks.size())}};
    block.instructions.erase(load + 1, block.instructions.end());
    function.blocks.add(std::move(rest));
  }
}

std::vector<bool> blocks_that_need_pins(const Function& function, const Digraph& graph,
                                        const std::vector<bool>& pinned) {
  // One graph for both searches: from the root through locals to blocks, and then backwards.
  const auto first_block = static_cast<std::uint32_t>(function.locals.size());
  const auto root = static_cast<std::uint32_t>(first_block + function.blocks.size());
  std::vector<Digraph::Edge> edges;
  const auto flows = [&](const Operand& operand, std::uint32_t to) {
    if (operand.is_local()) edges.emplace_back(index_of(operand.local_id()), to);
  };
  for (std::uint32_t id = 0; id < function.blocks.size(); ++id) {
    const Block& block = function.blocks[id_at<BlockId>(id)];
    for (const std::uint32_t next : graph.successors(id))
      edges.emplace_back(first_block + next, first_block + id);
    if (pinned[id]) {
      edges.emplace_back(root, first_block + id);
      for (const LocalId local : block.parameters) edges.emplace_back(root, index_of(local));
    }
    for (const Instruction& each : block.instructions) {
      if (each.op == Op::Peek || each.op == Op::Call)
        edges.emplace_back(root, index_of(each.result));
      for (const Operand& operand : each.operands) {
        flows(operand, index_of(each.result));
        const bool is_stored = each.op == Op::Poke && &operand == &each.operands.back();
        if (!is_scalar_op(each.op) && !is_stored) flows(operand, first_block + id);
      }
    }
    const Terminator& exit = block.terminator;
    for (std::size_t at = 0; exit.kind == Exit::Jump && at < exit.operands.size(); ++at)
      flows(exit.operands[at], index_of(function.blocks[exit.targets[0]].parameters[at]));
  }
  std::vector<bool> needs(function.blocks.size());
  for (const std::uint32_t node : reverse_postorder(Digraph(root + 1, edges), root)) {
    if (node >= first_block && node != root) needs[node - first_block] = true;
  }
  return needs;
}

std::optional<Bits> other_than_zero(const Function& function, const Instruction& instruction) {
  const TypeId type = function.locals[instruction.result].type;
  if (!is_scalar_op(instruction.op) || !is_integer(type)) return std::nullopt;
  const Operand& last = instruction.operands.back();
  if (last.is_local()) {
    const bool is_test =
        instruction.op == Op::Cast && function.locals[last.local_id()].type == kBool;
    return is_test ? std::optional(Bits{1}) : std::nullopt;
  }
  if (instruction.op == Op::And && std::has_single_bit(last.bits)) return last.bits;
  if (instruction.op != Op::Shr || last.bits + 1 != bit_width(type)) return std::nullopt;
  return is_signed(type) ? ~Bits{0} : 1;
}

void describe_lifted(Plan& plan) {
  plan.steering = find_steering(plan.function);
  mark_found_parameters(plan);
  for (const Block& block : plan.function.blocks) {
    for (const Instruction& each : block.instructions) {
      if (each.op == Op::Region && kind_of_region(each.index) == RegionKind::Frame)
        plan.frame_region = each.index;
    }
  }
}

}  // namespace stagecraft::widening
