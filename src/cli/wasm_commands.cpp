#include "cli/wasm_commands.h"

#include <fmt/format.h>

#include <algorithm>

#include "artifacts/files.h"
#include "cli/options.h"
#include "driver/failure.h"

namespace stagecraft::cli {
namespace {

constexpr unsigned kWasmRunSeconds = 600;

bool reads_standard_input(const lift::Module& module) {
  return std::ranges::count(module.imports, "getchar", &lift::WasmImport::field) > 0;
}

/// JSON has no number for these.
Json number_json(const std::string& text) {
  return text == "nan" || text.ends_with("inf") ? Json(text) : Json::verbatim(text);
}

Json results_json(const WasmEnding& ending) {
  Json list = Json::array();
  for (const std::string& value : ending.values) list.push(number_json(value));
  return ending.values.size() == 1 ? number_json(ending.values[0]) : list;
}

Report report_observation(const WasmObservation& seen) {
  Report report;
  Json host_calls = Json::array();
  for (const WasmHostCall& call : seen.host_calls) {
    report.text += fmt::format("host {}\n", call.text());
    Json values = Json::array();
    for (std::size_t i = 0; i < call.types.size(); ++i) {
      values.push(number_json(wasm_number_text(call.types[i], call.arguments[i].low)));
    }
    host_calls.push(Json::object().set("name", call.name).set("arguments", values));
  }
  Json calls = Json::array();
  for (const WasmEnding& ending : seen.endings) {
    const std::string text = ending.text();
    report.json = Json::object().set("outcome", text.substr(0, text.find(' ')));
    if (ending.kind <= WasmEnding::Kind::Exited) report.json.set("result", results_json(ending));
    calls.push(report.json);
    if (ending.kind == WasmEnding::Kind::Returned && !ending.values.empty()) {
      report.text += results_json(ending).text() + "\n";
    }
    if (const auto failure = ending.failure()) report.failures.push_back(*failure);
  }
  if (seen.endings.size() > 1) report.json = Json::object().set("calls", calls);
  report.json.set("host_calls", host_calls).set("output", seen.output);
  return report;
}

}  // namespace

Report run_wasm(const Arguments& arguments, const Input& input, const Subject* subject,
                const WasmSettings& settings) {
  const WasmInput& wasm = *input.wasm;
  WasmCase given{read_wasm_calls(wasm, arguments.list("--call"), arguments.list("--arg"))};
  given.steps = arguments.number("--steps", given.steps);
  given.world = input.bundle_file ? wasm.recipe.replay() : live_start_up(settings);
  const std::string path = arguments.text("--input", reads_standard_input(wasm.module) ? "-" : "");
  if (!path.empty()) given.input = read_file(path);
  if (!arguments.has("--json")) {
    given.world.print = [](Bits descriptor, std::string_view text) {
      std::fwrite(text.data(), 1, text.size(), descriptor == 2 ? stderr : stdout);
    };
  }
  WasmObservation seen;
  if (subject == nullptr) {
    seen = run_original(wasm, given);
  } else if (const std::optional<Engine> engine = read_engine(arguments)) {
    const lift::Module output =
        lift::read_module(subject->emit(read_emit_options(arguments, input)));
    with_remote_guest(*engine, kWasmRunSeconds, [&](RemoteGuest& guest) {
      guest.load(output);
      seen = run_linked(guest, output, given);
    });
  } else {
    seen = run_lifted(wasm, subject->program, given);
  }
  std::fflush(stdout);
  return report_observation(seen);
}

WasmCase read_check_case(const Arguments& arguments, const Input& input, CheckSettings& settings) {
  const WasmInput& wasm = *input.wasm;
  const std::vector<std::string> calls = arguments.list("--call");
  WasmCase given{.world = wasm.recipe.replay()};
  const bool has_values =
      arguments.has("--arg") ||
      std::ranges::any_of(calls, [](const auto& call) { return call.ends_with(')'); });
  if (has_values) given.calls = read_wasm_calls(wasm, calls, arguments.list("--arg"));
  bool varies = reads_standard_input(wasm.module);
  for (const std::string& name : calls.empty() ? std::vector{default_export(wasm)} : calls) {
    if (has_values) break;
    given.calls.push_back({name});
    varies = varies || !export_type(wasm, name).parameters.empty();
  }
  if (arguments.has("--input")) given.input = read_file(arguments.text("--input"));
  // With nothing to vary, one long run says more than many short ones.
  if (has_values || arguments.has("--input") || !varies) settings.cases = 1;
  given.steps = arguments.number("--steps", settings.cases == 1 ? given.steps : settings.steps);
  return given;
}

void add_wasm_disagreement(Report& report, const Input& input, const WasmDisagreement& found) {
  std::vector<std::string> calls;
  for (const WasmCall& call : found.given.calls) {
    const std::vector<lift::ValueType> types = export_type(*input.wasm, call.name).parameters;
    std::vector<std::string> texts;
    for (const lift::Argument& argument : call.arguments) {
      texts.push_back(wasm_argument_text(argument, types[texts.size()]));
    }
    calls.push_back(fmt::format("{}({})", printable(call.name), fmt::join(texts, ", ")));
  }
  const std::string text = fmt::to_string(fmt::join(calls, " "));
  report.text = row("calls", text);
  Json outcomes = Json::object();
  for (const auto& [name, outcome] : found.outcomes) {
    report.text += row(name, outcome);
    outcomes.set(name, outcome);
  }
  report.json.set("outcomes", outcomes);
  report.failures = {{"CheckFailed", "the runs disagree on " + text}};
}

}  // namespace stagecraft::cli
