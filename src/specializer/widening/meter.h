#pragma once

#include <algorithm>
#include <cstdint>

#include "policy/policy.h"
#include "specializer/specializer.h"

namespace stagecraft::widening {

/// Holds usage against a budget, and reports progress.
class Meter {
 public:
  Meter(const Policy& policy, const Counters& budget, const SpecializeOptions& options)
      : policy_(policy), budget_(budget), options_(options), checkpoints_(budget) {
    checkpoints_[Counter::Work] = std::min(budget[Counter::Work], kProgressInterval);
  }

  const Counters& usage() const { return usage_; }

  /// Gives false if that exceeds the budget.
  [[nodiscard]] bool charge(Counter counter, std::uint64_t amount) {
    usage_[counter] += amount;
    return usage_[counter] <= checkpoints_[counter] || pass_checkpoint(counter);
  }

  Diagnostic excess(Counter counter) const;

 private:
  static constexpr std::uint64_t kProgressInterval = 1U << 23;

  bool pass_checkpoint(Counter counter);

  const Policy& policy_;
  Counters budget_;
  const SpecializeOptions& options_;
  Counters checkpoints_;  ///< The budget, or sooner when progress is due.
  Counters usage_;
};

}  // namespace stagecraft::widening
