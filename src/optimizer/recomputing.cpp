// Computes a cheap value again where it is used far from where it was made. Value numbering keeps
// every load of a constant array alive to the end of the function, and thousands of live values
// cost an engine more, to compile and to run, than the loads that they save.
#include <algorithm>
#include <utility>

#include "optimizer/editing.h"
#include "optimizer/passes.h"

namespace stagecraft::optimizer {
namespace {

/// A value from which this many others follow is worth its register, in their place.
constexpr std::uint32_t kMinAnchorUsers = 16;
constexpr std::uint8_t kMaxRecomputed = 4;

class Recomputer {
 public:
  Recomputer(Function& function, const Context& context)
      : function_(function),
        cfg_(context.cfg(function)),
        reach_(context.piece_weight / 32 + 1),
        facts_(function.values.size()) {}

  bool run() {
    for (const BlockId block : cfg_.order()) count_users(block);
    for (const BlockId block : cfg_.order()) survey(block);
    // Engines cope with a few, and what was hoisted out of a tight loop stays there.
    const auto far = std::ranges::count_if(facts_, &Facts::is_used_far);
    if (static_cast<std::size_t>(far) <= 2 * reach_) return false;
    IdVector<LoopId, bool> is_tight;
    for (const Loop& loop : cfg_.loops()) {
      is_tight.add(weighs_at_most(function_, cfg_, loop, 4 * reach_));
    }
    now_ = 0;
    for (const BlockId block : cfg_.order()) {
      rewrite(block, cfg_.loop_of(block) != kNoLoop && is_tight[cfg_.loop_of(block)]);
    }
    return changed_;
  }

 private:
  struct Facts {
    std::uint32_t users = 0;  ///< That need nothing else, or are loads.
    std::uint8_t cost = 0;    ///< The instructions that make it again, or 0 if it is kept.
    bool is_loaded = false;   ///< Whether one of those is a load.
    bool is_used_far = false;
    ValueId copy = kNoValue;  ///< The latest, or else the value itself, with its place and time.
    BlockId block = kNoBlock;
    std::size_t time = 0;
  };

  bool is_constant(ValueId value) const { return function_.values[value].kind == Kind::Constant; }
  bool is_far(ValueId value) const {
    return facts_[value].cost != 0 && now_ - facts_[value].time > reach_;
  }

  void count_users(BlockId block) {
    for (const ValueId value : function_.blocks[block].instructions) {
      const Instruction& user = function_.values[value];
      const bool needs_one =
          user.kind == Kind::Scalar &&
          (user.count == 1 || is_constant(user.inputs[0]) || is_constant(user.inputs[1]));
      if (!needs_one && user.kind != Kind::Load) continue;
      for (const ValueId operand : function_.operands(value)) ++facts_[operand].users;
    }
  }

  void survey(BlockId block) {
    const auto note_use = [&](ValueId value) { facts_[value].is_used_far |= is_far(value); };
    for (const ValueId value : function_.blocks[block].instructions) {
      for (const ValueId operand : function_.operands(value)) note_use(operand);
      price(value);
      facts_[value].copy = value;
      facts_[value].block = block;
      facts_[value].time = now_++;
    }
    flow::for_each_use(function_.blocks[block].terminator, note_use);
  }

  void price(ValueId value) {
    const Instruction& instruction = function_.values[value];
    const bool is_cheap =
        instruction.kind == Kind::Scalar
            ? instruction.op != Op::Div && instruction.op != Op::Rem && instruction.op != Op::Sqrt
            : instruction.kind == Kind::Load && instruction.index == flow::kReadOnly;
    if (!is_cheap) return;
    Facts& facts = facts_[value];
    facts.is_loaded = instruction.kind == Kind::Load;
    unsigned cost = 1;
    for (const ValueId operand : function_.operands(value)) {
      const Facts& source = facts_[operand];
      if (source.cost == 0 && source.users < kMinAnchorUsers && !is_constant(operand)) return;
      cost += source.cost;
      facts.is_loaded |= source.is_loaded && source.cost != 0;
    }
    if (cost <= kMaxRecomputed && (facts.is_loaded || facts.users < kMinAnchorUsers)) {
      facts.cost = static_cast<std::uint8_t>(cost);
    }
  }

  void rewrite(BlockId block, bool is_in_tight_loop) {
    if (is_in_tight_loop) {
      now_ += function_.blocks[block].instructions.size();
      return;
    }
    for (const ValueId value : take_instructions(function_, block)) {
      for (std::size_t i = 0; i < function_.operands(value).size(); ++i) {
        const ValueId operand = at_hand(function_.operands(value)[i], block);
        function_.operands(value)[i] = operand;
      }
      function_.blocks[block].instructions.push_back(value);
      ++now_;
    }
    // Nothing may follow a protected call.
    if (function_.blocks[block].terminator.kind == Exit::Try) return;
    flow::for_each_use(function_.blocks[block].terminator,
                       [&](ValueId& value) { value = at_hand(value, block); });
  }

  /// The recursion is as deep as the value's cost.
  ValueId at_hand(ValueId value, BlockId block) {
    if (facts_[value].cost == 0) return value;
    if (!is_far(value) && cfg_.dominates(facts_[value].block, block)) return facts_[value].copy;
    Instruction again = function_.values[value];
    for (unsigned i = 0; i < again.count; ++i) {
      again.inputs[i] = at_hand(original_of(again.inputs[i]), block);
    }
    originals_.push_back(value);
    facts_[value].block = block;
    facts_[value].time = now_;
    changed_ = true;
    return facts_[value].copy = append(function_, block, again);
  }

  ValueId original_of(ValueId value) const {
    return facts_.contains(value) ? value : originals_[index_of(value) - facts_.size()];
  }

  Function& function_;
  const Cfg& cfg_;
  std::size_t reach_;  ///< In instructions. A use beyond it is far.
  IdVector<ValueId, Facts> facts_;
  std::vector<ValueId> originals_;  ///< Of the new values.
  std::size_t now_ = 0;
  bool changed_ = false;
};

}  // namespace

bool recompute_far_values(Function& function, const Context& context) {
  return Recomputer(function, context).run();
}

}  // namespace stagecraft::optimizer
