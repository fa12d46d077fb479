#include "tasks/conduct.h"

#include <vector>

namespace stagecraft::tasks {

/// Settles each function once all of its callees are settled. Those left over reach a cycle.
IdVector<FunctionId, Conduct> find_conduct(const Program& program) {
  IdVector<FunctionId, Conduct> conduct(program.functions.size(), Conduct{.recurses = true});
  IdVector<FunctionId, std::vector<FunctionId>> callers(conduct.size());
  IdVector<FunctionId, std::uint32_t> unsettled_calls(conduct.size(), 0);
  std::vector<FunctionId> ready;
  for (const FunctionId id : program.functions.ids()) {
    const auto add_call = [&](std::uint32_t callee) {
      callers[id_at<FunctionId>(callee)].push_back(id);
      ++unsettled_calls[id];
    };
    for (const Block& block : program.functions[id].blocks) {
      for (const Instruction& instruction : block.instructions) {
        conduct[id].calls_host |= instruction.op == Op::HostCall;
        conduct[id].uses_transactions |= is_cell_op(instruction.op);
        if (instruction.op == Op::Call) add_call(instruction.index);
      }
      if (block.terminator.kind == Exit::TailCall) add_call(block.terminator.index);
    }
    if (unsettled_calls[id] == 0) ready.push_back(id);
  }
  while (!ready.empty()) {
    const FunctionId callee = ready.back();
    ready.pop_back();
    conduct[callee].recurses = false;
    for (const FunctionId caller : callers[callee]) {
      conduct[caller].calls_host |= conduct[callee].calls_host;
      conduct[caller].uses_transactions |= conduct[callee].uses_transactions;
      if (--unsettled_calls[caller] == 0) ready.push_back(caller);
    }
  }
  return conduct;
}

std::optional<Diagnostic> object_to(Conduct conduct) {
  if (conduct.calls_host || conduct.uses_transactions) {
    const std::string effect = conduct.calls_host ? "calls the host" : "uses a transaction";
    return Diagnostic{.code = "EffectInExpression",
                      .message = "this expression " + effect + ", which the inverse could not undo",
                      .remedy = "pass the result in as a parameter of the scope"};
  }
  if (!conduct.recurses) return std::nullopt;
  return Diagnostic{.code = "Recursion",
                    .message = "this expression calls a recursive function",
                    .remedy = "use a loop"};
}

}  // namespace stagecraft::tasks
