#include "specializer/widening/plan.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/analysis.h"
#include "rewrite/tail_calls.h"
#include "specializer/widening/linked/lifted_plan.h"

namespace stagecraft::widening {
namespace {

/// Ends a block after each Call and Split, and starts one before each Split, so that the cases of
/// one can meet again before the next multiplies them.
void cut_at_forks(Function& function, bool is_lifted) {
  const auto forks = [&](const Instruction& instruction) {
    return instruction.op == Op::Call || is_split(instruction.op) ||
           (is_lifted && other_than_zero(function, instruction));
  };
  for (const BlockId id : function.blocks.ids()) {
    if (std::ranges::none_of(function.blocks[id].instructions, forks)) continue;
    std::vector<Instruction> instructions = std::exchange(function.blocks[id].instructions, {});
    Terminator exit = std::move(function.blocks[id].terminator);
    BlockId current = id;
    const auto cut = [&](OriginId origin) {
      const BlockId next = function.blocks.add({});
      function.blocks[current].terminator = {
          .kind = Exit::Jump, .targets = {next}, .origin = origin};
      current = next;
    };
    for (Instruction& instruction : instructions) {
      const OriginId origin = instruction.origin;
      const bool is_protected = exit.kind == Exit::Try && &instruction == &instructions.back();
      const bool cut_after = forks(instruction) && !is_protected;
      if (is_split(instruction.op)) cut(origin);
      function.blocks[current].instructions.push_back(std::move(instruction));
      if (cut_after) cut(origin);
    }
    function.blocks[current].terminator = std::move(exit);
  }
}

void mark_selectors(const Program& program, Plan& plan) {
  const Function& function = plan.function;
  IdVector<LocalId, const Instruction*> definitions(function.locals.size(), nullptr);
  std::vector<Operand> pending;
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) {
      definitions[instruction.result] = &instruction;
      if (instruction.op == Op::ArrayGet &&
          program.types.holds_tree(function.locals[instruction.result].type)) {
        pending.push_back(instruction.operands[1]);
      }
    }
  }
  while (!pending.empty()) {
    const Operand operand = pending.back();
    pending.pop_back();
    if (!operand.is_local() || plan.pinning[operand.local_id()] != Pinning::None) continue;
    plan.pinning[operand.local_id()] = Pinning::Selector;
    const Instruction* definition = definitions[operand.local_id()];
    if (definition == nullptr) continue;
    if (const Op op = definition->op;
        op == Op::Use || op == Op::Cast || op == Op::Add || op == Op::Sub) {
      pending.insert(pending.end(), definition->operands.begin(), definition->operands.end());
    }
  }
}

/// Marks what a Variant takes and gives, and every variable that carries either on.
void mark_variant_pins(Plan& plan) {
  const Function& function = plan.function;
  std::vector<Digraph::Edge> copies;
  const auto root = static_cast<std::uint32_t>(function.locals.size());
  const auto copy = [&](const Operand& from, LocalId to) {
    if (from.is_local()) copies.emplace_back(index_of(from.local_id()), index_of(to));
  };
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) {
      if (instruction.op != Op::Variant) continue;
      copies.emplace_back(root, index_of(instruction.result));
      if (instruction.operands[0].is_local())
        copies.emplace_back(root, instruction.operands[0].bits);
    }
    const Terminator& exit = block.terminator;
    for (std::size_t at = 0; exit.kind == Exit::Jump && at < exit.operands.size(); ++at) {
      copy(exit.operands[at], function.blocks[exit.targets[0]].parameters[at]);
    }
  }
  plan.pins_variant.resize(root + 1);
  for (const std::uint32_t local : reverse_postorder(Digraph(root + 1, copies), root)) {
    plan.pins_variant[id_at<LocalId>(local)] = true;
  }
}

/// The body starts at the entry's one target, and the entry's parameters key residual functions.
void mark_parameters(Plan& plan) {
  const Function& function = plan.function;
  const std::vector<LocalId>& inner =
      function.blocks[function.blocks[kEntryBlock].terminator.targets[0]].parameters;
  for (std::size_t at = 0; at < inner.size(); ++at) {
    plan.pinning[function.parameters()[at]] = plan.pinning[inner[at]];
    plan.pins_variant[function.parameters()[at]] = plan.pins_variant[inner[at]];
  }
}

bool has_pins(const Plan& plan, const TypeFacts& facts, const Block& block) {
  return std::ranges::any_of(block.parameters, [&](LocalId parameter) {
    return plan.pinning[parameter] >= Pinning::Pinned ||
           facts.key_leaves(plan.function.locals[parameter].type) != 0;
  });
}

