#include "cli/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/parallel.h"
#include "driver/request.h"
#include "driver/wasm_input.h"
#include "optimizer/optimize.h"

namespace stagecraft::cli {
namespace {

std::pair<std::string, std::string> split_assignment(const std::string& text,
                                                     std::string_view form) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == text.npos) {
    wrong_usage(fmt::format("expected {}, not {}", form, Json(text).text()));
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

/// --NAME and --no-NAME, for a feature of Wasm.
void read_switch(const Arguments& arguments, const Input& input, std::string_view name,
                 bool& is_on) {
  const std::string on = fmt::format("--{}", name);
  const std::string off = fmt::format("--no-{}", name);
  if (arguments.has(on) && arguments.has(off))
    wrong_usage(fmt::format("give {} or {}, not both", on, off));
  if (arguments.has(on) && input.wasm)
    warn("UnusedOption", on + " has no effect on a Wasm module, which keeps its own");
  is_on = (is_on || (arguments.has(on) && !input.wasm)) && !arguments.has(off);
}

}  // namespace

std::vector<Option> join_options(std::initializer_list<std::vector<Option>> groups) {
  std::vector<Option> all;
  for (const std::vector<Option>& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::vector<Option> input_options() {
  return {
      {"INPUT", "", "A .stage, .cvm or .wasm file, an image, canonical bytes, or a bundle",
       Option::Count::Required},
      {"--policy", "POLICY", "r1-s1 to r1-s6; by default the source's, or r1-s5 (CoreVM0: r1-s4)"},
      {"--static", "NAME=VALUE", "Fix a parameter, by name or position, to JSON or @FILE",
       Option::Count::Any},
      {"--entry", "EXPORT", "Of a Wasm module: the function to specialize"},
      {"--export", "NAME", "The name of the new function; by default main"},
      {"--init", "EXPORT", "Or the start-up that makes the requests; by default Wizer's"},
      {"--dir", "FOLDER[::NAME]", "A folder that start-up may read", Option::Count::Any},
      {"--env", "NAME=VALUE", "A variable that start-up sees", Option::Count::Any}};
}

std::vector<Option> request_options() {
  return {{"--budget", "FIELD=N", "Replace a default that `specialize policies` lists",
           Option::Count::Any},
          {"--pin", "FUNCTION:VARIABLE", "Keep one version of the code for each of its values",
           Option::Count::Any}};
}

std::vector<Option> module_options() {
  std::vector<std::string> passes{"all", "none"};
  for (const std::string_view pass : optimizer::pass_names()) passes.emplace_back(pass);
  return {
      {"--exceptions", "", "Make typed errors Wasm exceptions; a handler around a call needs this"},
      {"--no-exceptions", "", "Turn --exceptions off where the INPUT bundle has it on"},
      {"--simd", "", "Let loops over arrays use Wasm's vector instructions"},
      {"--no-simd", "", "Turn --simd off where the INPUT bundle has it on"},
      {"--stack-budget", "BYTES", "Stack that a call of an entry may use; the default is safe"},
      {"--fuel", "N", "Stop a call of an entry after N loop iterations and calls"},
      {"--debug", "", "Place errors and code in the interpreter and in the guest"},
      {"--disable-pass", "PASS", "Leave out a clean-up pass, or `all`, to find a fault",
       Option::Count::Any, passes},
      {"--verify-passes", "", "Verify and evaluate after every pass; name the first wrong one"},
      {"--jobs", "N", "Threads, by default one for each core; any number gives the same bytes"}};
}

std::vector<Option> companion_options() {
  return {{"--c", "NAME.c", "Write portable C, and its header NAME.h"},
          {"--prefix", "P", "Of the names in the C; by default NAME"},
          {"--loader", "FILE", "Write a typed loader: Python for NAME.py, or else an ES module"},
          {"--depfile", "FILE", "Write a Makefile rule that lists every file read"}};
}

std::vector<std::string> engine_choices() {
  std::vector<std::string> engines{"eval"};
  for (const Engine engine : kAllEngines) engines.emplace_back(engine_name(engine));
  return engines;
}

std::vector<Option> execution_options(const std::string& default_engine) {
  const std::vector<std::string> engines = engine_choices();
  return {{"--arg", "VALUE", "The next dynamic argument, as JSON or @FILE", Option::Count::Any},
          {"--call", "NAME(JSON, ...)",
           "The next call of an export on the same instance; NAME alone takes --arg",
           Option::Count::Any},
          {"--engine", "ENGINE",
           fmt::format("{}; by default {}", fmt::join(engines, ", "), default_engine),
           Option::Count::Optional, engines},
          {"--steps", "N", "The evaluator's step limit"}};
}

Settings read_settings(const Arguments& arguments) {
  Settings settings{
      .pins = arguments.list("--pin"),
      .wasm = {arguments.text("--entry"), arguments.text("--export"), arguments.text("--init"),
               arguments.list("--dir"), arguments.list("--env")}};
  for (const std::string& text : arguments.list("--static")) {
    const auto [name, value] = split_assignment(text, "--static NAME=VALUE");
    const bool is_file = value.starts_with('@');
    settings.statics.push_back({name, value.substr(is_file ? 1 : 0),
                                is_file ? StaticValue::Form::File : StaticValue::Form::Literal});
  }
  for (const std::string& text : arguments.list("--budget")) {
    const auto [field, value] = split_assignment(text, "--budget FIELD=N");
    settings.budgets.push_back({field, parse_number(value, "--budget " + field)});
  }
  return settings;
}

Input read_input(const Arguments& arguments, Settings& settings) {
  const Policy* policy =
      arguments.has("--policy") ? &policy_named(arguments.text("--policy")) : nullptr;
  const std::string path = arguments.text("INPUT");
  Input input = load_input(path, read_input_file(path), policy, settings.statics);
  prepare_input(input, settings, [](Bits, std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stderr);
  });
  return input;
}

EmitOptions read_emit_options(const Arguments& arguments, const Input& input) {
  EmitOptions options = input.module_options();
  read_switch(arguments, input, "exceptions", options.exceptions);
  read_switch(arguments, input, "simd", options.simd);
  options.jobs = static_cast<unsigned>(arguments.number("--jobs", 0, kMostJobs));
  options.stack_budget = static_cast<std::uint32_t>(
      arguments.number("--stack-budget", options.stack_budget, UINT32_MAX));
  options.verify_passes = arguments.has("--verify-passes");
  if (arguments.has("--debug") && input.bundle_file && !options.debug) {
    warn("NoSourceLines", "the bundle was made without --debug, so it has no lines to give", {},
         "specialize its source again with --debug");
  }
  options.debug = options.debug || arguments.has("--debug");
  options.fuel = arguments.number("--fuel", options.fuel);
  if (arguments.has("--disable-pass")) {
    std::vector<std::string>& passes = options.disabled_passes = arguments.list("--disable-pass");
    std::erase(passes, "none");
    std::ranges::sort(passes);
    passes.erase(std::unique(passes.begin(), passes.end()), passes.end());
  }
  return options;
}

std::optional<Engine> read_engine(const Arguments& arguments) {
  return engine_named(arguments.text("--engine", "eval"));
}

std::string row(std::string_view label, std::string_view value) {
  return fmt::format("{:<10}{}\n", label, value);
}

}  // namespace stagecraft::cli
