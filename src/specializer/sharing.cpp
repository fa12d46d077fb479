#include "specializer/sharing.h"

#include <algorithm>

#include "core/analysis.h"

namespace stagecraft {
namespace {

/// Each costs a whole specialization.
constexpr std::size_t kMostSharingTrials = 4;
/// In nodes. A smaller saving is not worth a call.
constexpr std::uint64_t kLeastSaving = 200;
constexpr std::uint32_t kSeveralExports = kNoNode - 1;

/// For each function the one export that reaches it, or kSeveralExports, or kNoNode.
std::vector<std::uint32_t> find_owners(const Program& program, const Digraph& calls) {
  std::vector<std::uint32_t> owners(calls.size(), kNoNode);
  std::vector<Digraph::Edge> pending;
  for (const Export& entry : program.exports)
    pending.emplace_back(index_of(entry.function), index_of(entry.function));
  while (!pending.empty()) {
    const auto [function, owner] = pending.back();
    pending.pop_back();
    std::uint32_t& known = owners[function];
    if (known == owner || known == kSeveralExports) continue;
    known = known == kNoNode ? owner : kSeveralExports;
    for (const std::uint32_t callee : calls.successors(function))
      pending.emplace_back(callee, known);
  }
  return owners;
}

/// The shared functions that some export's own code calls, those with the largest callees first.
std::vector<std::uint32_t> find_meeting_points(const Program& program, const Digraph& calls,
                                               const std::vector<std::uint32_t>& owners) {
  const Components components = strong_components(calls);
  std::vector<std::uint32_t> order;
  for (std::uint32_t id = 0; id < calls.size(); ++id) order.push_back(id);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t id) { return components.of_node[id]; });
  std::vector<std::uint64_t> weights(calls.size());
  std::vector<bool> is_met(calls.size());
  for (const std::uint32_t id : order) {
    const Function& function = program.functions[FunctionId{id}];
    for (const std::uint32_t callee : calls.successors(id))
      weights[id] = std::max(weights[id], weights[callee]);
    weights[id] += count_nodes(function);
    if (owners[id] >= kSeveralExports) continue;
    for (const Block& block : function.blocks) {
      for (const Instruction& each : block.instructions) {
        if (each.op == Op::Call && !each.is_static && !each.is_kept) is_met[each.index] = true;
      }
      if (block.terminator.kind == Exit::TailCall) is_met[block.terminator.index] = true;
    }
  }
  std::erase_if(order,
                [&](std::uint32_t id) { return !is_met[id] || owners[id] != kSeveralExports; });
  std::ranges::stable_sort(order, std::greater(), [&](std::uint32_t id) { return weights[id]; });
  order.resize(std::min(order.size(), kMostSharingTrials));
  return order;
}

/// The callee cannot lead back here, so a tail call that becomes a call adds one frame at most.
void keep_calls_of(std::uint32_t callee, Function& caller) {
  for (Block& block : caller.blocks) {
    if (Terminator& exit = block.terminator; exit.kind == Exit::TailCall && exit.index == callee) {
      const LocalId result = caller.add_local(caller.result, {}, exit.origin);
      block.instructions.push_back({.op = Op::Call,
                                    .result = result,
                                    .index = callee,
                                    .operands = std::move(exit.operands),
                                    .origin = exit.origin});
      exit = {.kind = Exit::Return, .operands = {Operand::local(result)}, .origin = exit.origin};
    }
    for (Instruction& each : block.instructions) {
      if (each.op == Op::Call && each.index == callee && !each.is_static) each.is_kept = true;
    }
  }
}

/// Grows when static data or an array of variables has to exist at run time.
std::size_t count_stored(const Program& residual) {
  std::size_t count = residual.constants.size();
  for (const Function& function : residual.functions) {
    for (const Block& block : function.blocks) {
      count += std::ranges::count_if(block.instructions, [](const Instruction& each) {
        return has_trait(each.op, OpTrait::Allocates);
      });
    }
  }
  return count;
}

/// Only a protected call makes a module need exceptions.
bool protects_a_call(const Program& residual) {
  return std::ranges::any_of(residual.functions, [](const Function& function) {
    return std::ranges::any_of(function.blocks, [](const Block& block) {
      return block.terminator.kind == Exit::Try &&
             has_trait(block.instructions.back().op, OpTrait::Calls | OpTrait::Host);
    });
  });
}

bool is_better(const Program& shared, const Program& apart) {
  return count_nodes(shared) + kLeastSaving <= count_nodes(apart) &&
         count_stored(shared) <= count_stored(apart) &&
         (!protects_a_call(shared) || protects_a_call(apart));
}

}  // namespace

Specialization specialize_sharing(const Program& source,
                                  const std::function<Specialization(const Program&)>& specialize) {
  Specialization best = specialize(source);
  // A lifted program says for itself which calls stay.
  if (source.exports.size() < 2 || source.linkage) return best;
  const Digraph calls = call_graph(source);
  const std::vector<std::uint32_t> owners = find_owners(source, calls);
  Program chosen = source;
  for (const std::uint32_t callee : find_meeting_points(source, calls, owners)) {
    if (count_nodes(best.residual) < 2 * kLeastSaving) break;
    Program trial = chosen;
    for (const FunctionId id : trial.functions.ids()) {
      if (owners[index_of(id)] < kSeveralExports) keep_calls_of(callee, trial.functions[id]);
    }
    try {
      Specialization result = specialize(trial);
      if (!is_better(result.residual, best.residual)) continue;
      best = std::move(result);
      chosen = std::move(trial);
    } catch (const Refusal&) {
      continue;  // Something that the call gave had to stay known.
    }
  }
  return best;
}

}  // namespace stagecraft
