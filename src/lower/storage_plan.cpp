#include "lower/storage_plan.h"

#include <algorithm>

#include "core/analysis.h"
#include "core/type_shape.h"

namespace stagecraft::flow {
namespace {

/// What a call of a function may leave in the arena.
struct Leftovers {
  bool on_error = false;
  bool on_return = false;

  bool operator==(const Leftovers&) const = default;
};

/// Looks for a loop or a recursion whose trips each add to the arena. Blocks are numbered in
/// reverse postorder, and each point knows the last block that made an array not yet released.
class ArenaGrowth {
 public:
  ArenaGrowth(const Program& program, const std::vector<FunctionId>& reachable)
      : cycles_(strong_components(stagecraft::call_graph(program))),
        leftovers_(cycles_.is_cyclic.size()) {
    std::vector<std::vector<FunctionId>> members(leftovers_.size());
    for (const FunctionId id : reachable) members[cycles_.of_node[index_of(id)]].push_back(id);
    for (std::size_t cycle = 0; cycle < members.size(); ++cycle) {
      Leftovers before;
      do {
        before = leftovers_[cycle];
        for (const FunctionId id : members[cycle]) visit(program.functions[id], leftovers_[cycle]);
      } while (cycles_.is_cyclic[cycle] && leftovers_[cycle] != before);
      is_unbounded |= cycles_.is_cyclic[cycle] && leftovers_[cycle].on_return;
    }
  }

  bool is_unbounded = false;

 private:
  void visit(const stagecraft::Function& function, Leftovers& own) {
    IdVector<BlockId, std::uint32_t> numbers(function.blocks.size());
    IdVector<BlockId, std::uint32_t> on_entry(function.blocks.size());
    IdVector<LocalId, std::uint32_t> at_mark(function.locals.size());
    std::uint32_t number = 0;
    for (const BlockId id : blocks_in_order(function)) {
      const stagecraft::Block& block = function.blocks[id];
      numbers[id] = ++number;
      std::uint32_t last = on_entry[id];
      const auto add = [&](Leftovers left, bool is_protected) {
        own.on_error |= left.on_error;
        if (left.on_return || (is_protected && left.on_error)) last = number;
      };
      for (const stagecraft::Instruction& each : block.instructions) {
        if (each.op == Op::ArenaMark) at_mark[each.result] = last;
        if (each.op == Op::ArenaRelease && each.operands[0].is_local())
          last = std::min(last, at_mark[each.operands[0].local_id()]);
        if (has_trait(each.op, OpTrait::Allocates)) add({true, true}, false);
        if (each.op == Op::Call) add(leftovers_[cycles_.of_node[each.index]], block.protects(each));
      }
      const stagecraft::Terminator& exit = block.terminator;
      const bool is_tail_call = exit.kind == stagecraft::Exit::TailCall;
      if (is_tail_call) add(leftovers_[cycles_.of_node[exit.index]], false);
      own.on_return |= last != 0 && (is_tail_call || exit.kind == stagecraft::Exit::Return);
      for (const BlockId target : exit.targets) {
        is_unbounded |= numbers[target] != 0 && last >= numbers[target];
        on_entry[target] = std::max(on_entry[target], last);
      }
    }
  }

  Components cycles_;
  std::vector<Leftovers> leftovers_;  ///< By cycle of calls.
};

void add_container(const TypeTable& types, TypeId container, IdVector<TypeId, bool>& seen,
                   StoragePlan& plan) {
  plan.containers.insert(container);
  for_each_new_type(types, container, seen, [&](TypeId part) {
    if (types[part].kind == TypeKind::Array) plan.stored_elements.insert(types[part].element);
  });
}

/// What the host put there is no part of the heap, and it would not read back what replaces it.
void require_flat_inout(const Program& program, const StoragePlan& plan) {
  IdVector<TypeId, bool> seen(program.types.size(), false);
  for (const SlotParameter& parameter : slot_parameters(program)) {
    for_each_new_type(program.types, parameter.local.type, seen, [&](TypeId part) {
      if (!plan.containers.contains(part)) return;
      refuse("UnsupportedType", "a module cannot write to the host's array of arrays",
             place_in_function(program, parameter.function),
             "take it read-only, change a `copy(...)` of it, and return that");
    });
  }
}

}  // namespace

StoragePlan plan_storage(const Program& program, const std::vector<FunctionId>& reachable) {
  StoragePlan plan;
  IdVector<TypeId, bool> seen(program.types.size(), false);
  for (const StateVariable& variable : program.state) {
    const TypeId type = variable.initial.type();
    if (program.types.is_nested(type)) add_container(program.types, type, seen, plan);
  }
  bool allocates = false;
  for (const FunctionId id : reachable) {
    const stagecraft::Function& function = program.functions[id];
    for (const stagecraft::Block& block : function.blocks) {
      for (const stagecraft::Instruction& each : block.instructions) {
        allocates |= has_trait(each.op, OpTrait::Allocates);
        if (!stores_arrays(program, function, each)) continue;
        const Operand array =
            each.op == Op::ArrayNew ? Operand::local(each.result) : each.operands[0];
        add_container(program.types, type_of(program, function, array), seen, plan);
      }
    }
  }
  require_flat_inout(program, plan);
  plan.has_heap =
      !plan.containers.empty() || (allocates && ArenaGrowth(program, reachable).is_unbounded);
  return plan;
}

}  // namespace stagecraft::flow
