#pragma once

#include <functional>

namespace stagecraft::widening {

/// Runs `work` on a stack that holds the deepest calls and values that a policy allows, whatever
/// stack the caller has, or on a smaller one if address space is limited. An exception passes
/// through to the caller.
void run_on_deep_stack(const std::function<void()>& work);

/// Refuses if that stack is nearly used up. Every recursion on the depth of the input calls it.
void check_stack();

}  // namespace stagecraft::widening
