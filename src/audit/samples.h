// Arguments to try a program on. Their types hold no trees, so the type depth limit bounds
// recursion.
#pragma once

#include <random>
#include <vector>

#include "core/value.h"

namespace stagecraft {

/// Mostly small, so that loops end, and now and then a corner of its type. Only the generator's raw
/// output is used, which is the same in every standard library.
Value sample_value(const TypeTable& types, TypeId type, std::mt19937_64& random);

/// Values that are one step simpler, the boldest first. Repeating the step always ends.
std::vector<Value> simpler_values(const TypeTable& types, const Value& value);

}  // namespace stagecraft
