// Turns a chain of tests of one value against constants into a Switch, which the emitter can make
// a jump table.
#include <unordered_set>

#include "optimizer/editing.h"
#include "optimizer/forms.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// A few compares predict better than one indirect jump.
constexpr std::size_t kMinSwitchCases = 5;

struct EqualityBranch {
  ValueId operand;
  Bits constant;
  const Edge* if_equal;
  const Edge* otherwise;
};

std::optional<EqualityBranch> as_equality_branch(const Function& function, const Block& block) {
  const Terminator& branch = block.terminator;
  if (branch.kind != Exit::Branch) return std::nullopt;
  const Instruction& test = function.values[branch.operands[0]];
  if (!test.is_scalar(Op::Eq) && !test.is_scalar(Op::Ne)) return std::nullopt;
  const std::optional<Bits> constant = constant_of(function, test.inputs[1]);
  if (!constant || !is_integer(function.values[test.inputs[0]].type)) return std::nullopt;
  const std::size_t equal = test.op == Op::Eq ? 0 : 1;
  return EqualityBranch{test.inputs[0], *constant, &branch.edges[equal], &branch.edges[1 - equal]};
}

bool only_tests(const Block& block, const IdVector<ValueId, std::uint32_t>& uses) {
  return block.parameters.empty() && block.instructions == block.terminator.operands &&
         block.instructions.size() == 1 && uses[block.instructions[0]] == 1;
}

}  // namespace

bool form_switches(Function& function, const Context& context) {
  const Cfg& cfg = context.cfg(function);
  const IdVector<ValueId, std::uint32_t> uses = count_uses(function, cfg.order());
  IdVector<BlockId, bool> is_in_chain(function.blocks.size());
  bool changed = false;
  for (const BlockId head : cfg.order()) {
    std::optional<EqualityBranch> link = as_equality_branch(function, function.blocks[head]);
    if (!link || is_in_chain[head]) continue;
    Terminator table{.kind = Exit::Switch, .operands = {link->operand}};
    std::unordered_set<Bits> seen;
    const Edge* otherwise = nullptr;
    while (link && link->operand == table.operands[0] && seen.insert(link->constant).second) {
      if (otherwise != nullptr) is_in_chain[otherwise->target] = true;
      table.cases.push_back(link->constant);
      table.edges.push_back(*link->if_equal);
      otherwise = link->otherwise;
      const Block& next = function.blocks[otherwise->target];
      if (cfg.predecessors(otherwise->target).size() != 1 || !only_tests(next, uses)) break;
      link = as_equality_branch(function, next);
    }
    if (table.cases.size() < kMinSwitchCases) continue;
    table.edges.push_back(*otherwise);
    function.blocks[head].terminator = std::move(table);
    changed = true;
  }
  return changed;
}

}  // namespace stagecraft::optimizer
