// The clean-up passes that stand between lowering and emission. docs/optimizer.md describes them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "flow/ir.h"

namespace stagecraft::optimizer {

/// Called after each pass that changed a function. The module is valid at that moment.
using Observer = std::function<void(std::string_view pass, const flow::Module& module)>;

/// Of the pieces into which a function six times as large is cut, in instructions. Optimizing tiers
/// take more than linear time, so it is far below the size that they refuse.
inline constexpr std::size_t kPieceWeight = 2'048;

/// The names that `optimize` and `run_pass` take.
std::vector<std::string_view> pass_names();

struct Options {
  /// Names of passes, or "all"; any other is refused with UnknownPass.
  std::vector<std::string> disabled{};
  Observer observer{};  ///< With one, there is only one thread.
  std::size_t piece_weight = kPieceWeight;
  unsigned jobs = 0;
};

/// Keeps every result, error and host call, in order, and every loop that may not end.
void optimize(flow::Module& module, const Options& options = {});

/// Runs one pass, once, on each reachable function, and tells whether it changed any.
bool run_pass(flow::Module& module, std::string_view name, std::size_t piece_weight = kPieceWeight);

}  // namespace stagecraft::optimizer
