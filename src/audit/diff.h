#pragma once

#include <string>
#include <vector>

#include "artifacts/bundle.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft {

/// Why two chains of stages differ: their inputs first, then what follows from them.
std::vector<Difference> diff_bundles(const std::vector<Bundle>& left,
                                     const std::vector<Bundle>& right);

}  // namespace stagecraft
