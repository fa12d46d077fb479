// The hash chain. Under the exact strategy it runs artifact -> B0 request -> B0 certificate -> R0-A
// request -> R1 request; later policies hash the request in one step.
#pragma once

#include <cstdint>

#include "core/program.h"
#include "policy/policy.h"

namespace stagecraft {

Digest b0_policy_hash();
Digest r0_policy_hash();

struct UpstreamChain {
  Digest b0_request{};
  Digest b0_certificate{};
  Digest r0a_request{};
};

/// Runs the B0 analysis and builds the R0-A envelope, for a verified P1V0 `source` whose hash is
/// `artifact` and a checked request. Refuses if a B0 or R0-A budget is exceeded.
UpstreamChain derive_upstream(const Program& source, const Digest& artifact,
                              const Request& request);

/// `entry` is the entry function's number in P1V0 bytes.
Digest exact_request_hash(const Policy& policy, const Digest& artifact, const Digest& r0a_request,
                          std::uint32_t entry, const Counters& budget);

/// Covers the artifact, the policy, the slots, the pins and the budget.
Digest widening_request_hash(const Policy& policy, const Program& source, const Digest& artifact,
                             const Request& request);

}  // namespace stagecraft
