#include "specializer/exact/residual_builder.h"

namespace stagecraft::exact {
namespace {

std::vector<Operand> as_operands(std::span<const Partial> values) {
  std::vector<Operand> operands;
  operands.reserve(values.size());
  for (const Partial& value : values) {
    operands.push_back(value.is_hole() ? Operand::local(value.local)
                                       : Operand::literal(value.type, value.bits));
  }
  return operands;
}

}  // namespace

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

LocalId ResidualBuilder::add_let(BlockId block, const Instruction& form, std::uint32_t index,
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

BlockId ResidualBuilder::end_block(BlockId block, Terminator form,
                                   std::span<const Partial> operands, std::size_t targets) {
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

std::vector<Function> ResidualBuilder::take_functions() {
  if (!is_within_limit()) functions_.clear();
  return std::move(functions_);
}

}  // namespace stagecraft::exact
