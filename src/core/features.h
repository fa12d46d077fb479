// Core grows by features, so that what a released policy admits never does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/program.h"

namespace stagecraft {

std::string_view feature_name(Feature feature);

struct FeatureUse {
  Feature feature{};
  std::string what{};  ///< Such as "`among`".
  Place place{};
};

/// The first use of each feature in a verified program, in the order of the program. One in profile
/// P1V0 uses none, and any other uses at least Wide. An error counts by the types of its payload.
std::vector<FeatureUse> find_features(const Program& program);

}  // namespace stagecraft
