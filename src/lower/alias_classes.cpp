// Steensgaard's points-to analysis, which is simple here: an array's address is only ever copied,
// and memory holds no addresses but those of constants. Addresses that meet share a class.

#include <map>
#include <set>

#include "flow/disjoint_sets.h"
#include "lower/runtime.h"

namespace stagecraft::flow {
namespace {

class AddressSets {
 public:
  AddressSets(const Module& module, FunctionId first_runtime)
      : module_(module), first_runtime_(first_runtime), sets_(count_nodes()) {
    for (std::uint32_t function = 0; function < index_of(first_runtime); ++function) {
      for (const Block& block : module.functions[id_at<FunctionId>(function)].blocks) {
        link_block(id_at<FunctionId>(function), block);
      }
    }
  }

  std::uint32_t of(FunctionId function, ValueId value) { return sets_.find(node(function, value)); }
  std::uint32_t of_result(FunctionId function, std::size_t position) {
    return sets_.find(node(function, id_at<ValueId>(values(function).size() + position)));
  }

 private:
  std::size_t count_nodes() {
    std::size_t nodes = 0;
    for (const Function& function : module_.functions) {
      starts_.push_back(static_cast<std::uint32_t>(nodes));
      nodes += function.values.size() + function.results.size();
    }
    return nodes;
  }

  const IdVector<ValueId, Instruction>& values(FunctionId id) const {
    return module_.functions[id].values;
  }
  std::uint32_t node(FunctionId id, ValueId value) const { return starts_[id] + index_of(value); }

  /// Zero is no array's address, but fills the unused fields of sums.
  void link(FunctionId function, ValueId value, std::uint32_t set) {
    const Instruction& instruction = values(function)[value];
    if (instruction.type != kU32) return;
    if (instruction.kind == Kind::Constant && instruction.bits == 0) return;
    sets_.merge_into(node(function, value), set);
  }

  void link_arguments(FunctionId caller, std::span<const ValueId> arguments, FunctionId callee,
                      BlockId target) {
    const std::vector<ValueId>& parameters = module_.functions[callee].blocks[target].parameters;
    for (std::size_t position = 0; position < arguments.size(); ++position) {
      link(caller, arguments[position], node(callee, parameters[position]));
    }
  }

  bool calls_program(const Instruction& call) const {
    return call.kind == Kind::Call && call.index < index_of(first_runtime_);
  }

  void link_block(FunctionId id, const Block& block) {
    const Function& function = module_.functions[id];
    for (const ValueId value : block.instructions) {
      const Instruction& instruction = function.values[value];
      if (calls_program(instruction)) {
        link_arguments(id, function.operands(value), id_at<FunctionId>(instruction.index), kEntry);
      } else if (instruction.kind == Kind::Result) {
        const Instruction& call = function.values[instruction.inputs[0]];
        if (!calls_program(call)) continue;
        link(id, value, of_result(id_at<FunctionId>(call.index), instruction.index));
      }
    }
    const Terminator& exit = block.terminator;
    for (const Edge& edge : exit.edges) link_arguments(id, edge.arguments, id, edge.target);
    if (exit.kind != Exit::Return) return;
    for (std::size_t position = 0; position < exit.operands.size(); ++position) {
      link(id, exit.operands[position], of_result(id, position));
    }
  }

  const Module& module_;
  FunctionId first_runtime_;
  IdVector<FunctionId, std::uint32_t> starts_;
  DisjointSets sets_;
};

template <class Visit>
void for_each_unassigned(Module& module, Visit&& visit) {
  for (const FunctionId id : module.functions.ids()) {
    for (Instruction& instruction : module.functions[id].values) {
      const bool is_access = instruction.kind >= Kind::Load && instruction.kind <= Kind::Copy;
      if (is_access && instruction.index == kUnassignedClass) visit(id, instruction);
    }
  }
}

}  // namespace

void assign_alias_classes(Module& module, FunctionId first_runtime) {
  if (!module.has_memory) return;
  AddressSets sets(module, first_runtime);
  std::map<std::uint32_t, std::uint32_t> written;
  for_each_unassigned(module, [&](FunctionId id, const Instruction& access) {
    if (access.kind == Kind::Load) return;
    const auto next_class = static_cast<std::uint32_t>(kUnassignedClass + written.size());
    written.try_emplace(sets.of(id, access.inputs[0]), next_class);
  });
  for_each_unassigned(module, [&](FunctionId id, Instruction& access) {
    const auto class_of = [&](ValueId address) {
      const auto found = written.find(sets.of(id, address));
      return found == written.end() ? kReadOnly : found->second;
    };
    access.index = class_of(access.inputs[0]);
    if (access.kind == Kind::Copy) access.bits = class_of(access.inputs[1]);
  });

  const FunctionId main = module.exports.front().function;
  for (const ValueId parameter : module.functions[main].parameters()) {
    written.erase(sets.of(main, parameter));
  }
  for (std::size_t position = 0; position < module.functions[main].results.size(); ++position) {
    written.erase(sets.of_result(main, position));
  }
  std::set<std::uint32_t> hidden{kCellClass};
  for (const auto& entry : written) hidden.insert(entry.second);
  module.hidden_classes.assign(hidden.begin(), hidden.end());
}

}  // namespace stagecraft::flow
