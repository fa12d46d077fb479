// From the names and texts that a user gives to the request that a policy takes.
#pragma once

#include <string>
#include <vector>

#include "driver/input.h"

namespace stagecraft {

/// The source's name, or else the position.
std::string parameter_name(const Program& program, std::size_t position);
/// By name or by position.
std::optional<std::size_t> find_parameter(const Program& program, const std::string& name);

/// The policy's defaults with the given fields replaced. Refuses an unknown field, but no amount.
Budgets budgets_for(const Policy& policy, const Settings& settings);

/// The paths of those that are given as files.
std::vector<std::string> static_files(const std::vector<StaticValue>& statics);
Value read_static(const StaticValue& given, const TypeTable& types, TypeId type);

/// What the input binds, and the values of `statics`.
Slots bind_statics(const Input& input, const std::vector<StaticValue>& statics);

/// Refuses if a parameter that the source marks as static has no value.
Request make_request(const Input& input, const Settings& settings);
/// Refuses the budgets and pins that `make_request` would, where nothing is to be specialized.
void check_unused_settings(const Input& input, const Settings& settings);

/// `texts` are literals or `@FILE`, one for each parameter.
std::vector<Value> read_arguments(const Program& program, const std::vector<std::string>& texts);
/// The values of `slots`, with `arguments` in the gaps.
std::vector<Value> fill_slots(const Program& program, const Slots& slots,
                              const std::vector<Value>& arguments);

/// As `--pin` takes it.
std::string pin_name(const Program& program, const Pin& pin);

}  // namespace stagecraft
