// Lambda lifting. A *head* is a block that starts a function of its own, whose parameters are the
// block's and the locals live into it. Every other block is copied into the function that reaches
// it.
#include <algorithm>
#include <iterator>

#include "core/analysis.h"
#include "core/p1v0.h"
#include "rewrite/p1v0_steps.h"

namespace stagecraft::p1v0_rewrite {
namespace {

/// Expansion strands the code after an operation that always fails.
void empty_unreachable_blocks(Function& function) {
  IdVector<BlockId, bool> is_reachable(function.blocks.size(), false);
  for (const BlockId id : blocks_in_order(function)) is_reachable[id] = true;
  for (const BlockId id : function.blocks.ids()) {
    if (!is_reachable[id]) function.blocks[id] = {};
  }
}

/// The locals that something reads, other than by passing them on to a parameter that is not
/// needed.
IdVector<LocalId, bool> find_needed(const Function& function, const std::vector<LocalId>& pins) {
  const auto root = static_cast<std::uint32_t>(function.locals.size());
  std::vector<Digraph::Edge> needs;
  const auto need = [&](std::uint32_t by, const Operand& operand) {
    if (operand.is_local()) needs.emplace_back(by, index_of(operand.local_id()));
  };
  for (const LocalId pin : pins) need(root, Operand::local(pin));
  for (const Block& block : function.blocks) {
    for (const Instruction& instruction : block.instructions) {
      for (const Operand& operand : instruction.operands) need(root, operand);
    }
    const Terminator& exit = block.terminator;
    for (std::size_t index = 0; index < exit.operands.size(); ++index) {
      need(exit.kind == Exit::Jump ? index_of(function.blocks[exit.targets[0]].parameters[index])
                                   : root,
           exit.operands[index]);
    }
  }
  IdVector<LocalId, bool> needed(root + 1, false);
  for (const std::uint32_t local : reverse_postorder(Digraph(root + 1, needs), root))
    needed[id_at<LocalId>(local)] = true;
  return needed;
}

/// The exact policies key versions by every argument, so a dead one would multiply them.
void drop_dead_parameters(Function& function, const std::vector<LocalId>& pins) {
  const IdVector<LocalId, bool> needed = find_needed(function, pins);
  const IdVector<BlockId, bool> is_join = find_joins(function);
  for (Block& block : function.blocks) {
    Terminator& exit = block.terminator;
    if (exit.kind != Exit::Jump) continue;
    const std::vector<LocalId>& parameters = function.blocks[exit.targets[0]].parameters;
    std::vector<Operand> kept;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      if (needed[parameters[index]]) kept.push_back(exit.operands[index]);
    }
    exit.operands = std::move(kept);
  }
  for (const BlockId id : function.blocks.ids()) {
    if (is_join[id])
      std::erase_if(function.blocks[id].parameters, [&](LocalId local) { return !needed[local]; });
  }
}

class Lifter {
 public:
  Lifter(Function function, const std::vector<LocalId>& pins, Unit& unit)
      : source_(std::move(function)),
        unit_(unit),
        is_pinned_(source_.locals.size(), false),
        current_(source_.locals.size()) {
    empty_unreachable_blocks(source_);
    drop_dead_parameters(source_, pins);
    for (const LocalId pin : pins) is_pinned_[pin] = true;
  }

  void run(FunctionId id) {
    function_of_.assign(source_.blocks.size(), kNo<FunctionId>);
    function_of_[kEntryBlock] = id;
    choose_heads();
    live_ = live_in(source_);
    for (const BlockId block : source_.blocks.ids()) {
      if (is_head(block)) lift(block);
    }
  }

 private:
  bool is_head(BlockId block) const { return function_of_[block] != kNo<FunctionId>; }
  void make_head(BlockId block) { function_of_[block] = unit_.program.functions.add({}); }

  void choose_heads() {
    const Digraph graph = block_graph(source_);
    const Digraph predecessors = graph.reversed();
    const IdVector<BlockId, bool> is_join = find_joins(source_);
    IdVector<BlockId, std::size_t> depths(source_.blocks.size(), 0);
    for (const std::uint32_t index : reverse_postorder(graph)) {
      const auto id = id_at<BlockId>(index);
      const auto sources = predecessors.successors(index);
      if (is_join[id] && needs_function(source_.blocks[id], sources.size())) make_head(id);
      const Exit kind = source_.blocks[id].terminator.kind;
      const std::size_t below = kind == Exit::If || kind == Exit::Case ? 1 : 0;
      const std::size_t depth = cut_to_fit(id, is_head(id) ? 0 : depths[id], below) + below;
      for (const std::uint32_t target : graph.successors(index))
        depths[id_at<BlockId>(target)] = depth;
    }
  }

  bool needs_function(const Block& block, std::size_t predecessors) const {
    if (std::ranges::any_of(block.parameters,
                            [&](LocalId local) { return bool{is_pinned_[local]}; }))
      return true;
    // Copying a lone Return or TailCall costs no more than calling it.
    return predecessors > 1 && !(block.instructions.empty() && block.terminator.targets.empty());
  }

