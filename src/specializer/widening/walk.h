#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "specializer/widening/calls.h"

namespace stagecraft::widening {

/// Specializes a function's body, or one trip round a loop. Either is acyclic once its inner loops
/// count as single steps, so paths are followed in block order and each join is visited when all
/// of its paths have arrived.
class Walk {
 public:
  /// `loop` is kNoNode for a whole body. With `passes_invariants`, edges back to the loop's headers
  /// carry every live value rather than only the parameters.
  Walk(Attempt& attempt, Frame& frame, std::uint32_t loop = kNoNode, bool passes_invariants = true);

  /// Gives the edges that go back to a header or leave. They last until the next run.
  std::vector<Edge>& run(Edge&& start);

  /// Asked when a trip's only path goes round with so many values. If it gives a context, the path
  /// starts the next trip in that, without becoming an edge.
  std::function<std::optional<Trail>(std::size_t)> next_trip{};

 private:
  /// The block that the current path goes straight on to, if it does.
  using Next = std::optional<BlockId>;

  struct SplitCase {
    Bits value = 0;
    Bits result = 0;
  };

  Partial value_of(const Operand& operand) const {
    if (operand.is_local()) return frame_.values[operand.local_id()];
    return operand.kind == Operand::Kind::Literal ? Partial::known(operand.type, operand.bits)
                                                  : attempt_.source_constants[operand.bits];
  }
  std::span<Partial> values_of(const std::vector<Operand>& operands);

  // Scheduling, in walk.cpp.
  void follow(Edge&& edge);
  std::vector<Edge> take_pending(BlockId first, BlockId end);
  std::multimap<BlockId, Edge>::iterator next_pending();
  std::vector<LocalId> arrays_passed(const Edge& edge) const;
  void settle(std::vector<Edge> edges);
  void enter_loop(std::uint32_t loop);
  bool leaves(BlockId target) const;
  /// Whether the path may go straight on there, with nothing to check.
  bool is_plain(BlockId target) const {
    const BlockFacts& facts = plan_.blocks[target];
    return facts.headed_loop == kNoNode && !facts.has_pins && !is_outside(target) &&
           !must_wait(target);
  }
  bool is_outside(BlockId target) const {
    return index_of(target) < extent_.first || index_of(target) >= extent_.end;
  }
  /// Whether another path may yet come to the block.
  bool must_wait(BlockId target) const {
    return !pending_.empty() && pending_.begin()->first <= target && plan_.blocks[target].is_join;
  }
  void queue(Edge&& edge);
  void queue(BlockId target, std::span<const Partial> arguments, Path&& path, OriginId origin);
  Next go(BlockId target, std::span<const Partial> arguments, OriginId origin);

  // Instructions and terminators, in walk_steps.cpp.
  /// False unless the operands are known and the result needs no code.
  bool run_known(const KnownStep& step);
  Next execute(BlockId id, std::size_t first = 0);
  Next call(BlockId id, const Instruction& instruction);
  /// For a call of a lifted function that is not unfolded.
  void call_in_module(const CallSite& site, const Block* guard);
  /// Keeps the two values of the block's last instruction apart, if a pin needs them.
  void part_on_bit(const Block& block);
  /// Goes on only where the doubted words are unchanged. Elsewhere, the block runs on from `next`
  /// without its guest.
  void settle_doubts(BlockId id, std::size_t next);
  Next split(const Block& block);
  Next among(const Block& block);
  void admit_cases(std::uint64_t count, OriginId origin);
  /// Queues a path for each case, and leaves the current path on the default.
  void fork_cases(const Block& block, const Partial& value, const std::vector<SplitCase>& cases);
  Next terminate(const Terminator& exit);
  Next choose(const Terminator& exit);
  void emit(const Block* guard, const Instruction& instruction, std::span<const Partial> operands,
            std::uint32_t index);
  std::vector<Path> fork(Exit exit, OriginId origin, std::span<const Operand> operands,
                         const std::vector<std::vector<LocalId>>& parameters);
  void raise(const Block* guard, ErrorTag tag, std::span<const Partial> payload, OriginId origin);
  void note_error(OriginId origin);
  void unwind(const Block* guard, const Partial& error, Path path);

  Attempt& attempt_;
  Frame& frame_;
  const Plan& plan_;
  std::uint32_t loop_;
  LoopExtent extent_;
  bool passes_invariants_;
  bool is_on_first_path_ = false;
  Trail context_;
  Path path_;
  std::multimap<BlockId, Edge> pending_;
  std::vector<Edge> leaving_;
  std::vector<Partial> operands_;
  std::vector<Partial> spare_values_;  ///< Of the edge that was followed last, for the next.
};

}  // namespace stagecraft::widening
