// Where paths meet. A *shape* is an edge that stands for several: what they agree on stays known,
// and the rest are holes, which are the parameters of the shape's block.
#pragma once

#include <span>
#include <vector>

#include "specializer/widening/attempt.h"

namespace stagecraft::widening {

/// Joins paths to one block into one. Values that they all hold in the same local stay there.
Edge merge_paths(Attempt& attempt, const Plan& plan, std::span<Edge> edges);

/// The shape of a version for both edges. Every hole in it is a parameter, so its code depends on
/// no other version's and either can be rebuilt alone.
Edge widen_version(Attempt& attempt, const Plan& plan, const Edge& shape, const Edge& edge);
/// Whether the edge can enter the version as it is.
bool covers(Attempt& attempt, const Edge& shape, const Edge& edge);
/// Whether the edges have the same arrays and transactions, so that they can share a shape.
bool same_layout(const Edge& left, const Edge& right);
/// What the edge passes for the version's parameters.
std::vector<Partial> version_arguments(Attempt& attempt, const Edge& shape, const Edge& edge);
/// Ends the edge's block with a jump into the version.
void jump_to_version(Attempt& attempt, const Edge& shape, const Edge& edge);

}  // namespace stagecraft::widening
