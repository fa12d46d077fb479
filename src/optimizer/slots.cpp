#include "optimizer/slots.h"

#include <numeric>
#include <utility>

#include "optimizer/editing.h"

namespace stagecraft::optimizer {

void Slots::fit(const Function& function, BlockId block) {
  std::map<TypeId, std::size_t> used;
  for (const ValueId parameter : function.blocks[block].parameters) {
    const TypeId type = function.values[parameter].type;
    if (used[type]++ < positions_[type].size()) continue;
    positions_[type].push_back(types_.size());
    types_.push_back(type);
  }
}

std::vector<std::size_t> Slots::positions_of(const Function& function,
                                             const std::vector<ValueId>& values) const {
  std::map<TypeId, std::size_t> used;
  std::vector<std::size_t> positions;
  for (const ValueId value : values) {
    const TypeId type = function.values[value].type;
    positions.push_back(positions_.at(type)[used[type]++]);
  }
  return positions;
}

std::vector<ValueId> Slots::pack(Function& function, const std::vector<ValueId>& values) const {
  std::vector<ValueId> slots(types_.size(), kNoValue);
  const std::vector<std::size_t> positions = positions_of(function, values);
  for (std::size_t i = 0; i < values.size(); ++i) slots[positions[i]] = values[i];
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i] == kNoValue) slots[i] = add_constant(function, types_[i], 0);
  }
  return slots;
}

std::vector<ValueId> Slots::unpack(const Function& function, BlockId block,
                                   std::span<const ValueId> slots) const {
  std::vector<ValueId> arguments;
  for (const std::size_t position : positions_of(function, function.blocks[block].parameters)) {
    arguments.push_back(slots[position]);
  }
  return arguments;
}

BlockId add_return(Function& callee, const Function& source, BlockId target, std::size_t label,
                   const Slots& slots) {
  const BlockId block = callee.blocks.add({});
  for (const ValueId parameter : source.blocks[target].parameters) {
    add_parameter(callee, block, source.values[parameter].type);
  }
  std::vector<ValueId> results{add_constant(callee, kU32, label)};
  for (const ValueId slot : slots.pack(callee, callee.blocks[block].parameters)) {
    results.push_back(slot);
  }
  callee.blocks[block].terminator = {.kind = Exit::Return, .operands = std::move(results)};
  return block;
}

std::vector<ValueId> append_call(Module& module, FunctionId caller, BlockId block,
                                 FunctionId callee, std::vector<ValueId> arguments) {
  flow::Builder builder(module.functions[caller]);
  const ValueId call =
      builder.move_to(block).call(Kind::Call, index_of(callee), std::move(arguments));
  return builder.results(call, module.functions[callee].results);
}

Terminator dispatch_on(ValueId label, std::vector<Edge> edges) {
  if (edges.size() == 1) return jump_along(std::move(edges[0]));
  std::vector<Bits> cases(edges.size() - 1);
  std::iota(cases.begin(), cases.end(), Bits{0});
  return {.kind = Exit::Switch, .operands = {label}, .edges = std::move(edges), .cases = cases};
}

}  // namespace stagecraft::optimizer
