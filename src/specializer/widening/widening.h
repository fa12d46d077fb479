#pragma once

#include "policy/policy.h"
#include "specializer/specializer.h"

namespace stagecraft {

/// The strategy of R1-S4 and later, for an admitted source. Fills in the residual, in the source's
/// profile and not yet verified or hashed, the remarks and the first six counters.
Specialization specialize_by_widening(const Program& source, const Request& request,
                                      const Policy& policy, const SpecializeOptions& options);

}  // namespace stagecraft
