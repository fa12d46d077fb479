// Wasm 2.0 has no tail calls, so those that can repeat must become jumps within one function.
#pragma once

#include <vector>

#include "core/program.h"

namespace stagecraft::flow {

/// Decides which Core functions become one function of the module.
///
/// A function that only one other reaches by tail calls joins it. One that several reach stands
/// alone, and a tail call to it is an ordinary call, unless it closes a cycle. A cycle with a few
/// ways in is copied for each; with more it is one function that is told where to start. So code
/// grows by a constant factor at most.
class TailGroups {
 public:
  explicit TailGroups(const Program& program);

  /// The functions that the entry reaches, increasing.
  const std::vector<FunctionId>& reachable() const { return reachable_; }
  /// For each group, the functions at which a call may start it.
  const std::vector<std::vector<FunctionId>>& heads() const { return heads_; }
  /// The group that a call of this head goes to, and the head's position there.
  std::pair<std::uint32_t, std::uint32_t> place_of(FunctionId head) const { return places_[head]; }
  bool is_jump(FunctionId caller, FunctionId tail_callee) const;
  /// Whether nothing but the host starts the entry's group, which is then the first.
  bool entry_runs_once() const { return entry_runs_once_; }

 private:
  void find_heads(const Program& program);
  void form_groups(FunctionId entry);

  std::vector<FunctionId> reachable_;
  std::vector<std::uint32_t> cycle_of_;
  IdVector<FunctionId, bool> is_head_;
  std::vector<std::vector<FunctionId>> heads_;
  IdVector<FunctionId, std::pair<std::uint32_t, std::uint32_t>> places_;
  bool entry_runs_once_ = true;
};

}  // namespace stagecraft::flow
