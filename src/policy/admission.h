#pragma once

#include <functional>
#include <vector>

#include "core/program.h"
#include "policy/policy.h"

namespace stagecraft {

/// What admission learns of the call graph.
struct CallStructure {
  /// From the entry in depth-first pre-order, callees by increasing id.
  std::vector<FunctionId> reachable{};
  IdVector<FunctionId, bool> is_recursive{};
  std::uint64_t distinct_edges = 0;
  std::uint32_t recursive_components = 0;
};

/// Refuses unless the slots fit the entry of the verified `source` and each pin is a parameter.
void check_request(const Program& source, const Request& request);

/// Told of each stage that admission passes, so that a meter can charge for it then and there.
struct AdmissionProgress {
  std::function<void(FunctionId)> function_passed = [](FunctionId) {};
  std::function<void(const CallStructure&)> calls_analyzed = [](const CallStructure&) {};
};

/// Refuses at the first thing in a verified `source`, or in its checked request, that the policy
/// does not take. The remedy names the first policy that would.
CallStructure admit(const Program& source, const Policy& policy, const Request& request,
                    const AdmissionProgress& progress = {});

/// Among `from`, which is one of `policies()`, and those after it. Null if none does.
const Policy* first_policy_that_admits(const Program& source, const Request& request,
                                       const Policy& from);

}  // namespace stagecraft
