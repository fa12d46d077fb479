// Turns short branches into straight code, and lifts what both arms of a branch begin with.
#include <algorithm>
#include <array>
#include <utility>

#include "optimizer/algebra.h"
#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

constexpr std::size_t kMaxCommonSearch = 16;
constexpr std::size_t kMaxArmInstructions = 40;
constexpr std::size_t kMaxSpeculatedCost = 8;
constexpr std::size_t kMaxSpeculatedStores = 4;
/// What an arm may compute for each of its stores, on top of kMaxSpeculatedCost.
constexpr std::size_t kCostPerStore = 4;

/// The position among the first of `values` of one like `wanted` that only speculable ones precede.
std::optional<std::size_t> find_leading(Function& function, const std::vector<ValueId>& values,
                                        const Instruction& wanted, Replacements& replacements) {
  for (std::size_t i = 0; i < std::min(values.size(), kMaxCommonSearch); ++i) {
    for (ValueId& operand : function.operands(values[i])) operand = replacements(operand);
    const Instruction& instruction = function.values[values[i]];
    if (instruction == wanted) return i;
    if (!effects_of(function, instruction).is_speculable()) break;
  }
  return std::nullopt;
}

void lift_common_start(Function& function, BlockId block, Replacements& replacements) {
  const std::vector<Edge>& edges = function.blocks[block].terminator.edges;
  std::vector<ValueId>& first = function.blocks[edges[0].target].instructions;
  std::vector<ValueId>& second = function.blocks[edges[1].target].instructions;
  for (std::size_t i = 0, tries = 0; i < first.size() && tries < kMaxCommonSearch; ++tries) {
    const ValueId value = first[i];
    const Instruction& instruction = function.values[value];
    if (instruction.is_call()) return;
    if (const auto twin = find_leading(function, second, instruction, replacements)) {
      replacements.set(second[*twin], value);
      function.blocks[block].instructions.push_back(value);
      first.erase(first.begin() + static_cast<std::ptrdiff_t>(i));
      second.erase(second.begin() + static_cast<std::ptrdiff_t>(*twin));
    } else if (effects_of(function, instruction).is_speculable()) {
      ++i;
    } else {
      return;
    }
  }
}

/// Two ways from a Branch to one block. An absent arm is a direct edge.
struct Diamond {
  BlockId head;
  std::array<BlockId, 2> arms{kNoBlock, kNoBlock};
  std::array<EdgeRef, 2> to_join{};
};

std::optional<Diamond> diamond_at(Function& function, const Cfg& cfg, BlockId head) {
  if (function.blocks[head].terminator.kind != Exit::Branch) return std::nullopt;
  Diamond diamond{head};
  for (const std::uint32_t side : {0U, 1U}) {
    diamond.to_join[side] = {head, side};
    const BlockId next = edge_at(function, {head, side}).target;
    const Block& arm = function.blocks[next];
    if (cfg.predecessors(next).size() == 1 && arm.parameters.empty() &&
        arm.terminator.kind == Exit::Jump && arm.instructions.size() <= kMaxArmInstructions) {
      diamond.arms[side] = next;
      diamond.to_join[side] = {next, 0};
    }
  }
  const BlockId join = edge_at(function, diamond.to_join[0]).target;
  if (join != edge_at(function, diamond.to_join[1]).target) return std::nullopt;
  return diamond;
}

/// Whether the values are a + x and a - x on floats, which differ only in the sign bit of x.
bool differ_in_sign(const Function& function, ValueId sum, ValueId difference) {
  const Instruction& add = function.values[sum];
  const Instruction& sub = function.values[difference];
  return add.type == kF64 && add.is_scalar(Op::Add) && sub.is_scalar(Op::Sub) &&
         std::is_permutation(add.inputs.begin(), add.inputs.begin() + 2, sub.inputs.begin());
}

bool depends_on_data(const Function& function, ValueId value, int depth = 4) {
  const Kind kind = function.values[value].kind;
  if (kind == Kind::Load || kind == Kind::Result) return true;
  const auto operands = function.operands(value);
  return depth > 0 && std::any_of(operands.begin(), operands.end(), [&](ValueId operand) {
           return depends_on_data(function, operand, depth - 1);
         });
}

// Engines branch on a select of floats. That is the faster way while the branch is predicted, so
// only a condition that comes from data flips the sign bit with integer operations.
ValueId add_with_sign(const Function& function, Algebra& builder, ValueId difference,
                      ValueId subtracts) {
  const Instruction sub = function.values[difference];
  if (!depends_on_data(function, subtracts)) {
    const ValueId negated = builder.unary(Op::Neg, sub.inputs[1]);
    return builder.binary(Op::Add, sub.inputs[0],
                          builder.select(subtracts, negated, sub.inputs[1]));
  }
  const ValueId sign = builder.binary(Op::Shl, builder.cast(kU64, subtracts), Bits{63});
  const ValueId bits =
      builder.binary(Op::Xor, builder.convert(Op::Reinterpret, kU64, sub.inputs[1]), sign);
  return builder.binary(Op::Add, sub.inputs[0], builder.convert(Op::Reinterpret, kF64, bits));
}

