#pragma once

#include "policy/policy.h"
#include "specializer/specializer.h"

namespace stagecraft {

/// The strategy of R1-S1 to R1-S3, for a verified source and a checked request. It admits the
/// source itself, because those policies charge for admission. Fills in the residual, not yet
/// verified or hashed, the remarks and the first seven counters. A residual of more than
/// `node_limit` nodes is only counted, and comes back without its functions.
Specialization specialize_exactly(const Program& source, const Policy& policy,
                                  const Request& request, std::uint64_t node_limit,
                                  const SpecializeOptions& options);

}  // namespace stagecraft
