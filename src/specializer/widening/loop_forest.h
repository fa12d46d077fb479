#pragma once

#include <cstdint>
#include <vector>

#include "core/graph.h"

namespace stagecraft::widening {

/// A run of LoopForest::order. Its headers are the nodes at which a trip begins.
struct LoopExtent {
  std::uint32_t first = 0;
  std::uint32_t end = 0;
  bool has_one_header = true;
};

struct LoopForest {
  /// The nodes, such that each loop is contiguous and only edges to headers lead backwards.
  std::vector<std::uint32_t> order;
  std::vector<LoopExtent> loops;
  std::vector<std::uint32_t> headed_loop;  ///< By node; kNoNode unless it is a header.
};

/// Every node must be reachable from node 0. A loop with a `pinned` header also takes in the code
/// that only one of its exits reaches, since an instruction that halts the guest is still that
/// instruction's code and depends on the pinned values.
///
/// `needs_pins` is empty unless the graph was lifted, and then no other nodes are taken in. A
/// compiler may have rotated or nested such a loop, so the pinned nodes of a cycle are its only
/// headers, and a path may enter it elsewhere.
LoopForest find_loops(const Digraph& graph, const std::vector<bool>& pinned,
                      std::uint64_t max_nesting, const std::vector<bool>& needs_pins);

}  // namespace stagecraft::widening
