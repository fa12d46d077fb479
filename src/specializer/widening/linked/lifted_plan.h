// What the plan of a lifted function has besides.
#pragma once

#include "core/graph.h"
#include "specializer/widening/plan.h"

namespace stagecraft::widening {

/// Makes each load that was found to give a pc pass it to a block, which can then head a loop.
void cut_at_found_loads(Plan& plan);

/// The blocks from which a run can come to a pinned one, or to an access or call that may depend on
/// the guest. All versions of a loop share the others, such as the code that saves the registers.
std::vector<bool> blocks_that_need_pins(const Function& function, const Digraph& graph,
                                        const std::vector<bool>& pinned);
/// Compilers write a branch between two pcs as arithmetic on a value that is 0 or one other number.
/// Gives that number, if the instruction makes such a value.
std::optional<Bits> other_than_zero(const Function& function, const Instruction& instruction);

/// Comes last, once the blocks are in order.
void describe_lifted(Plan& plan);

}  // namespace stagecraft::widening
