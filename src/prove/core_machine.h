// Runs a Core program on terms. It follows core/evaluator.cpp case by case.
#pragma once

#include "prove/boundary.h"

namespace stagecraft::prove {

struct CoreSettings {
  std::vector<Pin> pins{};
  unsigned depth = 0;  ///< The most frames of one function with the same known arguments.
  /// If set, a run is excluded once the arrays that it makes would not fit above this address.
  Term arena = nullptr;
};

/// The first part of its state is the heap: a tuple of Absent or (storage, length, key of the
/// element's type). That starts with the boundary's arrays.
Machine core_machine(Boundary& boundary, CoreSettings settings);

}  // namespace stagecraft::prove
