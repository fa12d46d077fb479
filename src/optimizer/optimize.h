// The clean-up passes that stand between lowering and emission. docs/optimizer.md describes them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "flow/ir.h"

namespace stagecraft::optimizer {

/// The names that `optimize` takes.
std::vector<std::string_view> pass_names();

/// Keeps every result, error and host call, in order, and every loop that may not end. `disabled`
/// holds names of passes, or "all"; any other is refused with UnknownPass.
void optimize(flow::Module& module, const std::vector<std::string>& disabled = {});

}  // namespace stagecraft::optimizer
