#pragma once

#include <string>
#include <vector>

#include "artifacts/bundle.h"

namespace stagecraft {

struct Difference {
  std::string part{};  ///< Such as "static program" or "residual function main".
  std::string left{};
  std::string right{};
};

/// Why two chains of stages differ: their inputs first, then what follows from them.
std::vector<Difference> diff_bundles(const std::vector<Bundle>& left,
                                     const std::vector<Bundle>& right);

}  // namespace stagecraft
