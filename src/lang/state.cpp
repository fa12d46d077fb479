#include "lang/state.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/state.h"
#include "lang/lowering.h"

namespace stagecraft::lang {
namespace {

constexpr std::size_t kMaxStateInstances = 10'000;

class StateLending {
 public:
  StateLending(Syntax& syntax, Semantics& semantics) : syntax_(syntax), semantics_(semantics) {}

  void redirect_calls(std::uint32_t caller) {
    if (syntax_.functions[caller].kind == FunctionItem::Kind::Template) return;
    for (const Site& site : std::vector(semantics_.functions[caller].sites)) {
      const ExprId call = site.id;
      if (syntax_.expressions[call].kind != ExprKind::Call) continue;
      const auto& chosen = semantics_.functions[caller].handling.callees;
      const std::uint32_t callee =
          chosen.contains(call) ? chosen.at(call) : semantics_.expressions[call].index;
      const Span span = syntax_.expressions[call].span;
      Places places;
      for (std::size_t i = 0; i < syntax_.functions[callee].parameters.size(); ++i) {
        if (!is_written_back(syntax_, semantics_, callee, i)) continue;
        const ExprId argument = without_inout(syntax_, syntax_.expressions[call].children[i]);
        if (auto place = place_of(semantics_.functions[caller], argument)) places[i] = *place;
      }
      if (places.empty()) continue;
      const std::uint32_t instance = instance_of(callee, places, span);
      semantics_.functions[caller].handling.callees[call] = instance;
      semantics_.functions[caller].uses.push_back({instance, span});
    }
  }

 private:
  using Places = std::map<std::size_t, StatePlace>;

  /// Recursion is bounded by kMaxNesting.
  std::optional<StatePlace> place_of(const FunctionFacts& caller, ExprId id) const {
    const Expr& node = syntax_.expressions[id];
    const std::uint32_t index = semantics_.expressions[id].index;
    if (is_projection(node)) {
      if (is_slice(syntax_, node)) return std::nullopt;
      std::optional<StatePlace> place = place_of(caller, node.children[0]);
      if (place) place->steps.push_back(node.kind == ExprKind::Field ? index : Step());
      return place;
    }
    if (semantics_.variables[VariableId{index}].state) return StatePlace{VariableId{index}};
    for (const auto& [position, place] : caller.lent_state) {
      if (caller.parameters[position] == VariableId{index}) return place;
    }
    return std::nullopt;
  }

  /// It shares the body, and what is known of that, with the original.
  std::uint32_t instance_of(std::uint32_t item, const Places& places, Span span) {
    const auto added = static_cast<std::uint32_t>(syntax_.functions.size());
    const auto [entry, is_new] = instances_.try_emplace({item, places}, added);
    if (!is_new) return entry->second;
    if (instances_.size() > kMaxStateInstances) {
      syntax_.sources.fatal(
          "ProgramTooLarge",
          fmt::format("state is lent to functions in more than {} ways", kMaxStateInstances), span,
          "let the functions name the state themselves");
    }
    FunctionItem function = syntax_.functions[item];
    function.is_entry = false;
    syntax_.functions.push_back(std::move(function));
    FunctionFacts facts = semantics_.functions[item];
    facts.definition = added;
    facts.lent_state.insert(places.begin(), places.end());
    for (const auto& [position, place] : places) {
      facts.uses.push_back({*semantics_.variables[place.variable].state, span});
      refuse_capture(facts.parameters[position], span);
    }
    semantics_.functions.push_back(std::move(facts));
    return added;
  }

  void refuse_capture(VariableId parameter, Span span) const {
    for (const auto& handle : semantics_.handles) {
      if (!handle.second.captures.contains(parameter)) continue;
      syntax_.sources.fatal(
          "InvalidState",
          fmt::format("state cannot be lent as `{}`, because a handler uses that parameter",
                      semantics_.variables[parameter].name.text),
          span, "let the handler name the state itself");
    }
  }

  using Step = std::optional<std::uint32_t>;

  Syntax& syntax_;
  Semantics& semantics_;
  std::map<std::pair<std::uint32_t, Places>, std::uint32_t> instances_;
};

}  // namespace

void lend_state_in_place(Syntax& syntax, Semantics& semantics) {
  StateLending lending(syntax, semantics);
  for (std::uint32_t item = 0; item < syntax.functions.size(); ++item) lending.redirect_calls(item);
}

StatePart add_state(Module& module, const std::string& name, TypeId type, const Value& initial) {
  const TypeTable& types = module.program.types;
  StatePart part{type, static_cast<std::uint32_t>(module.state.size())};
  if (types[type].kind != TypeKind::Tuple) {
    module.state.push_back(make_state_variable(types, name, retype(initial, types, type)));
  }
  for (const Field& field : types[type].fields) {
    const std::size_t at = part.fields.size();
    const std::string step = field.name.empty() ? std::to_string(at) : field.name;
    part.fields.push_back(add_state(module, name + "." + step, field.type, initial.fields()[at]));
  }
  return part;
}

/// The parameter takes the indices on the way to its place, and nothing else.
void Lowering::bind_to_state(VariableId parameter, const StatePlace& place) {
  const Span span = semantics_.variables[parameter].name.span;
  Path& path = lent_state_[parameter] = {.variable = place.variable, .span = span};
  for (const std::optional<std::uint32_t> field : place.steps) {
    path.steps.push_back({.field = field.value_or(0), .span = span});
    if (!field) path.steps.back().index = builder_.add_parameter(kI64, span);
  }
}

Operand Lowering::read_state(const StatePart& part, Span span) {
  if (module_.program.types[part.type].kind != TypeKind::Tuple) {
    const Operand read = builder_.emit({.op = Op::StateGet, .index = part.index}, part.type, span);
    builder_.label(read, module_.state[part.index].name);
    return read;
  }
  std::vector<Operand> fields;
  for (const StatePart& field : part.fields) fields.push_back(read_state(field, span));
  return aggregates_.construct(part.type, 0, std::move(fields), span);
}

void Lowering::write_state(const StatePart& part, const Operand& operand, Span span) {
  const TypeKind kind = module_.program.types[part.type].kind;
  if (kind == TypeKind::Array && aggregates_.is_vector(part.type)) {
    aggregates_.take_over(read_state(part, span), operand, span);
  } else if (kind == TypeKind::Array) {
    module_.syntax.sources.error(
        "NotAssignable",
        fmt::format("the array `{}` is state, which stays in its place and cannot be replaced",
                    module_.state[part.index].name),
        span, "assign its elements, or make it a `Vec`");
  } else if (kind != TypeKind::Tuple) {
    builder_.emit({.op = Op::StateSet, .index = part.index, .operands = {operand}}, kUnit, span);
  }
  for (std::uint32_t at = 0; at < part.fields.size(); ++at)
    write_state(part.fields[at], aggregates_.project(operand, at, span), span);
}

/// The part of the state that the path's first fields lead to. Those are taken off the path.
const StatePart* Lowering::enter_state(Path& path) const {
  if (path.variable == kNo<VariableId>) return nullptr;
  const std::optional<std::uint32_t> item = semantics_.variables[path.variable].state;
  if (!item) return nullptr;
  const StatePart* part = &module_.items[*item].state;
  auto step = path.steps.begin();
  for (; step != path.steps.end() && !step->index; ++step) part = &part->fields[step->field];
  path.steps.erase(path.steps.begin(), step);
  path.variable = kNo<VariableId>;
  return part;
}

}  // namespace stagecraft::lang
