#include "core/features.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/analysis.h"
#include "core/printer.h"
#include "core/text.h"
#include "core/type_shape.h"

namespace stagecraft {
namespace {

// These list every kind, so that a new one cannot join a released feature unnoticed.

Feature feature_of(TypeKind kind) {
  using enum TypeKind;
  switch (kind) {
      // clang-format off
    case Unit: case Bool: case I8: case I16: case I32: case I64: case U8: case U16: case U32:
    case U64: case F64: case Cell: case Mark: case HostError: case Tuple: case Sum: case Array: break;
      // clang-format on
    case F32: return Feature::Float32;
  }
  return Feature::Wide;
}

Feature feature_of(Exit kind) {
  using enum Exit;
  switch (kind) {
      // clang-format off
    case Return: case TailCall: case If: case Case: case Jump: case Switch: case Try: case Raise:
    case Unreachable: break;
      // clang-format on
  }
  return Feature::Wide;
}

}  // namespace

std::string_view feature_name(Feature feature) {
#define STAGECRAFT_NAME(name, text) text,
  static constexpr std::array kNames{STAGECRAFT_FEATURES(STAGECRAFT_NAME)};
#undef STAGECRAFT_NAME
  return kNames[index_of(feature)];
}

std::vector<FeatureUse> find_features(const Program& program) {
  if (program.profile == Profile::P1V0) return {};
  std::vector<FeatureUse> uses;
  FunctionId within = program.entry;
  const auto note = [&](Feature feature, OriginId origin, const auto& describe) {
    if (std::ranges::count(uses, feature, &FeatureUse::feature) != 0) return;
    uses.push_back({feature, describe(), program.debug.place(origin)});
    uses.back().place.description = "function " + printable_name(function_name(program, within));
  };
  IdVector<TypeId, bool> is_noted(program.types.size(), false);
  const auto note_type = [&](TypeId root, OriginId origin) {
    for_each_new_type(program.types, root, is_noted, [&](TypeId type) {
      note(feature_of(program.types[type].kind), origin,
           [&] { return "the type " + print_type(program.types, type); });
    });
  };

  note(Feature::Wide, entry_of(program).origin, [] { return "wide Core"; });
  note_type(program.error_type, {});
  if (!program.exports.empty())
    note(Feature::Exports, entry_of(program).origin, [] { return "this export"; });
  for (const Import& import : program.imports) {
    note_type(import.result, {});
    for (const TypeId parameter : import.parameters) {
      note_type(parameter, {});
      if (is_scalar(parameter)) continue;
      note(Feature::HostArrays, {},
           [&] { return "the host function " + printable_name(import.name); });
    }
  }
  for (const FunctionId id : program.functions.ids()) {
    const Function& function = program.functions[within = id];
    note_type(function.result, function.origin);
    for (const Local& local : function.locals) note_type(local.type, local.origin);
    for (const Block& block : function.blocks) {
      for (const Instruction& each : block.instructions) {
        note(op_info(each.op).feature, each.origin,
             [&] { return fmt::format("`{}`", spelling(each.op)); });
        if (stores_arrays(program, function, each))
          note(Feature::NestedArrays, each.origin, [] { return "an array of arrays"; });
        if (each.is_kept)
          note(Feature::SpecializerAdvice, each.origin, [] { return "a kept call"; });
        for (const Operand& operand : each.operands)
          note_type(type_of(program, function, operand), each.origin);
      }
      const Terminator& exit = block.terminator;
      note(feature_of(exit.kind), exit.origin, [] { return "this branch"; });
      for (const Operand& operand : exit.operands)
        note_type(type_of(program, function, operand), exit.origin);
    }
  }
  for (const StateVariable& variable : program.state) {
    note(Feature::State, {}, [&] { return "the state " + printable_name(variable.name); });
    note_type(variable.initial.type(), {});
  }
  return uses;
}

}  // namespace stagecraft
