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
  std::vector<std::uint32_t> entries;
  for (const stagecraft::Export& entry : entries_of(program))
    entries.push_back(index_of(entry.function));
  for (const std::uint32_t node : reverse_postorder(call_graph(program), entries)) {
    reachable_.push_back(id_at<FunctionId>(node));
  }
  std::ranges::sort(reachable_);
  form_groups(entries, find_heads(program, entries));
}

bool TailGroups::is_jump(FunctionId caller, FunctionId tail_callee) const {
  return !is_head_[tail_callee] || cycle_of_[index_of(caller)] == cycle_of_[index_of(tail_callee)];
}

// In the graph of tail calls, with a root that leads to all that is called, a head is a function
// that only the root dominates. Gives the functions that the program calls from outside their
// cycle.
std::vector<bool> TailGroups::find_heads(const Program& program,
                                         const std::vector<std::uint32_t>& entries) {
  const auto root = static_cast<std::uint32_t>(program.functions.size());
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
  for (const std::uint32_t entry : entries) edges.emplace_back(root, entry);
  const Digraph graph(root + 1, edges);
  edges.resize(edges.size() - entries.size());
  cycle_of_ = strong_components(graph).of_node;
  std::vector<bool> is_called(root);
  for (const auto& [caller, callee] : edges) {
    if (cycle_of_[caller] != cycle_of_[callee]) is_called[callee] = true;
  }
  const DominatorTree dominators(graph, root);
  for (const FunctionId id : reachable_) is_head_[id] = dominators.parent(index_of(id)) == root;
  return is_called;
}

void TailGroups::form_groups(const std::vector<std::uint32_t>& entries,
                             const std::vector<bool>& is_called) {
  std::map<std::uint32_t, std::vector<FunctionId>> by_cycle;
  for (const FunctionId id : reachable_) {
    if (is_head_[id]) by_cycle[cycle_of_[index_of(id)]].push_back(id);
  }
  IdVector<FunctionId, bool> runs_once(is_head_.size());
  for (const std::uint32_t entry : entries) {
    if (is_called[entry] || by_cycle[cycle_of_[entry]].size() > kMaxCycleCopies) continue;
    runs_once[FunctionId{entry}] = true;
    heads_.push_back({FunctionId{entry}});
    ++entry_groups_;
  }
  for (const FunctionId id : reachable_) {
    if (!is_head_[id] || runs_once[id]) continue;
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
