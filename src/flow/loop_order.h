#pragma once

#include <vector>

#include "core/graph.h"

namespace stagecraft::flow {

struct OrderedNode {
  std::uint32_t node = 0;
  /// If it heads a loop, the position after the loop's last node. Otherwise kNoNode.
  std::uint32_t loop_end = kNoNode;
};

/// The nodes that node 0 reaches. Each loop is a run that starts with its header, and every edge
/// that does not lead forward goes to the header of a loop that it is in. An irreducible loop is
/// one that some edge enters past its header.
std::vector<OrderedNode> order_by_loops(const Digraph& graph);

}  // namespace stagecraft::flow
