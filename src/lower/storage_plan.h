#pragma once

#include <set>

#include "core/program.h"

namespace stagecraft::flow {

/// Where a program's arrays live.
struct StoragePlan {
  /// The arena frees only the youngest arrays. Where that is not enough, a heap takes its place.
  bool has_heap = false;
  /// The array types whose elements hold arrays that the program stores or writes.
  std::set<TypeId> containers{};
  /// The element types of those arrays, inner and outer. Their addresses pass through memory.
  std::set<TypeId> stored_elements{};
};

StoragePlan plan_storage(const Program& program, const std::vector<FunctionId>& reachable);

}  // namespace stagecraft::flow
