#pragma once

#include <map>
#include <vector>

#include "core/program.h"
#include "lower/runtime.h"
#include "lower/shapes.h"
#include "lower/tail_groups.h"

namespace stagecraft::flow {

/// How a function that is told where to start takes its arguments: after the head's position come
/// slots, which the heads share by type.
class SharedSignature {
 public:
  SharedSignature(const Program& program, Shapes& shapes, const std::vector<FunctionId>& heads);

  const std::vector<TypeId>& parameters() const { return parameters_; }
  /// The parameter that carries each leaf of a head's arguments.
  const std::vector<std::uint32_t>& slots(std::uint32_t head) const { return slots_[head]; }

 private:
  std::vector<TypeId> parameters_;
  std::vector<std::vector<std::uint32_t>> slots_;
};

/// What the lowering of all functions shares.
struct LoweringContext {
  const Program& program;
  const TailGroups& groups;
  Shapes& shapes;
  Runtime& runtime;
  std::uint32_t first_group = 0;  ///< The function of the module that the first group becomes.
  std::vector<SharedSignature> signatures{};             ///< By group.
  std::map<std::size_t, std::vector<Bits>> constants{};  ///< The leaves of those in use.

  /// Calls a head on the leaves of its arguments.
  ValueId call(Builder& builder, FunctionId head, const Values& arguments) const;
};

}  // namespace stagecraft::flow
