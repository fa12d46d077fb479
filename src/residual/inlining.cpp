// Copies a callee into its caller. Under a Try, the callee's errors become jumps to the handlers.
#include <algorithm>
#include <utility>

#include "residual/editing.h"
#include "residual/passes.h"
#include "residual/regions.h"

namespace stagecraft::residual {
namespace {

bool makes_calls(const Function& function) {
  for (const BlockId block : flow::reachable_blocks(function)) {
    for (const ValueId value : function.blocks[block].instructions) {
      if (function.values[value].is_call()) return true;
    }
  }
  return false;
}

class Inliner {
 public:
  Inliner(Module& module, FunctionId caller, const IdVector<FunctionId, bool>& is_wanted)
      : module_(module), caller_(module.functions[caller]), is_wanted_(is_wanted) {}

  bool run() {
    bool changed = false;
    for (const BlockId block : flow::reachable_blocks(caller_)) {
      // From the end, so that each split moves only the instructions up to the next call.
      for (std::size_t i = caller_.blocks[block].instructions.size(); i-- > 0;) {
        const ValueId call = caller_.blocks[block].instructions[i];
        const Instruction& instruction = caller_.values[call];
        if (instruction.kind != Kind::Call) continue;
        const auto callee = id_at<FunctionId>(instruction.index);
        if (!is_wanted_[callee]) continue;
        if (protects(block, call) && makes_calls(module_.functions[callee])) continue;
        inline_call(block, i, module_.functions[callee]);
        changed = true;
      }
    }
    replacements_.apply(caller_);
    return changed;
  }

 private:
  bool protects(BlockId block, ValueId call) const {
    const Terminator& terminator = caller_.blocks[block].terminator;
    return terminator.kind == Exit::Try && terminator.operands[0] == call;
  }

  void inline_call(BlockId block, std::size_t position, const Function& callee) {
    const ValueId call = caller_.blocks[block].instructions[position];
    const BlockId rest = split_block(caller_, block, position + 1);
    caller_.blocks[block].instructions.pop_back();
    for (const TypeId type : callee.results) add_parameter(caller_, rest, type);
    handlers_.clear();
    if (protects(rest, call)) open_handlers(rest);
    take_outputs(rest, call);

    const std::size_t first_copy = caller_.blocks.size();
    const BlockId entry = Copier(callee, caller_).copy(flow::reachable_blocks(callee));
    edge_at(caller_, {block, 0}) = {entry, caller_.argument_lists[caller_.values[call].bits]};
    for (std::size_t i = first_copy; i < caller_.blocks.size(); ++i) {
      const auto copy = id_at<BlockId>(i);
      if (!handlers_.empty()) catch_first_check(copy);
      Terminator& end = caller_.blocks[copy].terminator;
      if (end.kind == Exit::Return) end = jump_along({rest, end.operands});
      if (end.kind == Exit::Raise && handler_of(index_of(end.error)) != kNoBlock) {
        end = jump_along({handler_of(index_of(end.error)), end.operands});
      }
    }
  }

  /// Gives each caught error a block that takes its payload, and leaves a jump for success.
  void open_handlers(BlockId rest) {
    const Terminator caught = caller_.blocks[rest].terminator;
    take_edge(caller_.blocks[rest], caught.cases.size());
    for (std::size_t i = 0; i < caught.cases.size(); ++i) {
      const BlockId handler = caller_.blocks.add({.terminator = jump_along(caught.edges[i])});
      for (const TypeId type : module_.errors[caught.cases[i]].payload) {
        add_parameter(caller_, handler, type);
      }
      handlers_.emplace_back(caught.cases[i], handler);
    }
  }

  BlockId handler_of(Bits error) const {
    const auto found = std::find_if(handlers_.begin(), handlers_.end(),
                                    [&](const auto& handler) { return handler.first == error; });
    return found == handlers_.end() ? kNoBlock : found->second;
  }

  void take_outputs(BlockId rest, ValueId call) {
    std::erase_if(caller_.blocks[rest].instructions, [&](ValueId value) {
      const Instruction& output = caller_.values[value];
      if (!output.is_call_output() || output.inputs[0] != call) return false;
      const BlockId receiver = output.kind == Kind::Result ? rest : handler_of(output.bits);
      replacements_.set(value, caller_.blocks[receiver].parameters[output.index]);
      return true;
    });
  }

  /// Ends the block with a branch at its first Check that is caught. The rest is a new block.
  void catch_first_check(BlockId block) {
    for (std::size_t i = 0; i < caller_.blocks[block].instructions.size(); ++i) {
      const Instruction check = caller_.values[caller_.blocks[block].instructions[i]];
      if (check.kind != Kind::Check || handler_of(check.index) == kNoBlock) continue;
      const BlockId rest = split_block(caller_, block, i + 1);
      caller_.blocks[block].instructions.pop_back();
      caller_.blocks[block].terminator =
          branch_on(check.inputs[0], {rest}, {handler_of(check.index)});
    }
  }

  Module& module_;
  Function& caller_;
  const IdVector<FunctionId, bool>& is_wanted_;
  std::vector<std::pair<Bits, BlockId>> handlers_;
  Replacements replacements_;
};

}  // namespace

bool inline_calls(Module& module, FunctionId caller, const IdVector<FunctionId, bool>& is_wanted) {
  return Inliner(module, caller, is_wanted).run();
}

}  // namespace stagecraft::residual
