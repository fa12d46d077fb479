// The residual while it is being built. Blocks are written out of order and many are abandoned, so
// everything lives in flat vectors until `finish_draft` turns what is reachable into Core.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/program.h"
#include "specializer/widening/partial.h"

namespace stagecraft::widening {

inline constexpr std::uint32_t kNone = UINT32_MAX;

struct Span {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

/// A vector that hands out runs of itself.
template <class T>
class Pool {
 public:
  Span add(std::span<const T> run) {
    const Span span{static_cast<std::uint32_t>(items_.size()),
                    static_cast<std::uint32_t>(run.size())};
    for (const T& item : run) items_.push_back(item);
    return span;
  }
  std::span<const T> operator[](Span span) const {
    return {items_.data() + span.first, span.count};
  }
  T& operator[](std::uint32_t at) { return items_[at]; }

 private:
  std::vector<T> items_;
};

/// Why a value is known only at run time.
enum class Cause : std::uint8_t {
  Input,     ///< A dynamic parameter of the entry.
  Computed,  ///< From `source`.
  Carried,   ///< A copy of `source`, passed to a block or function.
  Assigned,  ///< Another name for `source`. The residual never defines it.
  Merged,    ///< Paths that meet disagree.
  Widened,   ///< Trips round a loop, or recursive calls, disagree.
  Asked,     ///< The source marks it dynamic.
  Host,
  State,
  Memory,  ///< The result of an operation on an array or cell that lives in memory.
  Loaded,  ///< From a module's memory.
  Call,    ///< The result of a call that stays in the residual.
};

struct DraftLocal {
  TypeId type{};
  NameId name{};
  OriginId origin{};
  Cause cause = Cause::Computed;
  LocalId source = kNo<LocalId>;  ///< A dynamic value that it depends on, if there is one.
  LocalId holder = kNo<LocalId>;  ///< For Cause::Assigned, the local that holds the value.
  /// It is assigned many times, by Op::Use, until `VariableRemoval` runs. Assignments take effect
  /// together, at one whose `index` is 1.
  bool is_variable = false;
};

struct DraftInstruction {
  Op op = Op::Use;
  Mode mode = Mode::Wrapping;
  bool is_removable = false;
  LocalId result{};
  std::uint32_t index = 0;
  Span operands{};
  std::uint32_t next = kNone;
};

struct DraftBlock {
  Exit exit = Exit::Unreachable;
  /// The head of a version that has since widened. It only jumps on to its successor.
  bool is_superseded = false;
  std::uint32_t index = 0;
  std::uint32_t first = kNone;
  std::uint32_t last = kNone;
  Span parameters{};
  Span operands{};
  Span targets{};
  OriginId origin{};
  std::uint32_t point = kNone;
};

struct PinnedValue {
  const std::string* name = nullptr;  ///< Owned by the source program.
  TypeId type{};
  Bits bits = 0;
};

/// The place in the source, and in the guest, that a version stands for.
struct Point {
  OriginId origin{};
  Span pins{};
};

struct DraftFunction {
  FunctionId source{};
  BlockId entry{};
};

/// What the end of one block has in hand. See recent.h.
struct Recent {
  struct Element {
    Partial array;
    Partial index;
    Partial value;
  };

  BlockId block = kNo<BlockId>;
  std::vector<std::pair<Partial, LocalId>> sums{};
  std::vector<Element> elements{};
  std::uint32_t unseen_store = kNone;  ///< The instruction that set the last element.
};

struct Draft {
  IdVector<LocalId, DraftLocal> locals;
  IdVector<BlockId, DraftBlock> blocks;
  std::vector<DraftInstruction> instructions;
  std::vector<DraftFunction> functions;  ///< The entries come first.
  std::vector<Export> entries;
  std::vector<Partial> constants;  ///< Tables, by the index in Constant operands.
  std::map<std::pair<Bits, TypeId>, std::uint32_t> constant_indices;
  std::vector<Point> points;
  /// Only for debugging: the pinned values at the instruction that gives a local, and the last
  /// place in each block at which an error began.
  std::map<LocalId, std::string> guests_of_results;
  std::map<BlockId, std::pair<OriginId, std::string>> new_errors;
  BlockId wide_split = kNo<BlockId>;  ///< The latest with more cases than `fast_jump_targets`.
  Pool<Operand> operands;
  Pool<LocalId> parameters;
  Pool<BlockId> targets;
  Pool<PinnedValue> pins;
  Recent recent;

  BlockId add_block(std::span<const LocalId> block_parameters = {}) {
    return blocks.add({.parameters = parameters.add(block_parameters)});
  }

  void append(BlockId id, const DraftInstruction& instruction) {
    DraftBlock& block = blocks[id];
    const auto added = static_cast<std::uint32_t>(instructions.size());
    instructions.push_back(instruction);
    (block.last == kNone ? block.first : instructions[block.last].next) = added;
    block.last = added;
  }

  void terminate(BlockId id, Exit exit, OriginId origin, std::span<const Operand> exit_operands,
                 std::span<const BlockId> exit_targets = {}, std::uint32_t index = 0) {
    DraftBlock& block = blocks[id];
    block.exit = exit;
    block.index = index;
    block.origin = origin;
    block.operands = operands.add(exit_operands);
    block.targets = targets.add(exit_targets);
  }

  void mark_point(BlockId id, OriginId origin, std::span<const PinnedValue> values) {
    blocks[id].point = static_cast<std::uint32_t>(points.size());
    points.push_back({origin, pins.add(values)});
  }

  /// Gives what to rewind to. No code so far is dropped for the sake of later code.
  std::uint32_t checkpoint(BlockId id) {
    recent.unseen_store = kNone;
    return blocks[id].last;
  }

  /// Drops the instructions after `last`, and the terminator.
  void rewind(BlockId id, std::uint32_t last) {
    recent.block = kNo<BlockId>;
    DraftBlock& block = blocks[id];
    (last == kNone ? block.first : instructions[last].next) = kNone;
    block.last = last;
    new_errors.erase(id);
    terminate(id, Exit::Unreachable, {}, {});
  }
};

}  // namespace stagecraft::widening
