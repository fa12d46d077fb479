// Dead code across calls: a parameter or result goes unless an effect, a branch or the host depends
// on it. So does one that only circulates in a recursion.
#include <algorithm>

#include "optimizer/editing.h"
#include "optimizer/module_values.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

template <class Item, class Keep>
void keep_positions(std::vector<Item>& items, Keep keep) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (keep(i)) items[kept++] = items[i];
  }
  items.resize(kept);
}

class SignatureTrimmer {
 public:
  explicit SignatureTrimmer(Module& module)
      : module_(module), numbers_(module), is_live_(numbers_.size() + 1) {}

  bool run() {
    const std::vector<FunctionId> functions = flow::reachable_functions(module_);
    for (const flow::Export& exported : module_.exports) list_interface(exported.function);
    for (const FunctionId id : functions) {
      for (const BlockId block : flow::reachable_blocks(module_.functions[id])) list(id, block);
    }
    for (const std::uint32_t number : reverse_postorder({is_live_.size(), needs_}, root())) {
      is_live_[number] = true;
    }

    bool changed = false;
    new_positions_.resize(module_.functions.size());
    for (const FunctionId id : functions) {
      std::uint32_t kept = 0;
      for (std::size_t i = 0; i < module_.functions[id].results.size(); ++i) {
        new_positions_[id].push_back(is_result_live(id, i) ? kept++ : kNoNode);
      }
      changed |= kept != new_positions_[id].size();
      for (const ValueId value : module_.functions[id].parameters()) changed |= !is_live(id, value);
    }
    if (!changed) return false;
    for (const FunctionId id : functions) trim_body(id);
    for (const FunctionId id : functions) {
      Function& function = module_.functions[id];
      keep_positions(function.results, [&](std::size_t i) { return is_result_live(id, i); });
      std::erase_if(function.blocks[kEntry].parameters,
                    [&](ValueId value) { return !is_live(id, value); });
    }
    return true;
  }

 private:
  /// Needs all that must stay.
  std::uint32_t root() const { return numbers_.size(); }
  bool is_live(FunctionId id, ValueId value) const { return is_live_[numbers_.of(id, value)]; }
  bool is_result_live(FunctionId id, std::size_t position) const {
    return is_live_[numbers_.of_result(id, position)];
  }

  void list_interface(FunctionId id) {
    const Function& function = module_.functions[id];
    for (const ValueId value : function.parameters()) {
      needs_.emplace_back(root(), numbers_.of(id, value));
    }
    for (std::size_t i = 0; i < function.results.size(); ++i) {
      needs_.emplace_back(root(), numbers_.of_result(id, i));
    }
  }

  void list(FunctionId id, BlockId block) {
    const Function& function = module_.functions[id];
    const auto need = [&](std::uint32_t user, ValueId value) {
      needs_.emplace_back(user, numbers_.of(id, value));
    };
    const auto pass = [&](std::span<const ValueId> arguments, FunctionId to, BlockId target) {
      const std::vector<ValueId>& parameters = module_.functions[to].blocks[target].parameters;
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        need(numbers_.of(to, parameters[i]), arguments[i]);
      }
    };
    for (const ValueId value : function.blocks[block].instructions) {
      const Instruction& instruction = function.values[value];
      if (!effects_of(function, instruction).is_removable()) need(root(), value);
      if (instruction.kind == Kind::Call) {
        pass(function.operands(value), callee_of(instruction), kEntry);
      } else if (const FunctionId giver = giver_of(function, instruction);
                 giver != kNo<FunctionId>) {
        needs_.emplace_back(numbers_.of(id, value), numbers_.of_result(giver, instruction.index));
      } else {
        for (const ValueId operand : function.operands(value))
          need(numbers_.of(id, value), operand);
      }
    }
    const Terminator& exit = function.blocks[block].terminator;
    for (std::size_t i = 0; i < exit.operands.size(); ++i) {
      need(exit.kind == Exit::Return ? numbers_.of_result(id, i) : root(), exit.operands[i]);
    }
    for (const Edge& edge : exit.edges) pass(edge.arguments, id, edge.target);
  }

  void trim_body(FunctionId id) {
    Function& function = module_.functions[id];
    const std::vector<BlockId> blocks = flow::reachable_blocks(function);
    const auto is_dead = [&](ValueId value) { return !is_live(id, value); };
    for (const BlockId block : blocks) {
      std::erase_if(function.blocks[block].instructions, is_dead);
      for (const ValueId value : function.blocks[block].instructions) {
        Instruction& instruction = function.values[value];
        if (instruction.kind == Kind::Call) {
          const FunctionId callee = callee_of(instruction);
          keep_positions(function.argument_lists[instruction.bits], [&](std::size_t i) {
            return is_live(callee, module_.functions[callee].parameters()[i]);
          });
        } else if (const FunctionId giver = giver_of(function, instruction);
                   giver != kNo<FunctionId>) {
          instruction.index = new_positions_[giver][instruction.index];
        }
      }
      Terminator& exit = function.blocks[block].terminator;
      if (exit.kind != Exit::Return) continue;
      keep_positions(exit.operands, [&](std::size_t i) { return is_result_live(id, i); });
    }
    drop_parameters(function, blocks, is_dead);
  }

  Module& module_;
  ModuleValues numbers_;
  std::vector<Digraph::Edge> needs_;
  std::vector<bool> is_live_;
  IdVector<FunctionId, std::vector<std::uint32_t>> new_positions_;  ///< Of each result.
};

}  // namespace

bool trim_signatures(Module& module) { return SignatureTrimmer(module).run(); }

}  // namespace stagecraft::optimizer
