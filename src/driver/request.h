// From the names and texts that a user gives to the request that a policy takes.
#pragma once

#include <string>
#include <vector>

#include "driver/input.h"

namespace stagecraft {

/// The source's name, or else the number of the slot.
std::string parameter_name(const Program& program, std::size_t slot);
/// The slot of that name or number, and those of its namesakes in the later entries.
std::vector<std::size_t> find_parameters(const Program& program, const std::string& name);
std::size_t first_slot(const Program& program, std::size_t entry);
/// Such as "(program: bytes, n: i64)", for those from the slot `first` that `slots` leaves open.
std::string open_parameters(const Program& program, const Slots& slots, std::size_t first = 0);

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

/// The values of the entry's slots, with `arguments` in the gaps.
std::vector<Value> fill_slots(const Program& program, std::size_t entry, const Slots& slots,
                              const std::vector<Value>& arguments);

/// As `--pin` takes it.
std::string pin_name(const Program& program, const Pin& pin);

}  // namespace stagecraft
