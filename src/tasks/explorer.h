// Tries every schedule of a scope on one input.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "tasks/run.h"

namespace stagecraft::tasks {

enum class Verdict : std::uint8_t { Holds, Fails, Incomplete };

std::string_view name_of(Verdict verdict);

struct ExploreOptions {
  std::uint32_t max_states = 10'000'000;
  std::optional<std::uint32_t> capacity{};  ///< In events.
  bool count_classes = false;
  /// Called now and then with the number of states so far and the depth reached.
  std::function<void(std::uint64_t, std::uint64_t)> progress{};
};

/// Counts of schedules are exact and in decimal. A schedule that was cut short is not among them.
struct Exploration {
  Verdict verdict = Verdict::Holds;
  std::uint64_t states = 0;
  std::uint64_t transitions = 0;
  std::uint64_t longest = 0;  ///< In events.
  std::string schedules{};
  std::string faulting{};
  std::string deadlocking{};
  std::string classes{};  ///< Of causally equivalent schedules, if asked for.
  bool hit_loop_limit = false;
  bool hit_capacity = false;
  bool hit_state_budget = false;
  std::optional<Plan> failure{};  ///< A shortest one.
};

Exploration explore(const Scope& scope, std::span<const Word> input,
                    const ExploreOptions& options = {});

}  // namespace stagecraft::tasks
