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

  /// The functions that an entry reaches, increasing.
  const std::vector<FunctionId>& reachable() const { return reachable_; }
  /// For each group, the functions at which a call may start it.
  const std::vector<std::vector<FunctionId>>& heads() const { return heads_; }
  /// The group that a call of this head goes to, and the head's position there.
  std::pair<std::uint32_t, std::uint32_t> place_of(FunctionId head) const { return places_[head]; }
  bool is_jump(FunctionId caller, FunctionId tail_callee) const;
  /// The first groups each belong to an entry, and nothing but the host starts them.
  std::uint32_t entry_groups() const { return entry_groups_; }

 private:
  std::vector<bool> find_heads(const Program& program, const std::vector<std::uint32_t>& entries);
  void form_groups(const std::vector<std::uint32_t>& entries, const std::vector<bool>& is_called);

  std::vector<FunctionId> reachable_;
  std::vector<std::uint32_t> cycle_of_;
  IdVector<FunctionId, bool> is_head_;
  std::vector<std::vector<FunctionId>> heads_;
  IdVector<FunctionId, std::pair<std::uint32_t, std::uint32_t>> places_;
  std::uint32_t entry_groups_ = 0;
};

}  // namespace stagecraft::flow
