// The steps of `to_p1v0`: field pins, then operations and types, then control flow.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/program.h"

namespace stagecraft::p1v0_rewrite {

[[noreturn]] void refuse_wide_feature(const Program& source, OriginId origin,
                                      const std::string& feature,
                                      const std::string& policy = "r1-s5");

/// Whether each block is the target of a Jump.
IdVector<BlockId, bool> find_joins(const Function& function);

/// The unit with a pinned parameter for each pinned field that is passed, or nothing if it has
/// none.
std::optional<Unit> expose_field_pins(const Unit& unit);

/// Gives each wide type its P1V0 twin in another table: no field names, and arrays in region 0.
class TwinTypes {
 public:
  TwinTypes(const Program& source, TypeTable& target)
      : source_(source), target_(target), twins_(source.types.size(), kNo<TypeId>) {}

  /// Refuses at `origin` if there is none.
  TypeId twin_of(TypeId wide, OriginId origin);
  TypeId array() { return target_.array(kF64); }
  const TypeTable& target() const { return target_; }

 private:
  TypeId make_twin(TypeId wide, OriginId origin);

  const Program& source_;
  TypeTable& target_;
  IdVector<TypeId, TypeId> twins_;
};

/// Where a function goes in the P1V0 program.
struct Placement {
  FunctionId id = kNo<FunctionId>;
  /// P1V0 raises Bounds only by reading an array, so a function that has none may take its caller's
  /// as one more parameter.
  bool borrows_array = false;
};

/// The first parameter that is an array, or kNo.
LocalId array_parameter(const Program& program, const Function& function);

/// The function with only the types, operations and terminators of P1V0, and Jump. Its locals keep
/// their numbers.
Function expand_operations(const Program& source, FunctionId id, TwinTypes& types,
                           const IdVector<FunctionId, Placement>& placements);

/// Stores an expanded function as `id` of `unit`, and appends a function for each join point and
/// for each part that lies too deep.
void lift_join_points(Function function, const std::vector<LocalId>& pins, FunctionId id,
                      Unit& unit);

}  // namespace stagecraft::p1v0_rewrite
