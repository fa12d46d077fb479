#pragma once

#include "core/program.h"
#include "hashing/digest.h"

namespace stagecraft {

/// The side table without sources or locations, for `decode_debug_info`. The bytes depend only on
/// what each function, block and local is called, so they survive a round trip.
Bytes encode_names(const Program& program);

}  // namespace stagecraft
