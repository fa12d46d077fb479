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
      link_state(id_at<FunctionId>(function));
    }
  }

  std::uint32_t of(FunctionId function, ValueId value) { return sets_.find(node(function, value)); }
  std::uint32_t of_result(FunctionId function, std::size_t position) {
    return sets_.find(node(function, id_at<ValueId>(values(function).size() + position)));
  }
  std::vector<std::uint32_t> of_state() {
    std::vector<std::uint32_t> sets;
    for (const auto& [address, first] : state_) sets.push_back(sets_.find(first));
    return sets;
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

  /// Every function has its own constant for the address of a variable.
  void link_state(FunctionId function) {
    for (const ValueId id : values(function).ids()) {
      const Instruction& value = values(function)[id];
      if (value.kind != Kind::Constant || value.type != kU32 ||
          value.bits - module_.state_address >= module_.state_bytes) {
        continue;
      }
      link(function, id, state_.try_emplace(value.bits, node(function, id)).first->second);
    }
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
  std::map<Bits, std::uint32_t> state_;  ///< A node for each address.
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

/// Visits the address of each array that a host function is given, and whether it may write there.
template <class Visit>
void for_each_lent_array(const Program& program, const Module& module, Visit&& visit) {
  if (program.imports.empty()) return;
  for (const FunctionId id : module.functions.ids()) {
    const Function& function = module.functions[id];
    for (const ValueId call : function.values.ids()) {
      if (function.values[call].kind != Kind::HostCall) continue;
      std::size_t leaf = 0;
      for (const TypeId type : program.imports[function.values[call].index].parameters) {
        if (!is_scalar(type)) {
          visit(id, function.operands(call)[leaf++],
                program.types[type].mutability == Mutability::Unique);
        }
        if (type != kUnit) ++leaf;
      }
    }
  }
}

}  // namespace

void assign_alias_classes(const Program& program, Module& module, FunctionId first_runtime) {
  if (!module.has_memory) return;
  AddressSets sets(module, first_runtime);
  std::map<std::uint32_t, std::uint32_t> written;
  const auto note_write = [&](FunctionId id, ValueId address) {
    const auto next_class = static_cast<std::uint32_t>(kUnassignedClass + written.size());
    written.try_emplace(sets.of(id, address), next_class);
  };
  for_each_unassigned(module, [&](FunctionId id, const Instruction& access) {
    if (access.kind != Kind::Load) note_write(id, access.inputs[0]);
  });
  std::vector<std::uint32_t> seen_by_host = sets.of_state();
  for_each_lent_array(program, module, [&](FunctionId id, ValueId address, bool is_written) {
    if (is_written) note_write(id, address);
    seen_by_host.push_back(sets.of(id, address));
  });
  for_each_unassigned(module, [&](FunctionId id, Instruction& access) {
    const auto class_of = [&](ValueId address) {
      const auto found = written.find(sets.of(id, address));
      return found == written.end() ? kReadOnly : found->second;
    };
    access.index = class_of(access.inputs[0]);
    if (access.kind == Kind::Copy) access.bits = class_of(access.inputs[1]);
  });

  for (const Export& entry : module.exports) {
    if (!entry.is_entry()) continue;
    const Function& function = module.functions[entry.function];
    for (const ValueId parameter : function.parameters())
      seen_by_host.push_back(sets.of(entry.function, parameter));
    for (std::size_t position = 0; position < function.results.size(); ++position)
      seen_by_host.push_back(sets.of_result(entry.function, position));
  }
  for (const std::uint32_t set : seen_by_host) written.erase(set);
  std::set<std::uint32_t> hidden{kCellClass};
  for (const auto& entry : written) hidden.insert(entry.second);
  module.hidden_classes.assign(hidden.begin(), hidden.end());
}

}  // namespace stagecraft::flow
