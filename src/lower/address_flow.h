#pragma once

#include <vector>

#include "core/graph.h"
#include "flow/ir.h"

namespace stagecraft::flow {

/// How the U32 values of freshly lowered functions are passed on, with a node for each value and
/// each result. An array's address is only ever copied, or moved within the array by a slice.
class AddressFlow {
 public:
  /// Functions from `first_runtime` on are run-time support, through which nothing passes.
  AddressFlow(const Module& module, FunctionId first_runtime);

  std::uint32_t size() const { return size_; }
  std::uint32_t node(FunctionId id, ValueId value) const { return starts_[id] + index_of(value); }
  std::uint32_t result(FunctionId id, std::size_t position) const {
    return result_starts_[id] + static_cast<std::uint32_t>(position);
  }

  std::vector<Digraph::Edge> within_functions{};
  std::vector<Digraph::Edge> between_functions{};

 private:
  void link_block(const Module& module, FunctionId id, const Block& block);

  std::uint32_t size_ = 0;
  IdVector<FunctionId, std::uint32_t> starts_;
  IdVector<FunctionId, std::uint32_t> result_starts_;
};

}  // namespace stagecraft::flow
