#pragma once

#include "core/program.h"

namespace stagecraft {

/// Rewrites a wide unit as P1V0. Join points and bodies past the depth limit become tail-called
/// functions, and pins follow their parameters. Refuses with UnsupportedProfileFeature at the first
/// construct reachable from the entry that does not fit.
Unit to_p1v0(const Unit& unit);

}  // namespace stagecraft
