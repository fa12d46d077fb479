#include "specializer/widening/dispatchers.h"

#include <algorithm>
#include <utility>

#include "core/analysis.h"
#include "core/effects.h"
#include "specializer/widening/deep_stack.h"
#include "specializer/widening/plan.h"

namespace stagecraft::widening {
namespace {

/// An instruction on the way from a split to a call, and its operand that comes that way.
struct Link {
  Instruction* instruction = nullptr;
  std::size_t position = 0;
};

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
        for (Instruction& each : block.instructions) {
          definitions_[each.result] = &each;
          // A comparison needs no known value.
          for (const Operand& operand : each.operands) {
            if (is_comparison(each.op) && operand.is_local()) --uses_[operand.local_id()];
          }
        }
      }
      for (Instruction* call : definitions_) {
        if (call != nullptr && call->op == Op::Call && !call->is_static &&
            components_.of_node[call->index] == components_.of_node[index_of(id)]) {
          outline(function, *call);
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

  /// The instructions from a split to the operand, if they compute nothing else.
  std::vector<Link> links_to(const Operand& operand) const {
    if (!operand.is_local() || uses_[operand.local_id()] != 1) return {};
    Instruction* definition = definitions_[operand.local_id()];
    if (definition == nullptr) return {};
    const Op op = definition->op;
    if (is_split(op)) return {{definition, 0}};
    if (op != Op::Use && op != Op::ArrayGet && op != Op::Project && !is_scalar_op(op)) return {};
    check_stack();
    for (std::size_t at = 0; at < definition->operands.size(); ++at) {
      std::vector<Link> links = links_to(definition->operands[at]);
      if (links.empty()) continue;
      links.push_back({definition, at});
      return links;
    }
    return {};
  }

  void outline(const Function& caller, Instruction& call) {
    for (std::size_t at = 0; at < call.operands.size(); ++at) {
      if (!is_pinned(id_at<FunctionId>(call.index), at)) continue;
      std::vector<Link> links = links_to(call.operands[at]);
      if (links.empty()) continue;
      links.push_back({&call, at});
      call = add_dispatcher(caller, links);
      // The links stay where they are too, so that their errors come at the same place.
      links.front().instruction->is_kept = true;
      return;
    }
  }

  /// Makes a function of the links, and gives the call of it.
  Instruction add_dispatcher(const Function& caller, const std::vector<Link>& links) {
    const auto id = id_at<FunctionId>(program_.functions.size() + added_.size());
    const Instruction& call = *links.back().instruction;
    const Function& callee = program_.functions[id_at<FunctionId>(call.index)];
    Instruction shared{
        .op = Op::Call, .result = call.result, .index = index_of(id), .origin = call.origin};
    Function function{.result = callee.result, .origin = call.origin};
    function.name = program_.debug.names.add(program_.debug.names[callee.name] + ".dispatch");
    Block body;
    Operand last;
    for (const auto& [original, position] : links) {
      Instruction copy = *original;
      for (std::size_t at = 0; at < copy.operands.size(); ++at) {
        Operand& operand = copy.operands[at];
        if (at == position && !body.instructions.empty()) {
          operand = last;
          continue;
        }
        const bool is_argument = original == &call;
        const Local like =
            is_argument ? callee.locals[callee.parameters()[at]]
                        : Local{.type = type_of(program_, caller, operand), .origin = copy.origin};
        body.parameters.push_back(function.add_local(like.type, like.name, like.origin));
        if (is_argument ? is_pinned(id_at<FunctionId>(call.index), at) : at != position) {
          pins_.push_back({id, body.parameters.back()});
        }
        shared.operands.push_back(std::exchange(operand, Operand::local(body.parameters.back())));
      }
      copy.result = function.add_local(caller.locals[copy.result].type, {}, copy.origin);
      last = Operand::local(copy.result);
      body.instructions.push_back(std::move(copy));
    }
    body.terminator = {.kind = Exit::Return, .operands = {last}};
    function.blocks.add(std::move(body));
    added_.push_back(std::move(function));
    dispatchers_.emplace(id, links.front().instruction->op);
    return shared;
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
