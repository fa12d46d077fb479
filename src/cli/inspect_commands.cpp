// The commands that only look: `run`, `show` and `policies`.
#include <fmt/format.h>

#include <algorithm>

#include "artifacts/files.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/wasm_commands.h"
#include "core/printer.h"
#include "corevm/assembly.h"
#include "corevm/machine.h"
#include "driver/calls.h"
#include "driver/derivation_report.h"
#include "driver/failure.h"
#include "driver/request.h"
#include "driver/run.h"
#include "wasm/additions.h"
#include "wasm/interface.h"

namespace stagecraft::cli {
namespace {

Option unspecialized_option() {
  return {"--unspecialized", "", "Pass the static values as constants instead of specializing"};
}

void warn_unused(const Arguments& arguments, std::initializer_list<const char*> options,
                 std::string_view reason) {
  for (const char* option : options) {
    if (arguments.has(option))
      warn("UnusedOption", fmt::format("{} has no effect {}", option, reason));
  }
}

/// A limit that is not applied would mislead, so that is wrong usage and not only a warning.
void check_engine_options(const Arguments& arguments) {
  if (read_engine(arguments)) {
    return warn_unused(arguments, {"--steps"}, "on an engine; --fuel limits a module");
  }
  for (const char* option : {"--fuel", "--stack-budget"}) {
    if (!arguments.has(option)) continue;
    refuse("WrongUsage", fmt::format("{} limits a module, and the evaluator runs none", option), {},
           "limit the evaluator with --steps, or run a module with --engine node");
  }
  warn_unused(arguments,
              {"--exceptions", "--no-exceptions", "--simd", "--no-simd", "--disable-pass",
               "--verify-passes", "--jobs"},
              "on the evaluator");
}

/// Specializes if a policy is named, or if `by_default` and there is something static.
Subject choose_subject(const Arguments& arguments, Input input, const Settings& settings,
                       bool by_default) {
  const bool has_statics = !settings.statics.empty() || (input.wasm && !input.bundle_file) ||
                           std::ranges::any_of(input.bound, &std::optional<Value>::has_value);
  const bool wanted = arguments.has("--policy") || (by_default && has_statics);
  if (wanted && !arguments.has("--unspecialized"))
    return Subject::specialized(input, settings,
                                arguments.has("--debug") || input.module_options().debug);
  Subject subject = Subject::unspecialized(std::move(input), settings);
  warn_unused(arguments, {"--budget", "--pin"}, "where nothing is specialized; see --policy");
  return subject;
}

Report report_outcomes(const Program& program, const std::vector<Outcome>& outcomes,
                       const Console& console, bool as_json, bool debug) {
  Report report;
  Json calls = Json::array();
  for (const Outcome& outcome : outcomes) {
    if (as_json) {
      calls.push(report.json = describe_outcome(program, outcome));
    } else {
      report.text += console.rest(outcome);
    }
    if (const auto failure = outcome_failure(program, outcome, debug))
      report.failures.push_back(*failure);
  }
  if (outcomes.size() > 1) report.json = Json::object().set("calls", calls);
  if (as_json && !program.state.empty())
    report.json.set("state", describe_state(program, outcomes.back()));
  return report;
}

Report run_input(const Arguments& arguments) {
  Settings settings = read_settings(arguments);
  check_engine_options(arguments);
  Input input = read_input(arguments, settings);
  if (input.wasm) {
    const bool is_lifted = input.bundle_file || read_engine(arguments) ||
                           arguments.has("--policy") || arguments.has("--unspecialized");
    if (!is_lifted) return run_wasm(arguments, input, nullptr, settings.wasm);
    const Subject subject = choose_subject(arguments, input, settings, true);
    return run_wasm(arguments, input, &subject, settings.wasm);
  }
  RunSettings run{read_engine(arguments), read_emit_options(arguments, input),
                  arguments.number("--steps", RunSettings{}.steps)};
  std::optional<corevm::Bytecode> reference;
  if (input.package && !run.engine && !run.emit.debug && !arguments.has("--policy") &&
      !arguments.has("--unspecialized")) {
    reference = input.package->bytecode;
  }
  const Subject subject =
      choose_subject(arguments, std::move(input), settings, run.engine || run.emit.debug);
  const Program& program = subject.program;
  std::vector<EngineCall> calls =
      read_calls(program, arguments.list("--call"), arguments.list("--arg"));
  const std::string input_path = arguments.text("--input", reads_input(program) ? "-" : "");
  // A single call reads and prints as it goes. Each of several reads the whole input.
  const bool is_live = calls.size() == 1 || input_path.empty();
  Console console(program, is_live ? input_path : "");
  const HostScript script = is_live ? HostScript{} : host_reading(input_path);
  std::vector<Outcome> outcomes;
  for (EngineCall& call : calls) {
    call.host = script;
    call.live = console.host(calls.size() == 1 && !arguments.has("--json"));
    if (reference) outcomes.push_back(corevm::execute(*reference, call.arguments, run.steps));
  }
  if (!reference) outcomes = run_subject(subject, calls, run);
  return report_outcomes(program, outcomes, console, arguments.has("--json"), run.emit.debug);
}

Report show_provenance(const std::string& path) {
  const std::optional<Provenance> marks = read_provenance(read_input_file(path));
  if (!marks) {
    refuse("NoProvenance",
           "the module holds no hashes: it is cut short or damaged, or no specialization made it",
           {.file = path});
  }
  Report report{row("policy", to_hex(marks->policy)) + row("request", to_hex(marks->request)) +
                row("residual", to_hex(marks->residual))};
  report.json.set("policy_hash", marks->policy)
      .set("request_hash", marks->request)
      .set("residual_hash", marks->residual);
  return report;
}

std::string describe_bundle(const Input& input) {
  std::string text = fmt::format("bundle    {}\n", to_hex(sha256(*input.bundle_file)));
  for (std::size_t i = 0; i < input.stages.size(); ++i) {
    const Bundle& stage = input.stages[i];
    text += fmt::format("stage {}   {}, ", i + 1, printable(stage.policy));
    text += input.wasm ? fmt::format("{} functions specialized\n  input     {}\n",
                                     input.wasm->preparation.destinations.size(),
                                     to_hex(sha256(stage.wasm_module)))
                       : fmt::format("{} static values, {} pins\n", stage.statics.size(),
                                     stage.pins.size());
    text += fmt::format("  source    {}\n  request   {}\n  residual  {}\n",
                        to_hex(stage.identity.artifact), to_hex(stage.identity.request),
                        to_hex(stage.residual_hash));
    text += fmt::format("  module    {}, {} bytes, emitter {}\n", to_hex(sha256(stage.module)),
                        stage.module.size(), stage.emitter_version);
    if (stage.c)
      text += fmt::format("  c         {}, prefix {}\n", to_hex(stage.c->source_hash),
                          printable(stage.c->prefix));
  }
  return text;
}

std::string show_bytecode(const Input& input) {
  if (input.package) return corevm::disassemble(input.package->bytecode);
  if (input.stages.empty() || !input.stages.front().binding) {
    refuse("NoBytecode", "only CoreVM0 programs and their bundles have bytecode");
  }
  return corevm::disassemble(load_bytecode({}, input.stages.front().binding->program));
}

std::string show_as(const std::string& format, const Arguments& arguments, Input input,
                    const Settings& settings) {
  if (format == "bytecode") return show_bytecode(input);
  if (format == "bundle") {
    if (!input.bundle_file) refuse("WrongFileKind", "this input is not a bundle");
    return describe_bundle(input);
  }
  EmitOptions options = read_emit_options(arguments, input);
  const Subject subject = choose_subject(arguments, std::move(input), settings, true);
  options = subject.marked(options);
  if (subject.wasm && (format == "wat" || format == "interface")) {
    refuse("WrongUsage", "--format " + format + " is not for a Wasm module", {},
           "write it with --wasm, and read that with a disassembler");
  }
  if (subject.wasm) options = options_for_additions(subject.wasm->module, options);
  if (format == "wat") return emit_wat(subject.program, options);
  if (format == "interface") {
    emit_runnable(subject.program, options);  // Refuses what no module can take.
    return describe_interface(subject.program) + "\n";
  }
  if (format == "flow") return emit_flow_text(subject.program, options);
  if (format == "dot") return emit_flow_dot(subject.program, options);
  return print_program(subject.program);
}

Report show_input(const Arguments& arguments) {
  const std::string path = arguments.text("INPUT");
  // Every option is about a program, so with one a module is an input.
  const bool has_options = arguments.size() > (arguments.has("--json") ? 2U : 1U);
  if (!has_options && lift::is_wasm(peek_file(path, 4))) return show_provenance(path);
  Settings settings = read_settings(arguments);
  Input input = read_input(arguments, settings);
  const bool plain_bytecode =
      input.package && !arguments.has("--policy") && !arguments.has("--unspecialized");
  const std::string format = arguments.text("--format", plain_bytecode ? "bytecode" : "core");
  Report report{show_as(format, arguments, std::move(input), settings)};
  if (arguments.has("--json")) report.json.set("format", format).set("text", report.text);
  return report;
}

Report list_policies(const Arguments&) {
  Report report;
  Json list = Json::array();
  for (const Policy& policy : policies()) {
    const std::vector<BudgetValue> caps = named_counters(policy, policy.caps);
    const std::vector<BudgetValue> defaults = named_budgets(policy, policy.defaults);
    report.text += fmt::format("{}{}  {}\n  {}\n", report.text.empty() ? "" : "\n", policy.name,
                               to_hex(policy_hash(policy)), policy.summary);
    for (std::size_t i = 0; i < defaults.size(); ++i) {
      report.text += fmt::format("    {:<28}{:>13}", defaults[i].field, defaults[i].value);
      report.text += i < caps.size() ? fmt::format("  at most {}\n", caps[i].value) : "\n";
    }
    Json capabilities = Json::array();
    for (const std::string_view capability : policy.capabilities) capabilities.push(capability);
    list.push(Json::object()
                  .set("policy", policy.name)
                  .set("policy_hash", policy_hash(policy))
                  .set("version", version_text(policy.version))
                  .set("summary", policy.summary)
                  .set("defaults", counters_json(defaults))
                  .set("caps", counters_json(caps))
                  .set("capabilities", capabilities));
  }
  report.json.set("policies", list);
  return report;
}

}  // namespace

Command run_command() {
  return {"run", "Run a program in the evaluator, on a Wasm engine or as C",
          "specialize run examples/corevm/branch_mix.cvm --arg '[1,2,4,8]' --arg 2 --engine node",
          join_options({input_options(),
                        execution_options("eval"),
                        {{"--input", "FILE", "What getchar reads; by default standard input"},
                         unspecialized_option()},
                        request_options(),
                        module_options()}),
          run_input};
}

Command show_command() {
  return {"show", "Print Core, bytecode, WAT, the flow graph, or the hashes in a module",
          "specialize show examples/corevm/branch_mix.cvm --format wat",
          join_options({input_options(),
                        {{"--format",
                          "FORMAT",
                          "core, bytecode, wat, flow, dot (Graphviz), interface or bundle",
                          Option::Count::Optional,
                          {"core", "bytecode", "wat", "flow", "dot", "interface", "bundle"}},
                         unspecialized_option()},
                        request_options(),
                        module_options()}),
          show_input};
}

Command policies_command() {
  return {"policies",
          "List what each policy admits, with its hash and default budgets",
          "specialize policies",
          {},
          list_policies};
}

}  // namespace stagecraft::cli
