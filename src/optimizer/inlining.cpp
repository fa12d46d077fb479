// Copies a callee into its caller. Under a Try, the callee's errors become jumps to the handlers.
#include <algorithm>
#include <functional>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/passes.h"
#include "optimizer/regions.h"

namespace stagecraft::optimizer {
namespace {

bool makes_calls(const Function& function) {
  for (const BlockId block : flow::reachable_blocks(function)) {
    for (const ValueId value : function.blocks[block].instructions) {
      if (function.values[value].is_call()) return true;
    }
  }
  return false;
}

/// A function that calls itself at several places and is this small spends its time on the calls.
constexpr std::size_t kSmallRecursion = 64;
/// Whole levels of calls are replaced while the function stays within this size.
constexpr std::size_t kUnfoldedRecursion = 500;

class Inliner {
 public:
  /// Gives the body to put in place of a call, or null to keep the call.
  using Choose = std::function<const Function*(FunctionId callee, bool is_protected)>;

  Inliner(Module& module, FunctionId caller, Choose choose)
      : module_(module), caller_(module.functions[caller]), choose_(std::move(choose)) {}

  bool run() {
    if (!flow::may_call(caller_)) return false;
    bool changed = false;
    for (const BlockId block : flow::reachable_blocks(caller_)) {
      // From the end, so that each split moves only the instructions up to the next call.
      for (std::size_t i = caller_.blocks[block].instructions.size(); i-- > 0;) {
        const ValueId call = caller_.blocks[block].instructions[i];
        const Instruction& instruction = caller_.values[call];
        if (instruction.kind != Kind::Call) continue;
        const Function* body = choose_(id_at<FunctionId>(instruction.index), protects(block, call));
        if (body == nullptr) continue;
        inline_call(block, i, *body);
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
      if (!handlers_.empty()) catch_first_error(copy);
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

  /// Ends the block at its first Check that is caught, or its first call. The rest is a new block.
  void catch_first_error(BlockId block) {
    for (std::size_t i = 0; i < caller_.blocks[block].instructions.size(); ++i) {
      const Instruction first = caller_.values[caller_.blocks[block].instructions[i]];
      if (first.is_call()) return catch_from_call(block, i);
      if (first.kind != Kind::Check || handler_of(first.index) == kNoBlock) continue;
      const BlockId rest = split_block(caller_, block, i + 1);
      caller_.blocks[block].instructions.pop_back();
      caller_.blocks[block].terminator =
          branch_on(first.inputs[0], {rest}, {handler_of(first.index)});
    }
  }

  /// What the call's own Try does not catch goes to the handlers.
  void catch_from_call(BlockId block, std::size_t position) {
    const std::vector<ValueId>& instructions = caller_.blocks[block].instructions;
    const ValueId call = instructions[position];
    if (!protects(block, call)) {
      std::size_t end = position + 1;
      while (end < instructions.size() && caller_.values[instructions[end]].is_call_output()) ++end;
      split_block(caller_, block, end);
      caller_.blocks[block].terminator.kind = Exit::Try;
      caller_.blocks[block].terminator.operands = {call};
    }
    Terminator& end = caller_.blocks[block].terminator;
    for (const auto& [error, handler] : handlers_) {
      if (std::find(end.cases.begin(), end.cases.end(), error) != end.cases.end()) continue;
      Edge edge{handler};
      for (const TypeId type : module_.errors[error].payload) {
        const auto leaf = static_cast<std::uint32_t>(edge.arguments.size());
        const Instruction caught{Kind::Caught, Op::Use, 1, false, false, type, {call}, leaf, error};
        edge.arguments.push_back(append(caller_, block, caught));
      }
      end.cases.insert(end.cases.begin(), error);
      end.edges.insert(end.edges.begin(), std::move(edge));
    }
  }

  Module& module_;
  Function& caller_;
  Choose choose_;
  std::vector<std::pair<Bits, BlockId>> handlers_;
  Replacements replacements_;
};

}  // namespace

bool inline_calls(Module& module, FunctionId caller, const IdVector<FunctionId, bool>& is_wanted) {
  const auto choose = [&](FunctionId callee, bool is_protected) {
    const Function& body = module.functions[callee];
    return is_wanted[callee] && !(is_protected && makes_calls(body)) ? &body : nullptr;
  };
  return Inliner(module, caller, choose).run();
}

// Engines do this too, but only in modules where many functions are tiny.
bool inline_own_calls(Module& module, FunctionId function) {
  if (weight_of(module.functions[function]) > kSmallRecursion) return false;
  const Function body = module.functions[function];
  const Cfg cfg(body);
  std::size_t own_calls = 0;
  for (const BlockId block : cfg.order()) {
    // A compiler turns the last of two calls into a loop around the first.
    const std::size_t times = cfg.loop_of(block) == kNoLoop ? 1 : 2;
    for (const ValueId value : body.blocks[block].instructions) {
      const Instruction& call = body.values[value];
      if (call.kind == Kind::Call && call.index == index_of(function)) own_calls += times;
    }
  }
  if (own_calls < 2) return false;
  const auto choose = [&](FunctionId callee, bool) { return callee == function ? &body : nullptr; };
  const std::size_t weight = weight_of(body);
  for (std::size_t copies = own_calls, total = weight;
       (total += copies * weight) <= kUnfoldedRecursion; copies *= own_calls) {
    Inliner(module, function, choose).run();
  }
  return true;
}

}  // namespace stagecraft::optimizer
