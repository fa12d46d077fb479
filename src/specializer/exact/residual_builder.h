#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "specializer/exact/partial.h"

namespace stagecraft::exact {

inline std::vector<Operand> as_operands(std::span<const Partial> values) {
  std::vector<Operand> operands;
  operands.reserve(values.size());
  for (const Partial& value : values) {
    operands.push_back(value.is_hole() ? Operand::local(value.local)
                                       : Operand::literal(value.type, value.bits));
  }
  return operands;
}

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
  void start_function(const Function& source) {
    terms_ = 0;
    if (!is_within_limit()) return;
    functions_.push_back({.regions = source.regions,
                          .effects = source.effects,
                          .result = source.result,
                          .name = source.name,
                          .origin = source.origin});
    functions_.back().blocks.add({});
  }

  LocalId add_parameter(BlockId block, const Local& local) {
    if (!is_within_limit()) return {};
    Function& function = functions_.back();
    return function.blocks[block].parameters.emplace_back(function.locals.add(local));
  }

  /// Operands are holes and scalar constants. `form` gives the operation, mode and origin.
  LocalId add_let(BlockId block, const Instruction& form, std::uint32_t index,
                  std::span<const Partial> operands, const Local& result) {
    ++terms_;
    nodes_ += 2 + operands.size();
    if (!is_within_limit()) return {};
    Function& function = functions_.back();
    const LocalId local = function.locals.add(result);
    function.blocks[block].instructions.push_back({.op = form.op,
                                                   .mode = form.mode,
                                                   .result = local,
                                                   .index = index,
                                                   .operands = as_operands(operands),
                                                   .origin = form.origin});
    return local;
  }

  /// Gives the first of the terminator's `targets` new blocks, which are numbered in a row.
  BlockId end_block(BlockId block, Terminator form, std::span<const Partial> operands,
                    std::size_t targets = 0) {
    ++terms_;
    nodes_ += 1 + operands.size();
    if (!is_within_limit()) return {};
    Function& function = functions_.back();
    const auto first = id_at<BlockId>(function.blocks.size());
    form.operands = as_operands(operands);
    for (std::size_t i = 0; i < targets; ++i) form.targets.push_back(function.blocks.add({}));
    function.blocks[block].terminator = std::move(form);
    return first;
  }

  /// In the order of building. Empty past the limit.
  std::vector<Function> take_functions() {
    if (!is_within_limit()) functions_.clear();
    return std::move(functions_);
  }

 private:
  std::uint64_t node_limit_;
  std::uint64_t nodes_ = 0;
  std::uint64_t terms_ = 0;
  std::vector<Function> functions_;
};

}  // namespace stagecraft::exact
