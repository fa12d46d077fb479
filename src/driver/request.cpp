#include "driver/request.h"

#include <fmt/format.h>

#include <algorithm>

#include "artifacts/files.h"
#include "artifacts/values.h"
#include "core/analysis.h"
#include "core/codec.h"
#include "core/printer.h"
#include "policy/budgets.h"

namespace stagecraft {
namespace {

std::vector<std::size_t> require_parameters(const Input& input, const std::string& name) {
  if (auto found = find_parameters(input.program(), name); !found.empty()) return found;
  refuse("UnknownParameter", fmt::format("the entry has no parameter {}", Json(name).text()), {},
         "its parameters are " + open_parameters(input.program(), input.bound));
}

/// A variable of a loop is a parameter of several blocks, and all of them have its name.
void add_pins_in(const Program& program, FunctionId id, const std::string& variable,
                 std::vector<Pin>& pins) {
  const Function& function = program.functions[id];
  for (std::size_t i = 0; i < function.parameters().size(); ++i) {
    if (variable == std::to_string(i)) pins.push_back({id, function.parameters()[i]});
  }
  std::vector<BlockId> joins{kEntryBlock};
  for (const Block& block : function.blocks) {
    if (block.terminator.kind == Exit::Jump) joins.push_back(block.terminator.targets[0]);
  }
  for (const BlockId join : joins) {
    for (const LocalId local : function.blocks[join].parameters) {
      if (local_name(program, function, local) == variable) pins.push_back({id, local});
    }
  }
}

/// "FUNCTION:VARIABLE", or a variable alone for every function that has one.
void add_pins(const Program& program, const std::string& text, std::vector<Pin>& pins) {
  const std::size_t separator = text.find_last_of(":.");
  const std::string owner = separator == text.npos ? "" : text.substr(0, separator);
  const std::size_t before = pins.size();
  for (const FunctionId id : program.functions.ids()) {
    const std::string name = function_name(program, id);
    // In P1V0 a loop of `main` is a function of its own, named "main.SOMETHING".
    if (owner.empty() || owner == name || name.starts_with(owner + ".") ||
        owner == std::to_string(program.functions[id].wire_id)) {
      add_pins_in(program, id, text.substr(separator + 1), pins);
    }
  }
  if (pins.size() == before) {
    refuse("UnknownPin",
           fmt::format("{} names no parameter and no variable that a loop or branch assigns",
                       Json(text).text()),
           {}, "write FUNCTION:VARIABLE with the names that `specialize show` prints");
  }
}

void require_statics(const Unit& unit, const Slots& slots) {
  const Program& program = unit.program;
  for (const std::uint32_t position : unit.static_parameters) {
    if (slots[position]) continue;
    const std::string name = parameter_name(program, position);
    const SlotParameter parameter = slot_parameters(program)[position];
    refuse("MissingStaticValue", fmt::format("the static parameter `{}` has no value", name),
           place_in_function(program, parameter.function, parameter.local.origin),
           fmt::format("add --static {0}=VALUE or --static {0}=@FILE", name));
  }
}

}  // namespace

std::string open_parameters(const Program& program, const Slots& slots, std::size_t first) {
  std::vector<std::string> open;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i]) continue;
    open.push_back(parameter_name(program, first + i) + ": " +
                   print_type(program.types, parameter_type(program, first + i)));
  }
  return fmt::format("({})", fmt::join(open, ", "));
}

Budgets budgets_for(const Policy& policy, const Settings& settings) {
  Budgets budgets = policy.defaults;
  for (const BudgetValue& budget : settings.budgets) {
    set_budget_field(policy, budgets, budget.field, budget.value);
  }
  return budgets;
}

std::vector<std::string> static_files(const std::vector<StaticValue>& statics) {
  std::vector<std::string> paths;
  for (const StaticValue& given : statics) {
    if (given.form == StaticValue::Form::File) paths.push_back(given.text);
  }
  return paths;
}

