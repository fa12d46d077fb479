#include <algorithm>
#include <set>

#include "audit/audit.h"
#include "audit/check.h"
#include "audit/diff.h"
#include "core/printer.h"
#include "core/warnings.h"
#include "driver/calls.h"
#include "driver/derivation_report.h"
#include "driver/failure.h"
#include "driver/pipeline.h"
#include "driver/request.h"
#include "driver/run.h"
#include "driver/wasm_input.h"
#include "stagecraft/stagecraft.h"
#include "wasm/interface.h"
#include "wasm/loader.h"

namespace stagecraft {
inline namespace v1 {

struct Source::State {
  Input input;
  std::unique_ptr<SourceCache> cache = std::make_unique<SourceCache>();
};

struct Residual::State {
  Source source;
  Derivation derivation;
  bool is_for_debugging;
};

namespace {

Error public_form(const Diagnostic& diagnostic, std::string text) {
  const Place& place = diagnostic.place;
  return {diagnostic.code, diagnostic.message, place.file,     place.line,
          place.column,    diagnostic.remedy,  std::move(text)};
}

template <class T, class Work>
Result<T> as_result(const Work& work) {
  std::vector<Warning> warnings;
  const WarningLog log(
      [&](const Diagnostic& each) { warnings.push_back(public_form(each, render_warning(each))); });
  std::optional<T> value;
  const std::vector<Diagnostic> faults = attempt([&] { value.emplace(work()); });
  if (value) return {std::move(*value), std::move(warnings)};
  return {public_form(faults.front(), render_all(faults)), std::move(warnings)};
}

Source load_source(const std::string& path, Bytes contents, std::string_view policy) {
  Input input =
      load_input(path, std::move(contents), policy.empty() ? nullptr : &policy_named(policy));
  return Source(std::make_shared<const Source::State>(Source::State{std::move(input)}));
}

/// The passes that a bundle has off stay off.
EmitOptions options_for(const Input& input, const ModuleSettings& settings, bool debug) {
  std::set<std::string> passes(settings.disabled_passes.begin(), settings.disabled_passes.end());
  for (const std::string& pass : input.module_options().disabled_passes) passes.insert(pass);
  return {.exceptions = settings.exceptions,
          .stack_budget = settings.stack_budget,
          .fuel = settings.fuel,
          .disabled_passes = {passes.begin(), passes.end()},
          .debug = debug,
          .simd = settings.simd,
          .jobs = settings.jobs};
}

EmitOptions options_for(const Residual& residual, const ModuleSettings& settings) {
  const Residual::State& state = residual.state();
  EmitOptions options = options_for(state.source.state().input, settings, state.is_for_debugging);
  const Specialization& result = state.derivation.result;
  options.provenance = provenance_of(result.identity, result.residual_hash);
  return options;
}

/// A Wasm module is lifted only now, and that uses up some of the settings.
Source prepared(const Source& source, Settings& settings) {
  check_wasm_usage(source.state().input, settings);
  if (!source.state().input.wasm) return source;
  Input lifted = source.state().input;
  prepare_input(lifted, settings);
  return Source(std::make_shared<const Source::State>(Source::State{std::move(lifted)}));
}

void refuse_lifted(const Program& program) {
  if (program.linkage)
    refuse("WrongUsage", "this is not for a Wasm module", {}, "use the program `specialize`");
}

std::string text_of(const Residual& residual, Format format, const ModuleSettings& settings) {
  const Derivation& derivation = residual.state().derivation;
  const Program& program = derivation.result.residual;
  const EmitOptions options = options_for(residual, settings);
  if (format != Format::Report) refuse_lifted(program);
  switch (format) {
    case Format::C: return emit_c(program, options, settings.c_prefix).source;
    case Format::CHeader: return emit_c(program, options, settings.c_prefix).header;
    case Format::JavaScriptLoader: return emit_loader(program).javascript;
    case Format::TypeScriptDeclarations: return emit_loader(program).declarations;
    case Format::PythonLoader: return emit_python_loader(program);
    case Format::Interface:
      emit_runnable(program, options);  // Refuses what no module can take.
      return describe_interface(program);
    case Format::Wat: return emit_wat(program, options);
    case Format::Flow: return emit_flow_text(program, options);
    case Format::Dot: return emit_flow_dot(program, options);
    case Format::Report: break;
  }
  return describe_derivation(derivation).text();
}

std::vector<EngineCall> engine_calls(const Program& program, const Calls& calls) {
  std::vector<EngineCall> all = read_calls(program, calls.calls, calls.arguments);
  const ByteSpan input = as_bytes(calls.input);
  for (EngineCall& call : all) call.host.replies.assign(input.begin(), input.end());
  return all;
}

}  // namespace

std::string Residual::policy() const { return std::string(state_->derivation.policy->name); }

std::string Residual::request_hash() const {
  return to_hex(state_->derivation.result.identity.request);
}

std::string Residual::residual_hash() const {
  return to_hex(state_->derivation.result.residual_hash);
}

std::vector<BudgetValue> Residual::usage() const {
  return named_counters(*state_->derivation.policy, state_->derivation.result.usage);
}

std::optional<bool> Residual::dispatch_erased() const {
  return state_->derivation.dispatch_erased();
}

std::string Residual::text() const { return print_program(state_->derivation.result.residual); }

Bytes Residual::canonical_bytes() const { return state_->derivation.result.residual_bytes; }

std::vector<std::string> Residual::remarks() const {
  std::vector<std::string> lines;
  std::ranges::transform(state_->derivation.result.remarks, std::back_inserter(lines), remark_text);
  return lines;
}

ModuleSettings Residual::module_settings() const {
  const EmitOptions options = state_->source.state().input.module_options();
  return {.exceptions = options.exceptions,
          .stack_budget = options.stack_budget,
          .fuel = options.fuel,
          .simd = options.simd};
}

Result<Source> load(const std::string& path, std::string_view policy) {
  return as_result<Source>([&] { return load_source(path, read_input_file(path), policy); });
}

Result<Source> load_contents(const std::string& path, std::string_view contents,
                             std::string_view policy) {
  return as_result<Source>(
      [&] { return load_source(path, {contents.begin(), contents.end()}, policy); });
}

Result<Residual> specialize(const Source& source, const Settings& settings) {
  return as_result<Residual>([&] {
    Settings rest = settings;
    const Source ready = prepared(source, rest);
    const Input& input = ready.state().input;
    const bool debug = settings.debug || input.module_options().debug;
    return Residual(std::make_shared<const Residual::State>(Residual::State{
        ready,
        derive(input, make_request(input, rest),
               {.explain = settings.explain, .debug = debug, .cache = ready.state().cache.get()}),
        debug}));
  });
}

Result<Bytes> emit_unspecialized(const Source& source, const Settings& settings,
                                 const ModuleSettings& module) {
  return as_result<Bytes>([&] {
    Settings rest = settings;
    const Input input = prepared(source, rest).state().input;
    return Subject::unspecialized(input, rest).emit(options_for(input, module, settings.debug));
  });
}

Result<std::string> emit_text(const Residual& residual, Format format) {
  return emit_text(residual, format, residual.module_settings());
}

Result<std::string> emit_text(const Residual& residual, Format format,
                              const ModuleSettings& settings) {
  return as_result<std::string>([&] { return text_of(residual, format, settings); });
}

Result<Bytes> emit(const Residual& residual) { return emit(residual, residual.module_settings()); }

Result<Bytes> emit(const Residual& residual, const ModuleSettings& settings) {
  return as_result<Bytes>(
      [&] { return emit_residual(residual.state().derivation, options_for(residual, settings)); });
}

Result<Bytes> bundle(const Residual& residual) {
  return bundle(residual, residual.module_settings());
}

Result<Bytes> bundle(const Residual& residual, const ModuleSettings& settings) {
  return as_result<Bytes>([&] {
    const Residual::State& state = residual.state();
    const EmitOptions options = options_for(residual, settings);
    std::optional<CFiles> c;
    if (!settings.c_prefix.empty())
      c = emit_residual_c(state.derivation, options, settings.c_prefix);
    return make_bundle(state.source.state().input, state.derivation, options,
                       emit_residual(state.derivation, options), c ? &*c : nullptr);
  });
}

AuditReport audit(ByteSpan bundle, const AuditSettings& settings) {
  // The reader needs its words aligned, which a caller's span may not be.
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(bundle.data()) % alignof(std::uint64_t) == 0;
  if (aligned) return audit_contents(bundle, settings);
  return audit_contents(Bytes(bundle.begin(), bundle.end()), settings);
}

Result<std::vector<Difference>> diff(ByteSpan left, ByteSpan right) {
  return as_result<std::vector<Difference>>([&] {
    return diff_bundles(decode_stages(Bytes(left.begin(), left.end())),
                        decode_stages(Bytes(right.begin(), right.end())));
  });
}

Result<std::vector<std::string>> run(const Residual& residual, const Calls& calls) {
  return as_result<std::vector<std::string>>([&] {
    const Program& program = residual.state().derivation.result.residual;
    refuse_lifted(program);
    const RunSettings settings{engine_named(calls.engine),
                               options_for(residual, residual.module_settings())};
    std::vector<std::string> outcomes;
    for (const Outcome& outcome : run_subject({program}, engine_calls(program, calls), settings))
      outcomes.push_back(describe_outcome(program, outcome).text());
    return outcomes;
  });
}

Result<std::uint64_t> check(ByteSpan bundle, const Calls& calls) {
  return as_result<std::uint64_t>([&] {
    const Input input = load_input("", {bundle.begin(), bundle.end()});
    if (!input.bundle_file) refuse("WrongFileKind", "this input is not a bundle");
    refuse_lifted(input.program());
    CheckSettings settings{.engine = engine_named(calls.engine)};
    if (!calls.calls.empty() || !calls.arguments.empty() || !calls.input.empty()) {
      settings.calls = engine_calls(input.program(), calls);
      settings.steps = EvaluationLimits{}.steps;
    }
    const CheckResult result = check_bundle(input, settings);
    if (result.smallest)
      refuse("CheckFailed",
             "the runs disagree on " + call_text(input.program(), result.smallest->call));
    return result.agreed;
  });
}

std::vector<std::string> policy_names() {
  std::vector<std::string> names;
  for (const Policy& policy : policies()) names.emplace_back(policy.name);
  return names;
}

std::string_view version() { return STAGECRAFT_VERSION; }

}  // namespace v1
}  // namespace stagecraft
