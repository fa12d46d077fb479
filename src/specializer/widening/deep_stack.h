#pragma once

#include <functional>

namespace stagecraft::widening {

/// Runs `work` on a stack that holds Allowances::depth nested calls and loops, whatever stack the
/// caller has. An exception passes through to the caller.
void run_on_deep_stack(const std::function<void()>& work);

}  // namespace stagecraft::widening
