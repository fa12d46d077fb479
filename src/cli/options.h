// The options that several commands share.
#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "cli/command.h"
#include "driver/input.h"
#include "engines/engines.h"

namespace stagecraft::cli {

std::vector<Option> join_options(std::initializer_list<std::vector<Option>> groups);

/// INPUT, --policy, --static, and those for a Wasm module.
std::vector<Option> input_options();
/// --budget and --pin.
std::vector<Option> request_options();
/// --exceptions, --no-exceptions, --stack-budget, --fuel, --debug and --disable-pass.
std::vector<Option> module_options();
/// --c, --prefix, --loader and --depfile.
std::vector<Option> companion_options();
/// The values that --engine takes.
std::vector<std::string> engine_choices();
/// --arg, --engine and --steps.
std::vector<Option> execution_options(const std::string& default_engine);

/// From --static, --budget and --pin.
Settings read_settings(const Arguments& arguments);
/// The input may use up some of the static values.
Input read_input(const Arguments& arguments, Settings& settings);
/// A bundle's own options are the defaults.
EmitOptions read_emit_options(const Arguments& arguments, const Input& input);
/// Nothing for the evaluator.
std::optional<Engine> read_engine(const Arguments& arguments);

/// A line of a report: a label, and a value in the second column.
std::string row(std::string_view label, std::string_view value);

}  // namespace stagecraft::cli
