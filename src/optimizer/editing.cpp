#include "optimizer/editing.h"

#include <algorithm>
#include <utility>

#include "optimizer/algebra.h"

namespace stagecraft::optimizer {

BlockId add_forwarder(Function& function, BlockId target) {
  const BlockId block = function.blocks.add({});
  for (const ValueId parameter : function.blocks[target].parameters) {
    add_parameter(function, block, function.values[parameter].type);
  }
  function.blocks[block].terminator = jump_along({target, function.blocks[block].parameters});
  return block;
}

BlockId split_edge(Function& function, EdgeRef edge) {
  const BlockId block = function.blocks.add({});
  function.blocks[block].terminator = jump_along(std::exchange(edge_at(function, edge), {block}));
  return block;
}

BlockId split_block(Function& function, BlockId block, std::size_t first) {
  const BlockId rest = function.blocks.add({});
  Block& head = function.blocks[block];
  function.blocks[rest].instructions.assign(
      head.instructions.begin() + static_cast<std::ptrdiff_t>(first), head.instructions.end());
  function.blocks[rest].terminator = std::exchange(head.terminator, jump_along({rest}));
  head.instructions.resize(first);
  return rest;
}

BlockId gather_returns(Function& function) {
  const BlockId last = function.blocks.add({});
  for (const TypeId type : function.results) add_parameter(function, last, type);
  for (Block& block : function.blocks) {
    Terminator& end = block.terminator;
    if (end.kind == Exit::Return) end = jump_along({last, end.operands});
  }
  function.blocks[last].terminator = {.kind = Exit::Return,
                                      .operands = function.blocks[last].parameters};
  return last;
}

void take_edge(Block& block, std::size_t index) {
  block.terminator = jump_along(std::move(block.terminator.edges[index]));
}

std::size_t edge_taken(const Terminator& terminator, Bits operand) {
  if (terminator.kind == Exit::Branch) return operand != 0 ? 0 : 1;
  const std::vector<Bits>& cases = terminator.cases;
  return std::find(cases.begin(), cases.end(), operand) - cases.begin();
}

void add_preheaders(Function& function, const Cfg& cfg) {
  std::vector<EdgeRef> entries;
  for (const Loop& loop : cfg.loops()) {
    entries.clear();
    for (const EdgeRef edge : cfg.predecessors(loop.header)) {
      if (!cfg.holds(loop, edge.from)) entries.push_back(edge);
    }
    const bool jumps = function.blocks[entries[0].from].terminator.kind == Exit::Jump;
    if (entries.size() > 1) {
      const BlockId preheader = add_forwarder(function, loop.header);
      for (const EdgeRef edge : entries) edge_at(function, edge).target = preheader;
    } else if (!jumps) {
      split_edge(function, entries[0]);
    }
  }
}

BlockId preheader_of(const Cfg& cfg, const Loop& loop) { return cfg.dominator(loop.header); }

std::vector<EdgeRef> exits_of(const Function& function, const Cfg& cfg, const Loop& loop) {
  std::vector<EdgeRef> exits;
  for (const BlockId block : cfg.blocks_of(loop)) {
    const std::vector<Edge>& edges = function.blocks[block].terminator.edges;
    for (std::uint32_t i = 0; i < edges.size(); ++i) {
      if (!cfg.holds(loop, edges[i].target)) exits.push_back({block, i});
    }
  }
  return exits;
}

IdVector<ValueId, std::uint32_t> count_uses(const Function& function,
                                            const std::vector<BlockId>& blocks) {
  IdVector<ValueId, std::uint32_t> uses(function.values.size());
  for (const BlockId block : blocks) {
    for_each_use(function, block, [&](ValueId value) { ++uses[value]; });
  }
  return uses;
}

std::size_t weight_of(const Function& function, std::span<const BlockId> blocks) {
  std::size_t weight = blocks.size();
  for (const BlockId block : blocks) weight += function.blocks[block].instructions.size();
  return weight;
}

std::size_t weight_of(const Function& function) {
  return weight_of(function, flow::reachable_blocks(function));
}

bool weighs_at_most(const Function& function, const Cfg& cfg, const Loop& loop, std::size_t limit) {
  return loop.blocks <= limit && weight_of(function, cfg.blocks_of(loop)) <= limit;
}

bool can_change_parameters(const Function& function, const Cfg& cfg, BlockId block) {
  return block != kEntry && std::ranges::none_of(cfg.predecessors(block), [&](EdgeRef edge) {
           return function.blocks[edge.from].terminator.kind == Exit::Try;
         });
}

void narrow_parameter(Function& function, const Cfg& cfg, BlockId block, std::size_t position,
                      TypeId type) {
  Algebra builder(function);
  for (const EdgeRef edge : cfg.predecessors(block)) {
    ValueId& argument = edge_at(function, edge).arguments[position];
    argument = builder.move_to(edge.from).cast(kU32, argument);
  }
  const ValueId narrow = function.values.add({.kind = Kind::Parameter, .type = kU32});
  const ValueId wide = std::exchange(function.blocks[block].parameters[position], narrow);
  Range::kept_in(function.values[wide]).cast(kU64, kU32).keep_in(function.values[narrow]);
  const ValueId typed = function.values.add(flow::scalar(Op::Cast, type, narrow));
  function.values[wide] = flow::scalar(Op::Cast, function.values[wide].type, typed);
  std::vector<ValueId>& instructions = function.blocks[block].instructions;
  instructions.insert(instructions.begin(), {typed, wide});
}

void compact(Function& function) {
  const std::vector<BlockId> reachable = flow::reachable_blocks(function);
  Function result{.name = std::move(function.name), .results = std::move(function.results)};
  IdVector<ValueId, ValueId> new_values(function.values.size(), kNoValue);
  IdVector<BlockId, BlockId> new_blocks(function.blocks.size());
  const auto renumber = [&](ValueId& value) {
    if (new_values[value] == kNoValue) {
      Instruction instruction = function.values[value];
      if (instruction.is_call()) {
        result.argument_lists.push_back(std::move(function.argument_lists[instruction.bits]));
        instruction.bits = result.argument_lists.size() - 1;
      }
      new_values[value] = result.values.add(instruction);
      result.set_origin(new_values[value], function.origin_of(value));
    }
    value = new_values[value];
  };
  std::size_t listed = 0;
  for (const BlockId id : reachable) {
    listed += function.blocks[id].parameters.size() + function.blocks[id].instructions.size();
  }
  // The room to spare is for constants, and for what the next pass adds.
  result.values.reserve(2 * listed);
  result.blocks.reserve(reachable.size());
  for (const BlockId id : reachable) {
    new_blocks[id] = result.blocks.add(std::move(function.blocks[id]));
    Block& block = result.blocks.back();
    for (ValueId& value : block.parameters) renumber(value);
    for (ValueId& value : block.instructions) {
      for (ValueId& operand : function.operands(value)) renumber(operand);
      renumber(value);
    }
    flow::for_each_use(block.terminator, renumber);
  }
  for (Block& block : result.blocks) {
    for (Edge& edge : block.terminator.edges) edge.target = new_blocks[edge.target];
  }
  function = std::move(result);
}

void Replacements::set(ValueId from, ValueId to) {
  if (!targets_.contains(from)) targets_.resize(index_of(from) + 1, kNoValue);
  if (from != to) targets_[from] = to;
}

ValueId Replacements::operator()(ValueId value) {
  ValueId last = value;
  while (targets_.contains(last) && targets_[last] != kNoValue) last = targets_[last];
  while (value != last) value = std::exchange(targets_[value], last);
  return last;
}

void Replacements::apply(Function& function) {
  if (empty()) return;
  for (const BlockId block : function.blocks.ids()) {
    for_each_use(function, block, [&](ValueId& value) { value = (*this)(value); });
  }
}

}  // namespace stagecraft::optimizer
