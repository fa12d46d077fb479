#pragma once

#include <cstdint>
#include <vector>

#include "specializer/widening/draft.h"

namespace stagecraft::widening {

/// Puts draft functions in SSA form. Each assignment to a variable gets a local of its own, and a
/// block gets a parameter where different assignments meet and the variable is read later.
class VariableRemoval {
 public:
  explicit VariableRemoval(Draft& draft) : draft_(draft), nodes_(draft.blocks.size(), kNone) {}

  /// `order` has the reachable blocks of one function, the entry first.
  void run(const std::vector<BlockId>& order);

 private:
  Draft& draft_;
  IdVector<BlockId, std::uint32_t> nodes_;
};

}  // namespace stagecraft::widening
