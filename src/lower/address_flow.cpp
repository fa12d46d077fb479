#include "lower/address_flow.h"

#include "lower/heap.h"

namespace stagecraft::flow {

AddressFlow::AddressFlow(const Module& module, FunctionId first_runtime) {
  for (const Function& function : std::span(module.functions).first(index_of(first_runtime))) {
    starts_.push_back(size_);
    size_ += static_cast<std::uint32_t>(function.values.size());
    result_starts_.push_back(size_);
    size_ += static_cast<std::uint32_t>(function.results.size());
  }
  for (const FunctionId id : starts_.ids()) {
    for (const Block& block : module.functions[id].blocks) link_block(module, id, block);
  }
}

void AddressFlow::link_block(const Module& module, FunctionId id, const Block& block) {
  const Function& function = module.functions[id];
  const auto link = [&](std::vector<Digraph::Edge>& edges, ValueId from, std::uint32_t to) {
    const Instruction& value = function.values[from];
    // Zero is no array's address, but fills the unused fields of sums.
    if (value.type == kU32 && (value.kind != Kind::Constant || value.bits != 0))
      edges.emplace_back(node(id, from), to);
  };
  const auto calls_program = [&](const Instruction& call) {
    return call.kind == Kind::Call && call.index < starts_.size();
  };
  for (const ValueId value : block.instructions) {
    const Instruction& instruction = function.values[value];
    if (instruction.is_scalar(kWithin)) {
      link(within_functions, instruction.inputs[0], node(id, value));
    } else if (calls_program(instruction)) {
      const auto callee = id_at<FunctionId>(instruction.index);
      auto parameter = module.functions[callee].parameters().begin();
      for (const ValueId argument : function.operands(value))
        link(between_functions, argument, node(callee, *parameter++));
    } else if (instruction.kind == Kind::Result && instruction.type == kU32) {
      const Instruction& call = function.values[instruction.inputs[0]];
      if (!calls_program(call)) continue;
      between_functions.emplace_back(result(id_at<FunctionId>(call.index), instruction.index),
                                     node(id, value));
    }
  }
  const Terminator& exit = block.terminator;
  for (const Edge& edge : exit.edges) {
    auto parameter = function.blocks[edge.target].parameters.begin();
    for (const ValueId argument : edge.arguments)
      link(within_functions, argument, node(id, *parameter++));
  }
  for (std::size_t at = 0; exit.kind == Exit::Return && at < exit.operands.size(); ++at)
    link(within_functions, exit.operands[at], result(id, at));
}

}  // namespace stagecraft::flow
