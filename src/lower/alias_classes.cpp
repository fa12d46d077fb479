// Steensgaard's points-to analysis, which is simple here: an array whose address the program
// stores in memory has the class of its element type already. Other addresses that meet share one.

#include <map>
#include <set>

#include "flow/disjoint_sets.h"
#include "lower/address_flow.h"
#include "lower/runtime.h"

namespace stagecraft::flow {
namespace {

class AddressSets {
 public:
  AddressSets(const Module& module, FunctionId first_runtime)
      : flow_(module, first_runtime), sets_(flow_.size()) {
    for (const auto& [from, to] : flow_.within_functions) sets_.merge_into(from, to);
    for (const auto& [from, to] : flow_.between_functions) sets_.merge_into(from, to);
    for (std::uint32_t id = 0; id < index_of(first_runtime); ++id)
      link_state(module, id_at<FunctionId>(id));
  }

  std::uint32_t of(FunctionId id, ValueId value) { return sets_.find(flow_.node(id, value)); }
  std::uint32_t of_result(FunctionId id, std::size_t position) {
    return sets_.find(flow_.result(id, position));
  }
  std::vector<std::uint32_t> of_state() {
    std::vector<std::uint32_t> sets;
    for (const auto& [address, first] : state_) sets.push_back(sets_.find(first));
    return sets;
  }

 private:
  /// Every function has its own constant for the address of a variable.
  void link_state(const Module& module, FunctionId function) {
    for (const ValueId id : module.functions[function].values.ids()) {
      const Instruction& value = module.functions[function].values[id];
      if (value.kind != Kind::Constant || value.type != kU32 ||
          value.bits - module.state_address >= module.state_bytes) {
        continue;
      }
      const std::uint32_t node = flow_.node(function, id);
      sets_.merge_into(node, state_.try_emplace(value.bits, node).first->second);
    }
  }

  AddressFlow flow_;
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
  for (Function& function : module.functions) {
    for (Instruction& each : function.values) {
      if (each.is_scalar(kWithin)) each.op = Op::Add;
    }
  }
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
