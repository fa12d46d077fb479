// The commands that hold results against what they should be: `audit`, `diff`, `check`, `vectors`.
#include <fmt/format.h>

#include <algorithm>

#include "artifacts/files.h"
#include "artifacts/values.h"
#include "audit/audit_report.h"
#include "audit/check.h"
#include "audit/diff.h"
#include "audit/vectors/vectors.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/wasm_commands.h"
#include "core/parallel.h"
#include "core/text.h"
#include "driver/calls.h"
#include "driver/failure.h"
#include "driver/outputs.h"
#include "driver/request.h"
#include "driver/run.h"

namespace stagecraft::cli {
namespace {

Report audit_files(const Arguments& arguments) {
  const AuditSettings settings{arguments.list("--source"),
                               arguments.text("--wasm"),
                               arguments.text("--expect"),
                               arguments.list("--allow-policy"),
                               read_settings(arguments).statics,
                               arguments.has("--strict"),
                               arguments.text("--c"),
                               arguments.has("--prove")};
  // An empty hash, as from an unset variable, must not pass for no hash at all.
  if (arguments.has("--expect") && !digest_from_hex(settings.expected_hash)) {
    wrong_usage("--expect takes a SHA-256 as 64 hexadecimal digits");
  }
  for (const std::string& name : settings.allowed_policies) policy_named(name);
  const std::vector<AuditedFile> audits =
      audit_paths(arguments.list("BUNDLE"), settings,
                  static_cast<unsigned>(arguments.number("--jobs", 0, kMostJobs)));
  Report report{audits_text(audits), audits_json(audits), audit_failures(audits)};
  if (arguments.has("--junit")) {
    std::vector<std::string> read = static_files(settings.statics);
    read.insert(read.end(), settings.source_files.begin(), settings.source_files.end());
    read.insert(read.end(), {settings.module_file, settings.c_file});
    for (const AuditedFile& audit : audits) read.push_back(audit.path);
    Outputs outputs(read);
    const std::string xml = audits_junit(audits);
    outputs.add(arguments.text("--junit"), {xml.begin(), xml.end()});
    outputs.write();
    report.output_taken = outputs.uses_standard_output();
  }
  return report;
}

Report diff_files(const Arguments& arguments) {
  const Bytes left = read_input_file(arguments.text("A"));
  const Bytes right = read_input_file(arguments.text("B"));
  const auto left_stages = in_file(arguments.text("A"), [&] { return decode_stages(left); });
  const auto right_stages = in_file(arguments.text("B"), [&] { return decode_stages(right); });
  std::vector<Difference> differences;
  if (left != right) {
    differences = diff_bundles(left_stages, right_stages);
    differences.push_back({"bundle", to_hex(sha256(left)), to_hex(sha256(right))});
  }
  Report report{differences.empty() ? "the bundles are identical\n" : ""};
  Json list = Json::array();
  for (const Difference& each : differences) {
    report.text += fmt::format("{}\n  - {}\n  + {}\n", each.part, each.left, each.right);
    list.push(Json::object().set("part", each.part).set("a", each.left).set("b", each.right));
  }
  report.json.set("identical", differences.empty()).set("differences", list);
  if (!differences.empty()) {
    report.failures = {{"BundlesDiffer", "the first difference is in " + differences[0].part}};
  }
  return report;
}

void add_disagreement(Report& report, const Program& program, const Disagreement& smallest) {
  Json values = Json::array();
  Json replies = Json::array();
  Json outcomes = Json::object();
  for (const Value& value : smallest.call.arguments)
    values.push(value_to_json(program.types, value));
  for (const std::int64_t reply : smallest.call.host.replies) replies.push(reply);
  if (!program.exports.empty() || !program.state.empty()) {
    Json calls = Json::array();
    const auto add = [&](const EngineCall& call) {
      calls.push(call_text(program, call));
      report.text += row("call", call_text(program, call));
    };
    std::ranges::for_each(smallest.earlier, add);
    add(smallest.call);
    report.json.set("calls", calls);
  } else {
    report.text = row("arguments", values.text());
  }
  if (!smallest.call.host.replies.empty()) report.text += row("replies", replies.text());
  for (const auto& [name, text] : smallest.outcomes) {
    report.text += row(name, text);
    outcomes.set(name, text);
  }
  report.json.set("arguments", values).set("replies", replies).set("outcomes", outcomes);
  report.failures = {{"CheckFailed", "the runs disagree on the arguments " + values.text()}};
}

Report check_report(const CheckSettings& settings, const auto& result, bool disagrees) {
  const std::string_view engine = settings.engine ? engine_name(*settings.engine) : "eval";
  const std::string_view verdict =
      disagrees ? "disagree" : (result.agreed > 0 ? "agree" : "inconclusive");
  Report report{fmt::format("{}: {} agreed, {} inconclusive\n",
                            settings.engine
                                ? (settings.engine == Engine::Cc
                                       ? "source, residual and C"
                                       : fmt::format("source, residual and module on {}", engine))
                                : "source and residual",
                            result.agreed, result.inconclusive)};
  report.json.set("verdict", verdict)
      .set("engine", engine)
      .set("agreed", result.agreed)
      .set("inconclusive", result.inconclusive);
  if (verdict == "inconclusive") {
    warn("InconclusiveCheck",
         "no case agreed, so this check shows nothing: each ran out of steps, stack or fuel", {},
         "raise --steps, or choose the arguments with --arg");
  }
  return report;
}

/// From --input, then --reply, and --throw.
HostScript read_host(const Arguments& arguments) {
  HostScript host =
      arguments.has("--input") ? host_reading(arguments.text("--input")) : HostScript{};
  for (const std::string& text : arguments.list("--reply")) {
    const std::optional<std::int64_t> reply = parse_whole<std::int64_t>(text);
    if (!reply) wrong_usage("--reply takes a whole number of 64 bits, not " + Json(text).text());
    host.replies.push_back(*reply);
  }
  for (const std::string& text : arguments.list("--throw"))
    host.throwing_calls.push_back(parse_number(text, "--throw"));
  return host;
}

Report check_file(const Arguments& arguments) {
  const bool has_host =
      arguments.has("--input") || arguments.has("--reply") || arguments.has("--throw");
  const bool given = arguments.has("--arg") || arguments.has("--call") || has_host;
  CheckSettings settings;
  settings.cases = arguments.number("--cases", settings.cases);
  if (settings.cases == 0) wrong_usage("--cases must be at least 1");
  settings.seed = arguments.number("--seed", settings.seed);
  const std::string path = arguments.text("BUNDLE");
  Input input = load_bundle_file(path);
  std::optional<lift::Module> other;
  if (arguments.has("--wasm")) {
    other = lift::read_module(read_input_file(arguments.text("--wasm")), arguments.text("--wasm"));
    input.stages.back().module = *other->bytes;
    input.stages.back().options.exceptions = !other->tags.empty();
  }
  settings.engine =
      arguments.has("--engine") ? read_engine(arguments) : default_engine(input.stages.back());
  if (other && settings.engine.value_or(Engine::Cc) == Engine::Cc)
    wrong_usage("--wasm needs an --engine that runs Wasm");
  if (input.wasm) {
    if (arguments.has("--throw")) wrong_usage("--throw is not for a bundle of a Wasm module");
    WasmCase calls = read_check_case(arguments, input, settings);
    if (arguments.has("--reply")) {
      const std::vector<std::int64_t> all = read_host(arguments).replies;
      calls.replies.assign(all.end() - std::ssize(arguments.list("--reply")), all.end());
      settings.cases = 1;
    }
    const WasmCheckResult result =
        in_file(path, [&] { return check_wasm_bundle(input, calls, settings); });
    Report report = check_report(settings, result, result.first.has_value());
    if (result.first) add_wasm_disagreement(report, input, *result.first);
    return report;
  }
  const Program& program = input.program();
  // With nothing to vary, one long run says more than many short ones.
  if (given || (entry_of(program).parameters().empty() && !reads_input(program) &&
                program.exports.size() <= 1 && program.state.empty())) {
    settings.calls = read_calls(program, arguments.list("--call"), arguments.list("--arg"));
    settings.steps = EvaluationLimits{}.steps;
  }
  if (has_host) {
    const HostScript host = read_host(arguments);
    for (EngineCall& call : settings.calls) call.host = host;
  }
  settings.steps = arguments.number("--steps", settings.steps);

  const CheckResult result = in_file(path, [&] { return check_bundle(input, settings); });
  Report report = check_report(settings, result, result.smallest.has_value());
  if (result.smallest) add_disagreement(report, program, *result.smallest);
  return report;
}

Report run_vector_files(const Arguments& arguments) {
  Report report;
  Json files = Json::array();
  std::size_t passed = 0;
  for (const VectorFileResult& file :
       run_vectors(arguments.list("PATH"), arguments.has("--record"))) {
    report.text += fmt::format(
        "{}: {} passed, {} failed{}\n", printable(file.path), file.passed, file.failures.size(),
        file.recorded > 0 ? fmt::format(", {} recorded", file.recorded) : "");
    files.push(Json::object()
                   .set("file", file.path)
                   .set("passed", file.passed)
                   .set("failed", file.failures.size())
                   .set("recorded", file.recorded));
    passed += file.passed;
    report.failures.insert(report.failures.end(), file.failures.begin(), file.failures.end());
  }
  report.json.set("passed", passed).set("failed", report.failures.size()).set("files", files);
  return report;
}

}  // namespace

Command audit_command() {
  using Count = Option::Count;
  return {
      "audit",
      "Derive bundles again, and compare every link of their chains",
      "specialize audit examples/bundles\n"
      "specialize audit vm.bundle --source vm.stage --wasm deployed.wasm",
      {{"BUNDLE", "", "Bundles, witnesses, or folders of them", Count::AtLeastOne},
       {"--wasm", "FILE", "A deployed module, which must be the bundle's"},
       {"--c", "FILE", "A file of C, which with its header must be the bundle's"},
       {"--source", "FILE", "Must be the bundle's program, a static value or a parent", Count::Any},
       {"--static", "NAME=VALUE", "A static value that it must have; name all or none", Count::Any},
       {"--expect", "HASH", "The SHA-256 that the bundle must have"},
       {"--strict", "", "Fail a link that could not be checked, unless --expect pins it"},
       {"--prove", "", "Also prove the module with Z3; --wasm may then be any that is proved"},
       {"--allow-policy", "POLICY", "Fail any stage under another policy", Count::Any},
       {"--junit", "FILE", "Write the results as JUnit XML, also on failure"},
       {"--jobs", "N", "Files to audit at once; by default one for each core"}},
      audit_files};
}

Command diff_command() {
  return {"diff",
          "Say which inputs and residual functions differ between two bundles",
          "specialize diff old.bundle new.bundle",
          {{"A", "", "A bundle", Option::Count::Required},
           {"B", "", "Another bundle", Option::Count::Required}},
          diff_files};
}

Command check_command() {
  return {"check", "Run a bundle's source, residual and module, which must agree",
          "specialize check examples/bundles/branch_mix.bundle --cases 500",
          join_options(
              {{{"BUNDLE", "", "A bundle", Option::Count::Required}},
               execution_options("the first one installed"),
               {{"--wasm", "FILE", "Any module with the bundle's ABI, in place of the stored one"},
                {"--input", "FILE", "What getchar reads"},
                {"--reply", "N", "What the next call of a host function gives", Option::Count::Any},
                {"--throw", "N", "Make this call of the host throw, counted from 0",
                 Option::Count::Any},
                {"--cases", "N", "Random cases to try without --arg; by default 100"},
                {"--seed", "N", "Of the random cases; by default 1"}}}),
          check_file};
}

Command vectors_command() {
  return {"vectors",
          "Check that this build gives the locked hashes, usage and refusals",
          "specialize vectors vectors",
          {{"PATH", "", "Vector files, or folders of them", Option::Count::AtLeastOne},
           {"--record", "", "Add the expectations that are missing; none is ever replaced"}},
          run_vector_files};
}

}  // namespace stagecraft::cli
