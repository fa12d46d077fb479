// A source function, prepared for walking: its tail calls are jumps, its blocks are numbered in
// the order of its loop forest, and a path can fork only at the end of a block.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "core/program.h"
#include "specializer/widening/loop_forest.h"
#include "specializer/widening/partial.h"
#include "specializer/widening/type_facts.h"

namespace stagecraft::widening {

enum class Pinning : std::uint8_t {
  None,
  /// Picks a syntax tree from an array. It keys versions while it is known, with no error if not.
  Selector,
  Pinned,
  Found,  ///< A lifted program's pc, or a store to it. It too may be dynamic.
};

/// How closely a value decides where control goes.
enum class Steering : std::uint8_t {
  None,
  Branch,  ///< Some branch, callee or caller may depend on it.
  Table,   ///< It selects from a table what a Switch takes, as with computed gotos.
  Switch,
};

/// An instruction, decoded for the common case that its operands are known.
struct KnownStep {
  enum class Kind : std::uint8_t { Other, Copy, Integer, Length, Element, Field };

  Kind kind = Kind::Other;
  Op op = Op::Use;
  Mode mode = Mode::Wrapping;
  TypeId type{};
  std::uint32_t index = 0;
  LocalId result{};
  LocalId left{};  ///< Into Plan::first_values.
  LocalId right{};
};

struct BlockFacts {
  std::vector<KnownStep> steps{};  ///< One for each instruction.
  std::vector<LocalId> live{};  ///< Its parameters, then the other locals that are live on entry.
  std::uint32_t headed_loop = kNoNode;
  bool is_join = false;   ///< Paths may meet here.
  bool has_pins = false;  ///< Some parameter is Pinned or has a pinned field.
};

struct Plan {
  FunctionId source{};
  Function function{};
  IdVector<BlockId, BlockFacts> blocks{};
  /// How a frame starts: with room for the locals, and then the literals of the steps.
  IdVector<LocalId, Partial> first_values{};
  IdVector<LocalId, Pinning> pinning{};
  IdVector<LocalId, bool> pins_variant{};  ///< Its constructor, while known, is part of every key.
  std::vector<LoopExtent> loops{};
  IdVector<LocalId, Pin> sources{};        ///< What each local is in the source.
  IdVector<LocalId, Steering> steering{};  ///< Only in a lifted program, as is the next.
  std::optional<std::uint32_t> frame_region{};

  /// The leaves of the local that key versions.
  LeafMask key_leaves(const TypeFacts& facts, LocalId local, TypeId type) const {
    return pinning[local] != Pinning::None ? facts.all_leaves(type) : facts.key_leaves(type);
  }
};

inline bool is_split(Op op) { return op == Op::Split || op == Op::Among; }

/// `pins` is increasing.
Plan make_plan(const Program& program, const TypeFacts& facts, const std::vector<Pin>& pins,
               const std::set<Pin>& found, FunctionId source, std::uint64_t loop_nesting);

}  // namespace stagecraft::widening
