#include "tasks/state_graph.h"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <map>
#include <utility>

namespace stagecraft::tasks {
namespace {

using Count = boost::multiprecision::cpp_int;
using StateKind = StateGraph::Kind;

std::vector<std::uint32_t> in_topological_order(const StateGraph& graph) {
  std::vector<std::uint32_t> waiting(graph.kinds.size(), 0);
  for (const StateGraph::Edge& edge : graph.edges) ++waiting[edge.target];
  std::vector<std::uint32_t> order{0};
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const StateGraph::Edge& edge : graph.edges_from(order[next])) {
      if (--waiting[edge.target] == 0) order.push_back(edge.target);
    }
  }
  return order;
}

bool ends_a_schedule(StateKind kind) { return kind != StateKind::Inner && kind != StateKind::Cut; }

/// For two events that are enabled in one state.
bool commute(const StateGraph& graph, const StateGraph::Edge& left, const StateGraph::Edge& right) {
  const bool conflict = left.atomic == right.atomic && (left.writes || right.writes);
  return !conflict && graph.kinds[left.target] != StateKind::Faulted &&
         graph.kinds[right.target] != StateKind::Faulted;
}

/// Counts only the schedules in normal form, by Godefroid's sleep sets: a task that was passed over
/// for a later one sleeps until an event that it depends on.
Count count_normal_forms(const StateGraph& graph, const std::vector<std::uint32_t>& order) {
  std::vector<std::map<std::uint64_t, Count>> by_sleepers(graph.kinds.size());
  by_sleepers[0][0] = 1;
  Count total = 0;
  for (const std::uint32_t state : order) {
    const auto edges = graph.edges_from(state);
    for (const auto& [asleep, count] : std::exchange(by_sleepers[state], {})) {
      if (ends_a_schedule(graph.kinds[state])) total += count;
      for (const StateGraph::Edge& taken : edges) {
        if ((asleep >> taken.task & 1) != 0) continue;
        std::uint64_t still_asleep = 0;
        for (const StateGraph::Edge& other : edges) {
          const bool passed_over = other.task < taken.task || (asleep >> other.task & 1) != 0;
          if (passed_over && commute(graph, taken, other)) {
            still_asleep |= std::uint64_t{1} << other.task;
          }
        }
        by_sleepers[taken.target][still_asleep] += count;
      }
    }
  }
  return total;
}

}  // namespace

void count_schedules(const StateGraph& graph, bool count_classes, Exploration& result) {
  const std::vector<std::uint32_t> order = in_topological_order(graph);
  std::vector<Count> paths(graph.kinds.size());
  std::vector<std::uint32_t> longest(graph.kinds.size(), 0);
  std::map<StateKind, Count> ending;
  paths[0] = 1;
  for (const std::uint32_t state : order) {
    const Count count = std::move(paths[state]);
    if (ends_a_schedule(graph.kinds[state])) ending[graph.kinds[state]] += count;
    for (const StateGraph::Edge& edge : graph.edges_from(state)) {
      paths[edge.target] += count;
      longest[edge.target] = std::max(longest[edge.target], longest[state] + 1);
    }
  }
  Count all = 0;
  for (const auto& [kind, count] : ending) all += count;
  result.longest = std::ranges::max(longest);
  result.schedules = all.str();
  result.faulting = ending[StateKind::Faulted].str();
  result.deadlocking = ending[StateKind::Deadlocked].str();
  if (count_classes) result.classes = count_normal_forms(graph, order).str();
}

}  // namespace stagecraft::tasks
