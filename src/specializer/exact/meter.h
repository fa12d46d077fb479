#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>

#include "policy/policy.h"

namespace stagecraft::exact {

/// Sizes count trees, so sharing can make them astronomical. They stop here, above every cap.
constexpr std::uint64_t add_sizes(std::uint64_t left, std::uint64_t right) {
  return std::min(left + right, std::uint64_t{1} << 32);
}

struct BudgetExceeded : std::exception {
  explicit BudgetExceeded(Counter which) : counter(which) {}

  Counter counter;
};

/// Holds usage against a budget, and throws at the first charge that exceeds it.
class Meter {
 public:
  Meter(const ExactRules& rules, const Counters& budget)
      : budget_(budget), full_schedule_(!rules.counts_steps_only) {}

  const Counters& usage() const { return usage_; }

  void charge(Counter counter, std::uint64_t amount) {
    usage_[counter] += amount;
    if (usage_[counter] > budget_[counter]) throw BudgetExceeded(counter);
  }

  /// A term or an rvalue, which both schedules count.
  void visit() { charge(Counter::Work, 1); }

  /// A row of the full schedule. Each partial-value node is a unit of work too.
  void work(std::uint64_t units, std::uint64_t partial_nodes = 0) {
    if (!full_schedule_) return;
    charge(Counter::Work, units + partial_nodes);
    charge(Counter::PartialValueNodes, partial_nodes);
  }

 private:
  Counters budget_;
  Counters usage_;
  bool full_schedule_;
};

}  // namespace stagecraft::exact
