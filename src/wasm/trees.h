// Decides which values stay on Wasm's operand stack, as parts of expression trees.
#pragma once

#include "flow/ir.h"
#include "wasm/layout.h"

namespace stagecraft::wasm {

enum class Placement : std::uint8_t {
  Absent,     ///< Unused, a constant, or a cast that changes no bits.
  Inline,     ///< Computed where its one user needs it.
  Local,      ///< Computed in its place, and kept in a local.
  Statement,  ///< Run in its place for its effect alone.
};

/// Keeps the native stack of whoever walks a tree, and the engine's operand stack, small.
inline constexpr std::uint8_t kMaxTreeDepth = 24;

struct Trees {
  IdVector<flow::ValueId, Placement> placements{};
  /// The value that holds each one's bits: itself, or the operand of a free cast.
  IdVector<flow::ValueId, flow::ValueId> sources{};
};

Trees form_trees(const flow::Function& function, const Layout& layout);

/// Visits each value that the tree of `operand` reads from a local.
template <class Visit>
void for_each_local_read(const flow::Function& function, const Trees& trees, flow::ValueId operand,
                         const Visit& visit) {
  const flow::ValueId value = trees.sources[operand];
  if (trees.placements[value] == Placement::Local) visit(value);
  if (trees.placements[value] != Placement::Inline) return;
  for (const flow::ValueId inner : function.operands(value)) {
    for_each_local_read(function, trees, inner, visit);
  }
}

/// Whether Wasm's division would trap where the flow graph's wraps: the minimum by -1.
bool may_overflow_division(const flow::Function& function, const flow::Instruction& instruction);

}  // namespace stagecraft::wasm
