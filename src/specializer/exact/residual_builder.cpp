#include "specializer/exact/residual_builder.h"

namespace stagecraft::exact {

void ResidualBuilder::start_function(const Function& source) {
  terms_ = 0;
  if (!is_within_limit()) return;
  functions_.push_back({.regions = source.regions,
                        .effects = source.effects,
                        .result = source.result,
                        .name = source.name,
                        .origin = source.origin});
  functions_.back().blocks.add({});
}

LocalId ResidualBuilder::add_parameter(BlockId block, const Local& local) {
  if (!is_within_limit()) return {};
  Function& function = functions_.back();
  return function.blocks[block].parameters.emplace_back(function.locals.add(local));
}

LocalId ResidualBuilder::add_let(BlockId block, Instruction form, std::span<const Operand> operands,
                                 const Local& result) {
  ++terms_;
  nodes_ += 2 + operands.size();
  if (!is_within_limit()) return {};
  Function& function = functions_.back();
  form.result = function.locals.add(result);
  form.operands.assign(operands.begin(), operands.end());
  return function.blocks[block].instructions.emplace_back(std::move(form)).result;
}

BlockId ResidualBuilder::end_block(BlockId block, Terminator form,
                                   std::span<const Operand> operands, std::size_t targets) {
  ++terms_;
  nodes_ += 1 + operands.size();
  if (!is_within_limit()) return {};
  Function& function = functions_.back();
  const auto first = id_at<BlockId>(function.blocks.size());
  form.operands.assign(operands.begin(), operands.end());
  for (std::size_t i = 0; i < targets; ++i) form.targets.push_back(function.blocks.add({}));
  function.blocks[block].terminator = std::move(form);
  return first;
}

std::vector<Function> ResidualBuilder::take_functions() {
  if (!is_within_limit()) functions_.clear();
  return std::move(functions_);
}

}  // namespace stagecraft::exact
