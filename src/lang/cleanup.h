#pragma once

#include <vector>

#include "lang/function_builder.h"

namespace stagecraft::lang {

/// Finds the tags that each caught error can have, and makes the arms of the others Unreachable.
/// The functions call only each other and functions whose rows are known; all get the same row.
void prune_impossible_errors(Program& program, const std::vector<FunctionId>& component);

/// Removes the marks that no scope needs and the aggregates that nothing reads, and makes tail
/// calls.
void drop_scaffolding(Draft& draft);

/// Removes unreachable blocks and unused locals. Gives the new numbers of the `pinned` that remain.
std::vector<LocalId> compact(Function& function, const std::set<LocalId>& pinned);

}  // namespace stagecraft::lang
