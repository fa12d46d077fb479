// Core grows by features, so that what a released policy admits never does.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/program.h"

namespace stagecraft {

std::string_view feature_name(Feature feature);

class FeatureSet {
 public:
  constexpr FeatureSet() = default;
  constexpr FeatureSet(std::initializer_list<Feature> features) {
    for (const Feature feature : features) insert(feature);
  }

  constexpr void insert(Feature feature) { bits_ |= std::uint64_t{1} << index_of(feature); }
  constexpr bool contains(Feature feature) const { return (bits_ >> index_of(feature) & 1) != 0; }
  bool operator==(const FeatureSet&) const = default;

 private:
  std::uint64_t bits_ = 0;
};

struct FeatureUse {
  Feature feature{};
  std::string what{};  ///< Such as "`among`".
  Place place{};
};

/// The first use of each feature in a verified program, in the order of the program. One in profile
/// P1V0 uses none, and any other uses at least Wide. An error counts by the types of its payload.
std::vector<FeatureUse> find_features(const Program& program);

}  // namespace stagecraft
