// A program as transitions between the heads of its loops. All paths from one head to another are
// merged into one transition, whose size is linear in the code's.
#pragma once

#include <map>

#include "prove/explorer.h"

namespace stagecraft::prove {

/// Targets that end the run. Their values are an ending.
inline constexpr std::uint32_t kReturned = UINT32_MAX - 1, kFailed = UINT32_MAX;

struct Arrival {
  Term guard = nullptr;
  Term values = nullptr;  ///< A tuple, for the variables of the target.
};

/// By target. No two of the guards hold together.
using Frontier = std::map<std::uint32_t, Arrival>;

struct Head {
  Term state = nullptr;
  TermList variables{};  ///< Those that matter to how the run ends.
  std::vector<Hash> places{};
  Frontier transitions{};  ///< One of the guards always holds.
};

/// The first head is the start. Every cycle has a transition to the same head or an earlier one.
using System = std::vector<Head>;

System make_system(Terms& terms, const Machine& machine);

void add_arrival(Terms& terms, Frontier& frontier, std::uint32_t target, const Arrival& arrival);
/// Where a run goes next that has arrived at this head.
Frontier step(Terms& terms, const Head& head, const Arrival& arrival);
/// The runs that are over, either way. If there are none, the values are null.
Arrival ended(Terms& terms, const Frontier& frontier);

}  // namespace stagecraft::prove
