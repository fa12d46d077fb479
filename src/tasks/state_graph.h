#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tasks/explorer.h"

namespace stagecraft::tasks {

/// The states that a search reached, from state 0, and the events between them. It has no cycle,
/// since an event moves its task on or raises a loop's counter.
struct StateGraph {
  enum class Kind : std::uint8_t { Inner, Finished, Faulted, Deadlocked, Cut };

  struct Edge {
    static constexpr std::uint16_t kNoAtomic = UINT16_MAX;

    std::uint32_t target = 0;
    std::uint16_t atomic = kNoAtomic;
    std::uint8_t task = 0;
    bool writes = false;
  };

  std::vector<Kind> kinds{};
  std::vector<std::size_t> first_edge{0};  ///< One longer than `kinds`.
  std::vector<Edge> edges{};               ///< Those of one state are in the order of their tasks.

  std::span<const Edge> edges_from(std::uint32_t state) const {
    return std::span(edges).subspan(first_edge[state], first_edge[state + 1] - first_edge[state]);
  }
};

/// Fills in the counts of schedules and the length of the longest.
void count_schedules(const StateGraph& graph, bool count_classes, Exploration& result);

}  // namespace stagecraft::tasks
