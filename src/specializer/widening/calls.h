#pragma once

#include <optional>
#include <span>
#include <vector>

#include "specializer/widening/attempt.h"

namespace stagecraft::widening {

struct CallSite {
  const Frame& caller;
  BlockId block;
  const Instruction& instruction;
  std::span<const Partial> arguments;
  bool is_protected;
};

/// Walks the callee as part of the caller and gives the paths that return or raise, which take over
/// from `path`. Gives nothing, and leaves `path` as it was, if the call must stay a call.
std::optional<std::vector<Edge>> unfold_call(Attempt& attempt, const CallSite& site, Path& path);

/// The same, whatever comes of it.
std::vector<Edge> unfold(Attempt& attempt, const CallSite& site, Path path);

struct ResidualCall {
  std::uint32_t function = 0;
  std::vector<Partial> arguments{};
};

/// Finds or queues a residual function that covers the call.
ResidualCall request_function(Attempt& attempt, const CallSite& site, const Path& path);

/// Specializes the body of a residual function, whose entry is `shape`.
void build_function(Attempt& attempt, const FunctionVersion& version);

}  // namespace stagecraft::widening
