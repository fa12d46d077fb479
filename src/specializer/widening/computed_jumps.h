// A split over all of a guest's instructions would make each an entry: no block would be longer
// than one instruction, and no loop would have one way in. So only the likely targets lead to the
// loop's versions. The others lead to cold code, a loop round one switch with a case for each
// instruction, which runs until the guest's next computed jump.
#pragma once

#include <functional>
#include <vector>

#include "specializer/widening/merge.h"

namespace stagecraft::widening {

/// A version of a loop with variables, whose trip has just passed Draft::wide_split.
struct ComputedJump {
  Attempt& attempt;
  const Plan& plan;
  Shapes& shapes;
  const Edge& shape;
  std::size_t earlier_code;  ///< In a lifted program, the draft's instructions before the loop.
  /// Walks one trip, and gives the edges that go round.
  std::function<std::vector<Edge>(Edge start)> make_trip;
};

/// Takes the edges that went round, and gives those that must now arrive at versions. If cold code
/// changes what the shape assumes, they only widen it, so that its trip is made again.
std::vector<Edge> compile_computed_jump(const ComputedJump& jump, std::vector<Edge> edges);

}  // namespace stagecraft::widening
