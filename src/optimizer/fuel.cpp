#include "optimizer/fuel.h"

#include <algorithm>

#include "flow/analysis.h"
#include "flow/builder.h"
#include "flow/loop_order.h"

namespace stagecraft::optimizer {
namespace {

void burn_one(flow::Builder& builder, std::uint32_t tank) {
  const flow::ValueId left = builder.get_global(kU64, tank);
  builder.require(builder.binary(Op::Ne, left, 0), flow::kOutOfFuel);
  builder.set_global(tank, builder.binary(Op::Sub, left, 1));
}

}  // namespace

// Every cycle of blocks passes the header of a loop, also one that is irreducible. The caller pays
// for a call, so that `alloc` and `reset` never need fuel.
void add_fuel(flow::Module& module, std::uint64_t fuel) {
  const auto tank = static_cast<std::uint32_t>(module.globals.size());
  module.globals.push_back({.name = "fuel", .type = kU64});
  const std::vector<std::uint32_t> entries = flow::entry_nodes(module);
  for (const std::uint32_t id : reverse_postorder(flow::call_graph(module), entries)) {
    flow::Function& function = module.functions[id_at<FunctionId>(id)];
    flow::Builder builder(function);
    for (const flow::OrderedNode& entry : flow::order_by_loops(flow::block_graph(function))) {
      const auto block = id_at<BlockId>(entry.node);
      const flow::Values original = take_instructions(function, block);
      builder.move_to(block);
      if (block == flow::kEntry && std::ranges::count(entries, id) != 0)
        builder.set_global(tank, builder.constant(kU64, fuel));
      if (entry.loop_end != kNoNode) burn_one(builder, tank);
      for (const flow::ValueId value : original) {
        if (function.values[value].kind == flow::Kind::Call) burn_one(builder, tank);
        function.blocks[block].instructions.push_back(value);
      }
    }
  }
}

}  // namespace stagecraft::optimizer