void order_by_loops(Plan& plan, const TypeFacts& facts, std::uint64_t loop_nesting,
                    bool is_lifted) {
  auto& blocks = plan.function.blocks;
  std::vector<bool> pinned;
  for (const Block& block : blocks) pinned.push_back(has_pins(plan, facts, block));
  const Digraph graph = block_graph(plan.function);
  const std::vector<bool> needs_pins =
      is_lifted ? blocks_that_need_pins(plan.function, graph, pinned) : std::vector<bool>{};
  LoopForest forest = find_loops(graph, pinned, loop_nesting, needs_pins);

  IdVector<BlockId, BlockId> renumbered(blocks.size());
  IdVector<BlockId, Block> ordered;
  for (const std::uint32_t node : forest.order) {
    renumbered[id_at<BlockId>(node)] = ordered.add(std::move(blocks[id_at<BlockId>(node)]));
    plan.blocks.add({.headed_loop = forest.headed_loop[node], .has_pins = pinned[node]});
  }
  for (const BlockId id : ordered.ids()) {
    for (BlockId& target : ordered[id].terminator.targets) {
      // The exits of all versions meet there.
      plan.blocks[renumbered[target]].is_join |=
          is_lifted && needs_pins[forest.order[index_of(id)]] && !needs_pins[index_of(target)];
      target = renumbered[target];
    }
  }
  blocks = std::move(ordered);
  plan.loops = std::move(forest.loops);
}

void describe_blocks(Plan& plan, bool is_lifted) {
  const auto& blocks = plan.function.blocks;
  const IdVector<BlockId, std::vector<LocalId>> others = live_in(plan.function);
  IdVector<BlockId, bool> has_predecessor(blocks.size(), false);
  for (const BlockId id : blocks.ids()) {
    const Block& block = blocks[id];
    BlockFacts& facts = plan.blocks[id];
    facts.live = block.parameters;
    std::ranges::copy(others[id], std::back_inserter(facts.live));

    const Op last = block.instructions.empty() ? Op::Use : block.instructions.back().op;
    facts.is_join |= is_split(last);
    for (const BlockId target : block.terminator.targets) {
      // A callee may return, or raise, on several paths.
      plan.blocks[target].is_join |=
          has_predecessor[target] || last == Op::Call ||
          (is_lifted && block.terminator.kind != Exit::If && block.terminator.kind != Exit::Switch);
      has_predecessor[target] = true;
    }
  }
}

KnownStep::Kind kind_of_step(const Program& program, const Function& function,
                             const Instruction& instruction) {
  using enum KnownStep::Kind;
  const auto is_constant = [](const Operand& each) { return each.kind == Operand::Kind::Constant; };
  if (program.linkage || std::ranges::any_of(instruction.operands, is_constant)) return Other;
  switch (instruction.op) {
    case Op::Use: return Copy;
    case Op::ArrayLen: return Length;
    case Op::ArrayGet: return Element;
    case Op::Project: return Field;
    default: break;
  }
  return is_scalar_op(instruction.op) && !is_float(function.locals[instruction.result].type)
             ? Integer
             : Other;
}

void decode_steps(const Program& program, Plan& plan) {
  const Function& function = plan.function;
  plan.first_values.resize(function.locals.size());
  const auto place_of = [&](const Operand& operand) {
    return operand.is_local() ? operand.local_id()
                              : plan.first_values.add(Partial::known(operand.type, operand.bits));
  };
  for (const BlockId id : function.blocks.ids()) {
    for (const Instruction& each : function.blocks[id].instructions) {
      KnownStep& step = plan.blocks[id].steps.emplace_back(
          kind_of_step(program, function, each), each.op, each.mode,
          function.locals[each.result].type, each.index, each.result);
      if (step.kind == KnownStep::Kind::Other) continue;
      step.left = place_of(each.operands.front());
      step.right = place_of(each.operands.back());
    }
  }
}

}  // namespace

Plan make_plan(const Program& program, const TypeFacts& facts, const std::vector<Pin>& pins,
               const std::set<Pin>& found, FunctionId source, std::uint64_t loop_nesting) {
  JoinedFunction joined = join_tail_calls(program, source);
  Plan plan{source, std::move(joined.function)};
  for (const Pin& origin : joined.sources) {
    plan.pinning.add(std::ranges::binary_search(pins, origin) ? Pinning::Pinned
                     : found.contains(origin)                 ? Pinning::Found
                                                              : Pinning::None);
  }
  plan.sources = std::move(joined.sources);
  if (!found.empty()) cut_at_found_loads(plan);
  mark_selectors(program, plan);
  mark_variant_pins(plan);
  mark_parameters(plan);
  cut_at_forks(plan.function, program.linkage.has_value());
  order_by_loops(plan, facts, loop_nesting, program.linkage.has_value());
  describe_blocks(plan, program.linkage.has_value());
  if (program.linkage) describe_lifted(plan);
  decode_steps(program, plan);
  return plan;
}

}  // namespace stagecraft::widening
