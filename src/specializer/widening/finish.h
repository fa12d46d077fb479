#pragma once

#include <map>
#include <set>
#include <utility>

#include "specializer/widening/attempt.h"

namespace stagecraft::widening {

/// What is left of the source's program points in the residual.
struct Survey {
  std::map<OriginId, std::uint64_t> versions{};
  std::set<std::pair<OriginId, NameId>> widened{};
  std::set<std::pair<OriginId, NameId>> merged{};
  std::optional<OriginId> guest_read{};  ///< The first, in a lifted program.
};

struct Finished {
  Program program{};
  Survey survey{};
};

/// Turns the reachable part of the draft into wide Core. Functions, blocks, locals and constants
/// are numbered in the order in which they are reached, so the order of the work leaves no trace.
Finished finish_draft(Attempt& attempt);

}  // namespace stagecraft::widening
