#pragma once

#include "hashing/digest.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft {

/// Refuses at the first link of a witness file that does not hold, which `link` then names.
void audit_witness(ByteSpan file, const AuditSettings& settings, AuditReport& report,
                   BrokenLink& link);

}  // namespace stagecraft
