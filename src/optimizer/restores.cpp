// A block marks the arena and releases it in case something inside allocates. In a function that
// changes no global, also not through its callees, putting back what was read does nothing.
#include "optimizer/passes.h"

namespace stagecraft::optimizer {

bool remove_idle_restores(Module& module) {
  const auto root = static_cast<std::uint32_t>(module.functions.size());
  const Digraph calls = flow::call_graph(module);
  // From each function to its callers, and from the root to those that change a global themselves.
  std::vector<Digraph::Edge> spreads;
  for (const FunctionId id : module.functions.ids()) {
    const Function& function = module.functions[id];
    for (const std::uint32_t callee : calls.successors(index_of(id))) {
      spreads.emplace_back(callee, index_of(id));
    }
    for (const BlockId block : flow::reachable_blocks(function)) {
      for (const ValueId value : function.blocks[block].instructions) {
        const Instruction& set = function.values[value];
        if (set.kind != Kind::SetGlobal) continue;
        const Instruction& source = function.values[set.inputs[0]];
        if (source.kind != Kind::GetGlobal || source.index != set.index) {
          spreads.emplace_back(root, index_of(id));
        }
      }
    }
  }
  std::vector<bool> changes_globals(root + 1);
  for (const std::uint32_t node : reverse_postorder({root + 1, spreads}, root)) {
    changes_globals[node] = true;
  }

  bool changed = false;
  for (const FunctionId id : module.functions.ids()) {
    if (changes_globals[index_of(id)]) continue;
    Function& function = module.functions[id];
    const auto is_set = [&](ValueId value) {
      return function.values[value].kind == Kind::SetGlobal;
    };
    for (Block& block : function.blocks) changed |= std::erase_if(block.instructions, is_set) != 0;
  }
  return changed;
}

}  // namespace stagecraft::optimizer
