// Copying parts of a function while keeping it in SSA form.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "optimizer/cfg.h"

namespace stagecraft::optimizer {

/// Disjoint sets of blocks. Each has a head that dominates it, and holds every block between the
/// head and its other blocks in the dominator tree. A single block and a loop are both regions.
using Regions = std::vector<std::span<const BlockId>>;

/// Makes every value that is used outside its region leave it as an argument of an edge. A region
/// can then be copied or moved with no other repair. No edge changes its target.
void close_regions(Function& function, const Cfg& cfg, const Regions& regions);

/// Gives the edge a copy of its target, which must be a closed region. The copy's edges lead where
/// the original's do.
BlockId duplicate_target(Function& function, EdgeRef edge);

/// Copies blocks within a function or into another one.
class Copier {
 public:
  Copier(const Function& source, Function& target) : source_(source), target_(target) {}

  /// Each block must come after its dominator. Edges among the blocks lead to the copies, and
  /// other edges keep their target unless `redirect` gave it another. Gives the first copy.
  BlockId copy(std::span<const BlockId> blocks);

  void substitute(ValueId original, ValueId copy) { values_[original] = copy; }
  void redirect(BlockId original, BlockId copy) { blocks_[original] = copy; }

  /// A value that was neither copied nor substituted stands for itself.
  ValueId operator()(ValueId original);
  BlockId operator()(BlockId original) const;

 private:
  ValueId copy_value(ValueId original);

  const Function& source_;
  Function& target_;
  std::unordered_map<ValueId, ValueId> values_;
  std::unordered_map<BlockId, BlockId> blocks_;
};

}  // namespace stagecraft::optimizer