bool is_cheap(const Instruction& instruction) {
  const Op op = instruction.op;
  return !has_trait(op, OpTrait::Divides) && op_info(op).result != Sort::F;
}

bool is_worth_flattening(Function& function, const Diamond& diamond, const Module& module) {
  std::size_t cost = 0;
  std::size_t stores = 0;
  for (const BlockId arm : diamond.arms) {
    if (arm == kNoBlock) continue;
    for (const ValueId value : function.blocks[arm].instructions) {
      const Instruction& instruction = function.values[value];
      if (is_access(instruction)) {
        if (is_float(location_of(function, instruction).type)) return false;
      } else if (!effects_of(function, instruction).is_speculable() || !is_cheap(instruction)) {
        return false;
      }
      if (instruction.kind == Kind::Store) ++stores;
      if (!is_integral_cast(function, instruction)) ++cost;
    }
  }
  const std::vector<ValueId>& if_true = edge_at(function, diamond.to_join[0]).arguments;
  const std::vector<ValueId>& if_false = edge_at(function, diamond.to_join[1]).arguments;
  for (std::size_t i = 0; i < if_true.size(); ++i) {
    if (if_true[i] == if_false[i]) continue;
    if (is_integral(function.values[if_true[i]].type)) continue;
    // Flipping a sign would show in a NaN's bits.
    if (module.is_linked || (!differ_in_sign(function, if_true[i], if_false[i]) &&
                             !differ_in_sign(function, if_false[i], if_true[i]))) {
      return false;
    }
    ++cost;
  }
  return stores <= kMaxSpeculatedStores && cost <= kMaxSpeculatedCost + stores * kCostPerStore;
}

/// Whether the arms' loads and stores may run whichever way the branch goes.
bool may_speculate(const Function& function, const Diamond& diamond, LazyRanges& ranges,
                   const Module& module) {
  for (const BlockId arm : diamond.arms) {
    if (arm == kNoBlock) continue;
    const std::vector<ValueId>& values = function.blocks[arm].instructions;
    if (std::ranges::none_of(values,
                             [&](ValueId each) { return is_access(function.values[each]); }))
      continue;
    RangeAnalysis& at_head = ranges.after(diamond.head);
    for (const ValueId value : values) {
      const Instruction& instruction = function.values[value];
      if (is_access(instruction) && !at_head.is_always_valid(instruction, module)) return false;
      at_head.step(value);
    }
  }
  return true;
}

void flatten(Function& function, const Diamond& diamond) {
  Algebra builder(function);
  builder.move_to(diamond.head);
  const ValueId condition = function.blocks[diamond.head].terminator.operands[0];
  for (const std::size_t side : {0, 1}) {
    if (diamond.arms[side] == kNoBlock) continue;
    for (const ValueId value :
         std::exchange(function.blocks[diamond.arms[side]].instructions, {})) {
      if (const Instruction store = function.values[value]; store.kind == Kind::Store) {
        std::array<ValueId, 2> choices{};
        choices[side] = store.inputs[2];
        choices[1 - side] = append(function, diamond.head, load_at(function, store));
        const ValueId chosen = builder.select(condition, choices[0], choices[1]);
        function.values[value].inputs[2] = chosen;
      }
      function.blocks[diamond.head].instructions.push_back(value);
    }
  }
  Edge joined = edge_at(function, diamond.to_join[0]);
  for (std::size_t i = 0; i < joined.arguments.size(); ++i) {
    ValueId& if_true = joined.arguments[i];
    const ValueId if_false = edge_at(function, diamond.to_join[1]).arguments[i];
    if (differ_in_sign(function, if_true, if_false)) {
      if_true = add_with_sign(function, builder, if_false, builder.unary(Op::Not, condition));
    } else if (differ_in_sign(function, if_false, if_true)) {
      if_true = add_with_sign(function, builder, if_true, condition);
    } else {
      if_true = builder.select(condition, if_true, if_false);
    }
  }
  function.blocks[diamond.head].terminator = jump_along(std::move(joined));
}

}  // namespace

bool hoist_common_code(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg(function);
  Replacements replacements;
  for (const BlockId block : cfg.order()) {
    const Terminator& terminator = function.blocks[block].terminator;
    if (terminator.kind == Exit::Branch &&
        cfg.predecessors(terminator.edges[0].target).size() == 1 &&
        cfg.predecessors(terminator.edges[1].target).size() == 1) {
      lift_common_start(function, block, replacements);
    }
  }
  replacements.apply(function);
  return !replacements.empty();
}

bool form_selects(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg(function);
  LazyRanges ranges(function, context);
  std::vector<Diamond> diamonds;
  for (const BlockId block : cfg.order()) {
    const std::optional<Diamond> diamond = diamond_at(function, cfg, block);
    if (diamond && is_worth_flattening(function, *diamond, context.module) &&
        may_speculate(function, *diamond, ranges, context.module)) {
      diamonds.push_back(*diamond);
    }
  }
  for (const Diamond& diamond : diamonds) flatten(function, diamond);
  return !diamonds.empty();
}

}  // namespace stagecraft::optimizer
