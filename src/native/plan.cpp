#include "native/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/abi.h"
#include "flow/analysis.h"

namespace stagecraft::native {

Plan::Plan(const Program& program, const flow::Module& graph, const std::string& prefix, bool debug)
    : module(graph),
      surface(program, prefix),
      places(program.debug),
      is_debug(debug),
      functions(flow::reachable_functions(graph)),
      names(graph.functions.size()) {
  if (!module.static_arrays.empty() || module.heap_address != UINT32_MAX) memory = Memory::Fixed;
  for (const FunctionId id : functions) {
    const flow::Function& function = module.functions[id];
    const std::string name = as_identifier(function.name);
    names[id] = surface.global(
        fmt::format("f{}_{}", index_of(id), name.substr(0, name.find_last_not_of('_') + 1)));
    for (const flow::Instruction& value : function.values) {
      if (value.kind == flow::Kind::MemorySize || value.kind == flow::Kind::MemoryGrow)
        memory = Memory::Growing;
      has_floats = has_floats || is_float(value.type);
    }
  }
  const auto is_nested = [&](const Part& part) { return program.types.is_nested(part.type); };
  for (const Signature& entry : surface.entries) {
    std::vector<std::size_t>& found = addresses.emplace_back();
    for (std::size_t at = 0; at < entry.takes.size(); ++at) {
      if (entry.takes[at].is_array()) found.push_back(at + found.size());
    }
    most_loans = std::max(most_loans, found.size());
    takes_nested = takes_nested || std::ranges::any_of(entry.takes, is_nested);
    has_scraps = has_scraps || takes_nested || std::ranges::any_of(entry.gives, is_nested);
  }
  lenders = find_lenders(module, addresses, takes_nested);
}

const std::string& Plan::outcome_type(const std::vector<TypeId>& results) {
  std::string members = "uint32_t error;";
  for (std::size_t at = 0; at < results.size(); ++at)
    members += fmt::format(" {} r{};", variable_type(results[at]), at);
  const auto [found, is_new] = outcome_types_.try_emplace(members);
  if (is_new) {
    found->second = surface.global(fmt::format("outcome{}", outcome_types_.size()));
    outcome_declarations += fmt::format("typedef struct {{ {} }} {};\n", members, found->second);
  }
  return found->second;
}

std::string Plan::memory_start() const {
  return memory == Memory::Constant ? "(unsigned char *)" + surface.prefix + "_constants"
                                    : "in->own.memory";
}

std::uint32_t status_of(ErrorTag error) {
  if (error == flow::kOutOfFuel) return index_of(abi::ErrorCode::Fuel);
  if (error == flow::kOutOfMemory) return index_of(abi::ErrorCode::Memory);
  if (error == ErrorTag::Host) return kHostErrorCode;
  const std::uint32_t id =
      std::max(index_of(error), index_of(ErrorTag::FirstUser)) - index_of(ErrorTag::FirstUser);
  return index_of(abi::error_code(error)) + 256 * id;
}

std::string_view variable_type(TypeId type) {
  constexpr std::array<std::string_view, 5> kNames{"uint32_t", "uint64_t", "double", "float",
                                                   "uint32_t"};
  return kNames[index_of(abi::wasm_type(type))];
}

}  // namespace stagecraft::native
