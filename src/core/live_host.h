#pragma once

#include <functional>

#include "core/evaluator.h"

namespace stagecraft {

/// The part of a host that acts while the program runs. Either function may be absent.
struct LiveHost {
  /// Asked whenever the script's replies are used up, until it gives none.
  std::function<std::vector<std::int64_t>()> more_replies{};
  /// Sees each call as it is made. One that it takes is left out of the outcome.
  std::function<bool(const HostEvent&)> takes{};
};

Outcome evaluate(const Program& program, FunctionId function, const std::vector<Value>& arguments,
                 const EvaluationLimits& limits, const HostScript& host, const LiveHost& live);

}  // namespace stagecraft
