#pragma once

#include "lower/lowering_context.h"

namespace stagecraft::flow {

/// Lowers the functions of one group, and gives for each of its heads the block to start at. That
/// block's parameters are the leaves of the head's.
std::vector<BlockId> lower_group(LoweringContext& context, Builder& builder, std::uint32_t group);

}  // namespace stagecraft::flow