Value read_static(const StaticValue& given, const TypeTable& types, TypeId type) {
  const std::string label = "--static " + given.name;
  if (given.form == StaticValue::Form::Literal) {
    return value_from_literal(given.text, label, types, type);
  }
  if (given.form == StaticValue::Form::Canonical) {
    return decode_value(as_bytes(given.text), types, type);
  }
  if (given.form == StaticValue::Form::File) {
    return value_from_file(read_file(given.text), given.text, types, type);
  }
  return value_from_file({given.text.begin(), given.text.end()}, label, types, type);
}

std::string parameter_name(const Program& program, std::size_t slot) {
  const std::string& name = program.debug.names[slot_parameters(program)[slot].local.name];
  return name.empty() ? std::to_string(slot) : name;
}

std::vector<std::size_t> find_parameters(const Program& program, const std::string& name) {
  const std::vector<SlotParameter> parameters = slot_parameters(program);
  const auto name_at = [&](std::size_t slot) {
    return local_name(program, program.functions[parameters[slot].function], parameters[slot].id);
  };
  std::vector<std::size_t> found;
  for (std::size_t slot = 0; slot < parameters.size(); ++slot) {
    if (found.empty() ? name == std::to_string(slot) || name == name_at(slot)
                      : parameters[slot].function != parameters[found.back()].function &&
                            name_at(slot) == name_at(found.front())) {
      found.push_back(slot);
    }
  }
  return found;
}

std::size_t first_slot(const Program& program, std::size_t entry) {
  std::size_t slot = 0;
  for (std::size_t before = 0; before < entry; ++before)
    slot += program.functions[program.exports[before].function].parameters().size();
  return slot;
}

Slots bind_statics(const Input& input, const std::vector<StaticValue>& statics) {
  const Program& program = input.program();
  if (input.package && !statics.empty()) {
    refuse("DynamicSlotMismatch", "a CoreVM0 program is bound with all its arguments dynamic", {},
           "write a bundle with -o, then specialize that bundle with --static");
  }
  Slots slots = input.bound;
  for (const StaticValue& given : statics) {
    for (const std::size_t position : require_parameters(input, given.name)) {
      if (slots[position]) {
        refuse("DuplicateStaticValue", fmt::format("the parameter `{}` is given a value twice",
                                                   parameter_name(program, position)));
      }
      slots[position] = read_static(given, program.types, parameter_type(program, position));
    }
  }
  return slots;
}

Request make_request(const Input& input, const Settings& settings) {
  Request request{.pins = input.unit().pins, .budgets = budgets_for(*input.policy, settings)};
  check_budgets(*input.policy, request.budgets);
  request.slots = bind_statics(input, settings.statics);
  require_statics(input.unit(), request.slots);
  for (const std::string& pin : settings.pins) add_pins(input.program(), pin, request.pins);
  std::ranges::sort(request.pins);
  request.pins.erase(std::unique(request.pins.begin(), request.pins.end()), request.pins.end());
  return request;
}

void check_unused_settings(const Input& input, const Settings& settings) {
  check_budgets(*input.policy, budgets_for(*input.policy, settings));
  std::vector<Pin> pins;
  for (const std::string& pin : settings.pins) add_pins(input.program(), pin, pins);
}

std::vector<Value> fill_slots(const Program& program, std::size_t entry, const Slots& slots,
                              const std::vector<Value>& arguments) {
  const std::vector<TypeId> types =
      parameter_types(program.functions[entries_of(program)[entry].function]);
  const auto own = std::span(slots).subspan(first_slot(program, entry), types.size());
  if (std::ranges::count(own, false, &std::optional<Value>::has_value) != std::ssize(arguments)) {
    refuse("EntrySlotArity", "the residual does not take the source's dynamic parameters");
  }
  std::vector<Value> values;
  std::size_t next = 0;
  for (std::size_t i = 0; i < own.size(); ++i)
    values.push_back(own[i] ? *own[i] : retype(arguments[next++], program.types, types[i]));
  return values;
}

std::string pin_name(const Program& program, const Pin& pin) {
  return function_name(program, pin.function) + ":" +
         local_name(program, program.functions[pin.function], pin.parameter);
}

}  // namespace stagecraft