  /// Moves what lies too deep to new heads, leaving room for `below` levels under the terminator.
  /// Returns the terminator's depth.
  std::size_t cut_to_fit(BlockId id, std::size_t depth, std::size_t below) {
    std::vector<Instruction> all = std::move(source_.blocks[id].instructions);
    Terminator exit = std::move(source_.blocks[id].terminator);
    auto rest = std::make_move_iterator(all.begin());
    std::size_t left = all.size();
    while (depth + left + below > p1v0::kMaxTermDepth) {
      const std::size_t taken = std::min(left, p1v0::kMaxTermDepth - depth);
      const BlockId next = source_.blocks.add({});
      function_of_.add({});
      make_head(next);
      source_.blocks[id].instructions.assign(rest, rest + taken);
      source_.blocks[id].terminator = {.kind = Exit::Jump, .targets = {next}};
      rest += taken;
      left -= taken;
      id = next;
      depth = 0;
    }
    source_.blocks[id].instructions.assign(rest, rest + left);
    source_.blocks[id].terminator = std::move(exit);
    return depth + left;
  }

  /// A branch of `out_` whose block is still to be copied.
  struct Arm {
    BlockId source;
    BlockId parent;
    std::size_t position;
  };

  void lift(BlockId head) {
    const FunctionId id = function_of_[head];
    out_ = {.wire_id = index_of(id),
            .result = source_.result,
            .name = source_.name,
            .origin = source_.origin};
    std::vector<LocalId> parameters = source_.blocks[head].parameters;
    parameters.insert(parameters.end(), live_[head].begin(), live_[head].end());
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      if (is_pinned_[parameters[index]]) unit_.pins.push_back({id, id_at<LocalId>(index)});
    }

    std::vector<Arm> pending;
    copy_term(head, parameters, pending);
    while (!pending.empty()) {
      const Arm arm = pending.back();
      pending.pop_back();
      out_.blocks[arm.parent].terminator.targets[arm.position] = id_at<BlockId>(out_.blocks.size());
      copy_term(arm.source, source_.blocks[arm.source].parameters, pending);
    }

    const TypeTable& types = unit_.program.types;
    const auto holds_array = [&](const Local& local) { return types.holds_array(local.type); };
    if (types.holds_array(out_.result) || std::ranges::any_of(out_.locals, holds_array))
      out_.regions = {0};
    unit_.program.functions[id] = std::move(out_);
  }

  /// Copies a block, and those that it jumps to up to the next head, as one Let chain.
  void copy_term(BlockId first, const std::vector<LocalId>& parameters, std::vector<Arm>& pending) {
    Block copy;
    for (const LocalId parameter : parameters) copy.parameters.push_back(bind(parameter));
    for (BlockId id = first; id != kNo<BlockId>;) {
      const Block& block = source_.blocks[id];
      if (block.label != NameId{}) copy.label = block.label;
      for (Instruction instruction : block.instructions) {
        rename(instruction.operands);
        instruction.result = bind(instruction.result);
        copy.instructions.push_back(std::move(instruction));
      }
      copy.terminator = block.terminator;
      rename(copy.terminator.operands);
      id = copy.terminator.kind == Exit::Jump ? follow_jump(copy.terminator) : kNo<BlockId>;
    }
    const std::vector<BlockId>& arms = copy.terminator.targets;
    for (std::size_t position = arms.size(); position-- > 0;) {
      pending.push_back({arms[position], id_at<BlockId>(out_.blocks.size()), position});
    }
    out_.blocks.add(std::move(copy));
  }

  /// Gives the block to copy next, or else turns the jump into a tail call.
  BlockId follow_jump(Terminator& jump) {
    const BlockId target = jump.targets[0];
    if (!is_head(target)) {
      const std::vector<LocalId>& parameters = source_.blocks[target].parameters;
      for (std::size_t index = 0; index < parameters.size(); ++index)
        current_[parameters[index]] = jump.operands[index];
      return target;
    }
    jump.kind = Exit::TailCall;
    jump.index = index_of(function_of_[target]);
    jump.targets.clear();
    for (const LocalId local : live_[target]) jump.operands.push_back(current_[local]);
    return kNo<BlockId>;
  }

  LocalId bind(LocalId local) {
    const Local& original = source_.locals[local];
    const LocalId copy = out_.add_local(original.type, original.name, original.origin);
    current_[local] = Operand::local(copy);
    return copy;
  }

  void rename(std::vector<Operand>& operands) const {
    for (Operand& operand : operands) {
      if (operand.is_local()) operand = current_[operand.local_id()];
    }
  }

  Function source_;
  Unit& unit_;
  IdVector<LocalId, bool> is_pinned_;
  IdVector<BlockId, FunctionId> function_of_;  ///< kNo unless the block is a head.
  IdVector<BlockId, std::vector<LocalId>> live_;
  Function out_;
  IdVector<LocalId, Operand> current_;  ///< What each local of `source_` is in `out_`.
};

}  // namespace

IdVector<BlockId, bool> find_joins(const Function& function) {
  IdVector<BlockId, bool> is_join(function.blocks.size(), false);
  for (const Block& block : function.blocks) {
    if (block.terminator.kind == Exit::Jump) is_join[block.terminator.targets[0]] = true;
  }
  return is_join;
}

void lift_join_points(Function function, const std::vector<LocalId>& pins, FunctionId id,
                      Unit& unit) {
  Lifter(std::move(function), pins, unit).run(id);
}

}  // namespace stagecraft::p1v0_rewrite
