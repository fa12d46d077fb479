#include "lower/tail_groups.h"

#include <algorithm>
#include <map>

#include "core/analysis.h"

namespace stagecraft::flow {
namespace {

constexpr std::size_t kMaxCycleCopies = 4;

}  // namespace

TailGroups::TailGroups(const Program& program)
    : is_head_(program.functions.size()), places_(program.functions.size()) {
  for (const std::uint32_t node : reverse_postorder(call_graph(program), index_of(program.entry))) {
    reachable_.push_back(id_at<FunctionId>(node));
  }
  std::ranges::sort(reachable_);
  find_heads(program);
  form_groups(program.entry);
}

bool TailGroups::is_jump(FunctionId caller, FunctionId tail_callee) const {
  return !is_head_[tail_callee] || cycle_of_[index_of(caller)] == cycle_of_[index_of(tail_callee)];
}

// In the graph of tail calls, with a root that leads to all that is called, a head is a function
// that only the root dominates.
void TailGroups::find_heads(const Program& program) {
  const auto root = static_cast<std::uint32_t>(program.functions.size());
  const std::uint32_t entry = index_of(program.entry);
  std::vector<Digraph::Edge> edges;
  for (const FunctionId id : reachable_) {
    for (const stagecraft::Block& block : program.functions[id].blocks) {
      for (const stagecraft::Instruction& instruction : block.instructions) {
        if (instruction.op == Op::Call) edges.emplace_back(root, instruction.index);
      }
      if (block.terminator.kind == stagecraft::Exit::TailCall) {
        edges.emplace_back(index_of(id), block.terminator.index);
      }
    }
  }
  edges.emplace_back(root, entry);
  const Digraph graph(root + 1, edges);
  edges.pop_back();
  cycle_of_ = strong_components(graph).of_node;
  entry_runs_once_ = std::ranges::none_of(edges, [&](const Digraph::Edge& edge) {
    return edge.second == entry && cycle_of_[edge.first] != cycle_of_[entry];
  });
  const DominatorTree dominators(graph, root);
  for (const FunctionId id : reachable_) is_head_[id] = dominators.parent(index_of(id)) == root;
}

void TailGroups::form_groups(FunctionId entry) {
  std::map<std::uint32_t, std::vector<FunctionId>> by_cycle;
  for (const FunctionId id : reachable_) {
    if (is_head_[id]) by_cycle[cycle_of_[index_of(id)]].push_back(id);
  }
  if (by_cycle[cycle_of_[index_of(entry)]].size() > kMaxCycleCopies) entry_runs_once_ = false;
  if (entry_runs_once_) heads_.push_back({entry});
  for (const FunctionId id : reachable_) {
    if (!is_head_[id] || (id == entry && entry_runs_once_)) continue;
    const std::vector<FunctionId>& cycle = by_cycle[cycle_of_[index_of(id)]];
    if (cycle.size() <= kMaxCycleCopies) {
      heads_.push_back({id});
    } else if (id == cycle.front()) {
      heads_.push_back(cycle);
    }
  }
  for (std::uint32_t group = 0; group < heads_.size(); ++group) {
    for (std::uint32_t position = 0; position < heads_[group].size(); ++position) {
      places_[heads_[group][position]] = {group, position};
    }
  }
}

}  // namespace stagecraft::flow
