#include "rewrite/to_p1v0.h"

#include <algorithm>

#include "core/analysis.h"
#include "core/effects.h"
#include "core/printer.h"
#include "rewrite/p1v0_steps.h"

namespace stagecraft {
namespace p1v0_rewrite {

void refuse_wide_feature(const Program& source, OriginId origin, const std::string& feature,
                         const std::string& policy) {
  refuse("UnsupportedProfileFeature",
         feature + " is outside profile P1V0, which policies r1-s1 to r1-s4 use",
         source.debug.place(origin), "use --policy " + policy);
}

LocalId array_parameter(const Program& program, const Function& function) {
  for (const LocalId parameter : function.parameters()) {
    if (program.types[function.locals[parameter].type].kind == TypeKind::Array) return parameter;
  }
  return kNo<LocalId>;
}

TypeId TwinTypes::twin_of(TypeId wide, OriginId origin) {
  if (twins_[wide] == kNo<TypeId>) twins_[wide] = make_twin(wide, origin);
  return twins_[wide];
}

TypeId TwinTypes::make_twin(TypeId wide, OriginId origin) {
  if (wide == kUnit || wide == kBool || wide == kI64 || wide == kF64) return wide;
  if (wide == kMark) return kUnit;  // P1V0 makes no arrays, so there is nothing to release.
  const Type& type = source_.types[wide];
  if (type.element == kF64 && type.mutability == Mutability::Read) return array();
  if (is_leaf(wide) || type.kind == TypeKind::Array || source_.types.is_recursive(wide)) {
    refuse_wide_feature(source_, origin, "the type " + print_type(source_.types, wide),
                        (wide == kF32 || type.element == kF32) ? "r1-s6" : "r1-s5");
  }

  const auto positional = [&](const std::vector<Field>& fields) {
    std::vector<Field> twins;
    for (const Field& field : fields) twins.push_back({twin_of(field.type, origin)});
    return twins;
  };
  Type twin{.kind = type.kind, .fields = positional(type.fields)};
  if (type.kind == TypeKind::Sum) twin.name = type.name;
  for (const Constructor& constructor : type.constructors) {
    twin.constructors.push_back({constructor.name, positional(constructor.fields)});
  }
  return target_.intern(std::move(twin));
}

}  // namespace p1v0_rewrite

Unit to_p1v0(const Unit& unit) {
  if (!unit.program.exports.empty() || !unit.program.state.empty()) {
    refuse("UnsupportedProfileFeature", "exports and state are outside profile P1V0",
           place_in_function(unit.program, unit.program.entry), "use --policy r1-s6");
  }
  const std::optional<Unit> exposed = p1v0_rewrite::expose_field_pins(unit);
  const Unit& wide = exposed ? *exposed : unit;
  const Program& source = wide.program;
  const std::vector<std::uint32_t> reachable =
      reverse_postorder(call_graph(source), index_of(source.entry));
  const auto has_array = [&](const Function& function) {
    return p1v0_rewrite::array_parameter(source, function) != kNo<LocalId>;
  };
  const bool can_lend = has_array(source.functions[source.entry]);
  IdVector<FunctionId, p1v0_rewrite::Placement> placements(source.functions.size());
  Unit rewritten{.static_parameters = unit.static_parameters};
  Program& program = rewritten.program;
  for (const std::uint32_t index : reachable) {
    const Function& function = source.functions[id_at<FunctionId>(index)];
    // Rows pass to callers, so the caller of a borrower has an array or borrows one too.
    const bool borrows = can_lend && !has_array(function) &&
                         std::ranges::binary_search(function.effects, ErrorTag::Bounds);
    placements[id_at<FunctionId>(index)] = {program.functions.add({}), borrows};
  }
  IdVector<FunctionId, std::vector<LocalId>> pins(source.functions.size());
  for (const Pin& pin : wide.pins) pins[pin.function].push_back(pin.parameter);

  p1v0_rewrite::TwinTypes types(source, program.types);
  for (const std::uint32_t index : reachable) {
    const auto id = id_at<FunctionId>(index);
    p1v0_rewrite::lift_join_points(p1v0_rewrite::expand_operations(source, id, types, placements),
                                   pins[id], placements[id].id, rewritten);
  }
  program.profile = Profile::P1V0;
  program.entry = placements[source.entry].id;
  program.debug = source.debug;
  infer_effects(program);
  std::ranges::sort(rewritten.pins);
  return rewritten;
}

}  // namespace stagecraft
