#pragma once

#include <vector>

#include "core/graph.h"
#include "core/program.h"

namespace stagecraft {

Digraph block_graph(const Function& function);
/// An edge for each Call and TailCall.
Digraph call_graph(const Program& program);

IdVector<LocalId, std::uint32_t> count_uses(const Function& function);

/// For each block, the locals of other blocks that it or a successor reads, increasing. A block's
/// own parameters are not among them.
IdVector<BlockId, std::vector<LocalId>> live_in(const Function& function);

}  // namespace stagecraft
