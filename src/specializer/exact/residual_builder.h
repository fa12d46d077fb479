#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "specializer/exact/partial.h"

namespace stagecraft::exact {

/// Builds residual functions one at a time, and counts their nodes. Past the node limit the run can
/// only be refused, but it must go on to learn by which budget, so from there it only counts.
class ResidualBuilder {
 public:
  explicit ResidualBuilder(std::uint64_t node_limit) : node_limit_(node_limit) {}

  std::uint64_t nodes() const { return nodes_; }
  bool is_within_limit() const { return nodes_ <= node_limit_; }
  /// Of the function being built.
  std::uint64_t terms() const { return terms_; }

  /// Starts the next function, with the regions, row and result of `source`.
  void start_function(const Function& source);
  LocalId add_parameter(BlockId block, const Local& local);
  /// Operands are holes and scalar constants. `form` gives the operation, mode and origin.
  LocalId add_let(BlockId block, const Instruction& form, std::uint32_t index,
                  std::span<const Partial> operands, const Local& result);
  /// Gives the first of the terminator's `targets` new blocks, which are numbered in a row.
  BlockId end_block(BlockId block, Terminator form, std::span<const Partial> operands,
                    std::size_t targets = 0);

  /// In the order of building. Empty past the limit.
  std::vector<Function> take_functions();

 private:
  std::uint64_t node_limit_;
  std::uint64_t nodes_ = 0;
  std::uint64_t terms_ = 0;
  std::vector<Function> functions_;
};

}  // namespace stagecraft::exact
