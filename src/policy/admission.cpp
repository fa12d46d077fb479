#include "policy/admission.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "core/analysis.h"
#include "core/features.h"
#include "core/printer.h"

namespace stagecraft {
namespace {

using Violation = std::optional<Diagnostic>;

CallStructure analyze_calls(const Program& program) {
  const Digraph graph = call_graph(program);
  const Components components = strong_components(graph);
  CallStructure calls;
  calls.is_recursive.resize(graph.size());
  std::vector<bool> function_seen(graph.size());
  std::set<std::uint32_t> cycles;
  std::vector<std::uint32_t> pending{index_of(program.entry)};
  while (!pending.empty()) {
    const std::uint32_t function = pending.back();
    pending.pop_back();
    if (function_seen[function]) continue;
    function_seen[function] = true;
    calls.reachable.push_back(id_at<FunctionId>(function));

    const std::uint32_t component = components.of_node[function];
    calls.is_recursive[id_at<FunctionId>(function)] = components.is_cyclic[component];
    if (components.is_cyclic[component]) cycles.insert(component);
    calls.recursive_components = static_cast<std::uint32_t>(cycles.size());

    const auto successors = graph.successors(function);
    const std::set<std::uint32_t> callees(successors.begin(), successors.end());
    calls.distinct_edges += callees.size();
    pending.insert(pending.end(), callees.rbegin(), callees.rend());
  }
  return calls;
}

bool value_holds_array(const TypeTable& types, const Value& value) {
  if (!types.holds_array(value.type())) return false;
  if (types[value.type()].kind == TypeKind::Array) return true;
  return std::ranges::any_of(value.fields(),
                             [&](const Value& field) { return value_holds_array(types, field); });
}

/// Looks for the first violation of one policy, in the order that the frozen policies fix.
class Admission {
 public:
  Admission(const Program& source, const CallStructure& calls, const Policy& policy)
      : source_(source), calls_(calls), policy_(policy), admits_(policy.admits) {}

  Violation check(const Request& request, const AdmissionProgress& progress) const {
    if (source_.profile > admits_.profile) {
      return Diagnostic{
          "UnsupportedProfile",
          fmt::format("the program is in the wide profile, and {} admits only P1V0", policy_.name)};
    }
    for (const FeatureUse& use : find_features(source_)) {
      if (std::ranges::count(admits_.features, use.feature) != 0) continue;
      return Diagnostic{"UnsupportedFeature",
                        fmt::format("{} needs the feature \"{}\", which {} does not admit",
                                    use.what, feature_name(use.feature), policy_.name),
                        use.place};
    }
    if (admits_.whole_profile) return std::nullopt;
    for (const FunctionId function : calls_.reachable) {
      if (Violation found = check_function(function)) return found;
      progress.function_passed(function);
    }
    progress.calls_analyzed(calls_);
    if (Violation found = check_recursion()) return found;
    return check_slots(request);
  }

 private:
  Diagnostic violation(const char* code, FunctionId function, const std::string& what,
                       OriginId origin = {}) const {
    return {code,
            fmt::format("function {} {}, which {} does not admit", function_name(source_, function),
                        what, policy_.name),
            place_in_function(source_, function, origin)};
  }

  Violation check_function(FunctionId id) const {
    const Function& function = source_.functions[id];
    for (const std::uint32_t region : function.regions) {
      if (admits_.arrays && region == 0) continue;
      return violation("UnsupportedRegionParameters", id,
                       fmt::format("takes the array region {}", region));
    }
    for (const ErrorTag effect : function.effects) {
      if (admits_.arrays && effect == ErrorTag::Bounds) continue;
      const char* cause = effect == ErrorTag::Overflow ? " of Checked arithmetic" : "";
      return violation(
          "UnsupportedEffects", id,
          fmt::format("has the effect Error({}){}", error_name(source_, effect), cause));
    }
    return check_types(id);
  }

  // In a verified function, each form that a policy leaves out needs an effect or a type that it
  // leaves out too, so the forms themselves need no check.
  Violation check_types(FunctionId id) const {
    const Function& function = source_.functions[id];
    for (const LocalId parameter : function.parameters()) {
      if (Violation found = check_local(id, parameter)) return found;
    }
    if (!admits_type(function.result)) {
      return violation("UnsupportedType", id,
                       "returns " + print_type(source_.types, function.result));
    }
    for (const BlockId block : blocks_in_order(function)) {
      for (const Instruction& let : function.blocks[block].instructions) {
        if (Violation found = check_local(id, let.result)) return found;
      }
    }
    return std::nullopt;
  }

  Violation check_local(FunctionId id, LocalId local) const {
    const Function& function = source_.functions[id];
    const TypeId type = function.locals[local].type;
    if (admits_type(type)) return std::nullopt;
    return violation("UnsupportedType", id,
                     fmt::format("binds {} of type {}", local_name(source_, function, local),
                                 print_type(source_.types, type)),
                     function.locals[local].origin);
  }

  bool admits_type(TypeId type) const {
    if (source_.types.holds_array(type)) return admits_.arrays;
    return is_scalar(type) || admits_.aggregates;
  }

  Violation check_recursion() const {
    const std::optional<std::uint32_t>& limit = admits_.recursive_components;
    if (!limit || calls_.recursive_components <= *limit) return std::nullopt;
    constexpr std::size_t kMostNamed = 8;
    std::string names;
    std::size_t count = 0;
    for (const FunctionId function : calls_.reachable) {
      if (!calls_.is_recursive[function] || ++count > kMostNamed) continue;
      names += (names.empty() ? "" : ", ") + function_name(source_, function);
    }
    return Diagnostic{
        "MultipleRecursiveComponents",
        fmt::format("the call graph has {} recursive components (in {}{}), and {} admits {}",
                    calls_.recursive_components, names, count > kMostNamed ? " and more" : "",
                    policy_.name, *limit)};
  }

  Violation check_slots(const Request& request) const {
    const Function& entry = source_.functions[source_.entry];
    for (std::size_t i = 0; i < request.slots.size(); ++i) {
      if (!request.slots[i] || !value_holds_array(source_.types, *request.slots[i])) continue;
      const LocalId parameter = entry.parameters()[i];
      return violation("InvalidEntrySlot", source_.entry,
                       "is given a static array in " + local_name(source_, entry, parameter),
                       entry.locals[parameter].origin);
    }
    return std::nullopt;
  }

  const Program& source_;
  const CallStructure& calls_;
  const Policy& policy_;
  const Admits& admits_;
};

}  // namespace

CallStructure admit(const Program& source, const Policy& policy, const Request& request,
                    const AdmissionProgress& progress) {
  CallStructure calls = analyze_calls(source);
  Violation violation = Admission(source, calls, policy).check(request, progress);
  if (!violation) return calls;
  if (const Policy* other = first_policy_that_admits(source, request, policies().front())) {
    violation->message +=
        fmt::format("; the first policy that admits the program is {}", other->name);
    violation->remedy = "pass --policy " + policy_flag_name(*other);
  }
  throw Refusal(std::move(*violation));
}

const Policy* first_policy_that_admits(const Program& source, const Request& request,
                                       const Policy& from) {
  const CallStructure calls = analyze_calls(source);
  for (const Policy& policy : policies().subspan(&from - policies().data())) {
    if (!Admission(source, calls, policy).check(request, {})) return &policy;
  }
  return nullptr;
}

}  // namespace stagecraft
