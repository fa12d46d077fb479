#pragma once

#include <algorithm>
#include <cstdint>

#include "policy/policy.h"
#include "specializer/specializer.h"

namespace stagecraft::widening {

/// Holds usage against a budget, refuses at the first charge that exceeds it, and reports progress.
class Meter {
 public:
  Meter(const Policy& policy, const Counters& budget, const SpecializeOptions& options)
      : policy_(policy), budget_(budget), options_(options), checkpoints_(budget) {
    checkpoints_[Counter::Work] = std::min(budget[Counter::Work], kProgressInterval);
  }

  const Counters& usage() const { return usage_; }

  void charge(Counter counter, std::uint64_t amount) {
    usage_[counter] += amount;
    if (usage_[counter] > checkpoints_[counter]) pass_checkpoint(counter);
  }

 private:
  static constexpr std::uint64_t kProgressInterval = 1U << 23;

  void pass_checkpoint(Counter counter);

  const Policy& policy_;
  Counters budget_;
  const SpecializeOptions& options_;
  Counters checkpoints_;  ///< The budget, or sooner when progress is due.
  Counters usage_;
};

}  // namespace stagecraft::widening
