#include "specializer/widening/call_facts.h"

#include <algorithm>
#include <vector>

#include "core/analysis.h"

namespace stagecraft::widening {
namespace {

void include(CallFacts& facts, const CallFacts& callee) {
  facts.allocates |= callee.allocates;
  facts.touches_cells |= callee.touches_cells;
  facts.written_arrays.insert(callee.written_arrays.begin(), callee.written_arrays.end());
}

void include(CallFacts& facts, const Program& program, const Function& function,
             const Instruction& instruction) {
  const Op op = instruction.op;
  facts.allocates |= has_trait(op, OpTrait::Allocates);
  facts.touches_cells |= is_cell_op(op);
  if (has_trait(op, OpTrait::Writes)) {
    facts.written_arrays.insert(type_of(program, function, instruction.operands[0]));
  }
  if (op != Op::HostCall) return;
  for (const TypeId type : program.imports[instruction.index].parameters) {
    if (program.types[type].mutability == Mutability::Unique) facts.written_arrays.insert(type);
  }
}

}  // namespace

IdVector<FunctionId, CallFacts> find_call_facts(const Program& program,
                                                const Allowances& allowances) {
  const Components components = strong_components(call_graph(program));
  std::vector<std::vector<FunctionId>> members(components.is_cyclic.size());
  std::uint64_t total = 0;
  for (const FunctionId id : program.functions.ids()) {
    members[components.of_node[index_of(id)]].push_back(id);
    for (const Block& block : program.functions[id].blocks) total += 1 + block.instructions.size();
  }
  const std::uint64_t limit =
      std::max(allowances.helper_instructions, allowances.unfolding_growth * total);

  std::vector<CallFacts> facts(members.size());
  // The size once unfolded. Code reached by tail calls is shared, so only the largest part counts.
  std::vector<std::uint64_t> sizes(members.size());
  for (std::size_t at = 0; at < members.size(); ++at) {
    std::uint64_t tail_size = 0;
    for (const FunctionId id : members[at]) {
      const Function& function = program.functions[id];
      for (const Block& block : function.blocks) {
        sizes[at] += 1 + block.instructions.size();
        for (const Instruction& instruction : block.instructions) {
          include(facts[at], program, function, instruction);
          if (instruction.op != Op::Call) continue;
          const std::uint32_t callee = components.of_node[instruction.index];
          facts[at].is_recursive |= callee == at;
          if (callee == at) continue;
          include(facts[at], facts[callee]);
          if (!facts[callee].is_too_large && !instruction.is_kept) sizes[at] += sizes[callee];
        }
        if (block.terminator.kind != Exit::TailCall) continue;
        if (const std::uint32_t callee = components.of_node[block.terminator.index]; callee != at) {
          include(facts[at], facts[callee]);
          tail_size = std::max(tail_size, sizes[callee]);
        }
      }
    }
    sizes[at] += tail_size;
    facts[at].is_too_large = sizes[at] > limit;
  }

  IdVector<FunctionId, CallFacts> by_function;
  for (const std::uint32_t component : components.of_node) by_function.add(facts[component]);
  return by_function;
}

}  // namespace stagecraft::widening
