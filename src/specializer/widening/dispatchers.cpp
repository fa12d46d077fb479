#include "specializer/widening/dispatchers.h"

#include <algorithm>
#include <utility>

#include "core/analysis.h"
#include "core/effects.h"

namespace stagecraft::widening {
namespace {

IdVector<LocalId, std::uint32_t> count_uses(const Function& function) {
  IdVector<LocalId, std::uint32_t> uses(function.locals.size(), 0);
  const auto count = [&](const std::vector<Operand>& operands) {
    for (const Operand& operand : operands) {
      if (operand.is_local()) ++uses[operand.local_id()];
    }
  };
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) count(instruction.operands);
    count(block.terminator.operands);
  }
  return uses;
}

class Outliner {
 public:
  Outliner(Program& program, std::vector<Pin>& pins)
      : program_(program), pins_(pins), components_(strong_components(call_graph(program))) {}

  Dispatchers run() {
    for (const FunctionId id : program_.functions.ids()) {
      uses_ = count_uses(program_.functions[id]);
      for (Block& block : program_.functions[id].blocks) {
        for (std::size_t at = 0; at < block.instructions.size(); ++at) {
          if (block.instructions[at].op == Op::Split) outline(id, block, at);
        }
      }
    }
    for (Function& function : added_) program_.functions.add(std::move(function));
    return std::move(dispatchers_);
  }

 private:
  bool is_pinned(FunctionId function, std::size_t position) const {
    return std::ranges::binary_search(
        pins_, Pin{function, program_.functions[function].parameters()[position]});
  }

  void outline(FunctionId caller, Block& block, std::size_t at) {
    Instruction& split = block.instructions[at];
    Operand chosen = Operand::local(split.result);
    // The split's error moves to the call, so nothing between them may have an effect.
    for (Instruction& next : std::span(block.instructions).subspan(at + 1)) {
      if (uses_[chosen.local_id()] != 1) return;
      if (next.op == Op::Use && next.operands[0] == chosen) chosen = Operand::local(next.result);
      if (is_removable(program_, program_.functions[caller], next)) continue;
      const std::size_t position = std::ranges::find(next.operands, chosen) - next.operands.begin();
      if (next.op != Op::Call || position == next.operands.size() || block.protects(next) ||
          next.is_static ||
          components_.of_node[next.index] != components_.of_node[index_of(caller)] ||
          !is_pinned(id_at<FunctionId>(next.index), position)) {
        return;
      }
      next.index = index_of(add_dispatcher(split, next, position));
      next.is_kept = false;
      next.operands.insert(next.operands.end(), split.operands.begin() + 1, split.operands.end());
      split = {.result = split.result, .operands = {split.operands[0]}, .origin = split.origin};
      return;
    }
  }

  FunctionId add_dispatcher(Instruction split, Instruction call, std::size_t position) {
    const auto id = id_at<FunctionId>(program_.functions.size() + added_.size());
    const Function& callee = program_.functions[id_at<FunctionId>(call.index)];
    Function function{.result = callee.result, .origin = call.origin};
    function.name = program_.debug.names.add(program_.debug.names[callee.name] + ".dispatch");
    Block body;
    const auto add_parameter = [&](const Local& like, bool pins) {
      body.parameters.push_back(function.add_local(like.type, like.name, like.origin));
      if (pins) pins_.push_back({id, body.parameters.back()});
      return Operand::local(body.parameters.back());
    };
    for (std::size_t at = 0; at < call.operands.size(); ++at) {
      call.operands[at] =
          add_parameter(callee.locals[callee.parameters()[at]],
                        at != position && is_pinned(id_at<FunctionId>(call.index), at));
    }
    const Local bound{.type = callee.locals[callee.parameters()[position]].type,
                      .origin = split.origin};
    split.operands = {call.operands[position], add_parameter(bound, true),
                      add_parameter(bound, true)};
    split.result = function.add_local(bound.type);
    call.operands[position] = Operand::local(split.result);
    call.result = function.add_local(function.result);
    body.terminator = {.kind = Exit::Return, .operands = {Operand::local(call.result)}};
    body.instructions = {std::move(split), std::move(call)};
    function.blocks.add(std::move(body));
    added_.push_back(std::move(function));
    dispatchers_.emplace(id, position);
    return id;
  }

  Program& program_;
  std::vector<Pin>& pins_;
  Components components_;
  IdVector<LocalId, std::uint32_t> uses_;
  std::vector<Function> added_;
  Dispatchers dispatchers_;
};

}  // namespace

Dispatchers outline_dispatchers(Program& program, std::vector<Pin>& pins) {
  Dispatchers dispatchers = Outliner(program, pins).run();
  if (!dispatchers.empty()) infer_effects(program);
  return dispatchers;
}

}  // namespace stagecraft::widening
