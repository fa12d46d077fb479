#pragma once

#include <vector>

#include "core/graph.h"
#include "flow/ir.h"

namespace stagecraft::flow {

/// The one effect model. Every pass asks it before it moves or deletes an instruction.
struct Effects {
  bool reads = false;   ///< Memory or a global that may change.
  bool writes = false;  ///< Memory, a global or the host's state.
  bool leaves = false;  ///< It may raise, or never end.
  bool pinned = false;  ///< It is valid only after the checks, branches or call before it.

  bool is_removable() const { return !writes && !leaves; }
  /// Whether equal instructions give equal values.
  bool is_pure() const { return !reads && is_removable(); }
  /// Whether it may run where it did not before.
  bool is_speculable() const { return is_pure() && !pinned; }
};

inline Effects effects_of(const Function& function, const Instruction& instruction) {
  switch (instruction.kind) {
    case Kind::Constant:
    case Kind::Select: return {};
    case Kind::Scalar: {
      if (!has_trait(instruction.op, OpTrait::Divides) || is_float(instruction.type)) return {};
      const Instruction& divisor = function.values[instruction.inputs[1]];
      return {.pinned = divisor.kind != Kind::Constant || divisor.bits == 0};
    }
    case Kind::Parameter:
    case Kind::Result:
    case Kind::Caught: return {.pinned = true};
    case Kind::Check: return {.leaves = true};
    case Kind::Load:
      return {
          .reads = instruction.index != kReadOnly, .leaves = instruction.is_wild, .pinned = true};
    case Kind::MemorySize:
    case Kind::GetGlobal: return {.reads = true};
    case Kind::Store: return {.writes = true, .leaves = instruction.is_wild};
    case Kind::Fill:
    case Kind::SetGlobal: return {.writes = true};
    case Kind::Copy:
    case Kind::MemoryGrow: return {.reads = true, .writes = true};
    case Kind::Call:
    case Kind::HostCall: break;
  }
  return {.reads = true, .writes = true, .leaves = true};
}

/// A successor for each edge, in order.
Digraph block_graph(const Function& function);
/// Quick, since it does not ask whether the Call is reached.
bool may_call(const Function& function);
/// An edge for each Call in a reachable block.
Digraph call_graph(const Module& module);
/// The blocks that the entry reaches, in reverse postorder.
std::vector<BlockId> reachable_blocks(const Function& function);
/// As nodes of the call graph.
std::vector<std::uint32_t> entry_nodes(const Module& module);
/// The functions that an export reaches, increasing.
std::vector<FunctionId> reachable_functions(const Module& module);

}  // namespace stagecraft::flow
