#include "lift/lift_survey.h"

#include <algorithm>

#include "core/graph.h"
#include "lift/intrinsics.h"

namespace stagecraft::lift {
namespace {

/// In bytes of code. A larger function is lifted only if it dispatches or is annotated.
constexpr std::size_t kLargestHelper = 4096;

struct Contents {
  bool has_switch = false;
  bool has_loop = false;
  bool starts_guest = false;  ///< It opens a context or pins, so it is a whole interpreter.
  bool is_annotated = false;
};

bool has_references(const std::vector<ValueType>& types) {
  return std::ranges::any_of(types, is_reference);
}

bool has_references(const FunctionType& type) {
  return has_references(type.parameters) || has_references(type.results);
}

bool is_obstacle(const Module& module, const WasmInstruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::TryTable:
    case Opcode::ThrowRef:
    case Opcode::RefIsNull: return true;
    case Opcode::Block:
    case Opcode::Loop:
    case Opcode::If:
    case Opcode::Try: return has_references(instruction.block.in(module));
    case Opcode::Catch:
    case Opcode::Throw:
      return has_references(module.signatures[module.tags[instruction.index].signature]);
    default: break;
  }
  if (instruction.info().is_plain) return false;
  const std::optional<FunctionType> type = instruction_type(module, instruction);
  return type && has_references(*type);
}

/// The annotations that an unspecialized helper could not carry out.
bool binds_to_caller(std::string_view field) {
  static constexpr std::array<std::string_view, 9> kFields{
      "update.context", "pop.context", "specialize.value",           "read.reg", "write.reg",
      "registers",      "forget",      "read.specialization.global", "split"};
  return std::ranges::count(kFields, field) != 0;
}

}  // namespace

std::vector<FunctionSurvey> survey_functions(const Module& module) {
  const auto count = static_cast<std::uint32_t>(module.functions.size());
  std::vector<FunctionSurvey> surveys(count);
  std::vector<Contents> contents(count);
  std::vector<Digraph::Edge> calls;
  for (std::uint32_t id = 0; id < count; ++id) {
    const WasmFunction& function = module.functions[id];
    if (const WasmImport* import = module.import_of(id)) {
      if (is_intrinsic(*import)) surveys[id].role = Role::Intrinsic;
      continue;
    }
    std::optional<std::uint32_t>& obstacle = surveys[id].obstacle;
    if (has_references(module.type_of(id)) || has_references(function.locals))
      obstacle = function.offset;
    for (Cursor code = code_of(function); !code.at_end();) {
      const WasmInstruction instruction = read_instruction(code);
      if (!obstacle && is_obstacle(module, instruction)) obstacle = instruction.offset;
      contents[id].has_switch |= instruction.opcode == Opcode::BrTable;
      contents[id].has_loop |= instruction.opcode == Opcode::Loop;
      if (instruction.opcode == Opcode::Call) calls.emplace_back(id, instruction.index);
    }
  }

  const Components components = strong_components(Digraph(count, calls));
  const auto component_of = [&](std::uint32_t id) { return components.of_node[id]; };
  const auto is_required = [&](std::uint32_t id) {
    return contents[id].is_annotated && !contents[id].starts_guest && !surveys[id].obstacle &&
           !components.is_cyclic[component_of(id)];
  };
  // Callees come first.
  std::ranges::stable_sort(calls, {}, [&](const auto& call) { return component_of(call.first); });
  for (const auto& [caller, callee] : calls) {
    if (surveys[callee].role == Role::Intrinsic) {
      const std::string& field = module.import_of(callee)->field;
      contents[caller].starts_guest |= field == "push.context" || field == "pin";
      contents[caller].is_annotated |= binds_to_caller(field);
    } else {
      contents[caller].is_annotated |= is_required(callee);
    }
  }
  for (std::uint32_t id = 0; id < count; ++id) {
    if (module.import_of(id) != nullptr || surveys[id].obstacle) continue;
    const Contents& has = contents[id];
    const bool is_worth_trying = components.is_cyclic[component_of(id)]
                                     ? has.has_switch && has.has_loop && !has.starts_guest
                                     : has.has_switch || has.starts_guest ||
                                           module.functions[id].code.size() <= kLargestHelper;
    if (is_worth_trying) surveys[id].role = Role::Optional;
    if (is_required(id)) surveys[id].role = Role::Required;
  }
  return surveys;
}

}  // namespace stagecraft::lift
