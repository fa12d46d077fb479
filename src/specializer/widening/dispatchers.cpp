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
      Function& function = program_.functions[id];
      uses_ = count_uses(function);
      definitions_.assign(function.locals.size(), nullptr);
      for (Block& block : function.blocks) {
        for (Instruction& each : block.instructions) definitions_[each.result] = &each;
      }
      for (Instruction* call : definitions_) {
        if (call != nullptr && call->op == Op::Call && !call->is_static &&
            components_.of_node[call->index] == components_.of_node[index_of(id)]) {
          outline(*call);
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

  /// The split that gives the operand and nothing else, if there is one.
  Instruction* split_for(Operand operand) const {
    while (operand.is_local() && uses_[operand.local_id()] == 1) {
      Instruction* definition = definitions_[operand.local_id()];
      if (definition == nullptr || definition->op == Op::Split) return definition;
      if (definition->op != Op::Use) break;
      operand = definition->operands[0];
    }
    return nullptr;
  }

  void outline(Instruction& call) {
    for (std::size_t at = 0; at < call.operands.size(); ++at) {
      Instruction* split = split_for(call.operands[at]);
      if (split == nullptr || !is_pinned(id_at<FunctionId>(call.index), at)) continue;
      call.index = index_of(add_dispatcher(*split, call, at));
      call.is_kept = false;
      call.operands.insert(call.operands.end(), split->operands.begin() + 1, split->operands.end());
      // It still checks the range, so that its error comes at the same place.
      split->is_kept = true;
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
  IdVector<LocalId, Instruction*> definitions_;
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
