#pragma once

#include <map>
#include <vector>

#include "core/program.h"
#include "lower/runtime.h"
#include "lower/shapes.h"
#include "lower/storage_plan.h"
#include "lower/tail_groups.h"

namespace stagecraft::flow {

/// What the lowering of all functions shares.
struct LoweringContext {
  const Program& program;
  const TailGroups& groups;
  Shapes& shapes;
  Runtime& runtime;
  const StoragePlan& storage;
  /// A called group is this function of the module, plus its number.
  std::uint32_t first_group = 0;
  /// The parameters of each group, with a list for each head.
  std::vector<Overlay> signatures{};
  std::map<std::size_t, std::vector<Bits>> constants{};  ///< The leaves of those in use.
  std::vector<std::uint32_t> state{};                    ///< The address of each variable.

  /// Calls a head on the leaves of its arguments.
  ValueId call(Builder& builder, FunctionId head, const Values& arguments) const {
    const auto [group, position] = groups.place_of(head);
    return builder.call(Kind::Call, first_group + group,
                        signatures[group].pack(builder, position, arguments));
  }
};

/// Lowers the functions of one group, and gives for each of its heads the block to start at. That
/// block's parameters are the leaves of the head's.
std::vector<BlockId> lower_group(LoweringContext& context, Builder& builder, std::uint32_t group);

}  // namespace stagecraft::flow
