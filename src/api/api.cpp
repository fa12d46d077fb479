#include "audit/audit.h"
#include "core/printer.h"
#include "core/warnings.h"
#include "driver/derivation_report.h"
#include "driver/failure.h"
#include "driver/pipeline.h"
#include "driver/request.h"
#include "driver/wasm_input.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft {
inline namespace v1 {

struct Source::State {
  Input input;
};

struct Residual::State {
  Source source;
  Derivation derivation;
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

EmitOptions options_for(const Residual& residual, const ModuleSettings& settings) {
  return {settings.exceptions, settings.stack_budget, settings.fuel,
          residual.state().source.state().input.module_options().disabled_passes};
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

ModuleSettings Residual::module_settings() const {
  const EmitOptions options = state_->source.state().input.module_options();
  return {options.exceptions, options.stack_budget, options.fuel};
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
    Source ready = source;
    Settings rest = settings;
    check_wasm_usage(source.state().input, settings);
    if (source.state().input.wasm) {
      Input lifted = source.state().input;
      prepare_input(lifted, rest);
      ready = Source(std::make_shared<const Source::State>(Source::State{std::move(lifted)}));
    }
    const Input& input = ready.state().input;
    return Residual(std::make_shared<const Residual::State>(
        Residual::State{ready, derive(input, make_request(input, rest))}));
  });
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
    return make_bundle(state.source.state().input, state.derivation, options,
                       emit_residual(state.derivation, options));
  });
}

AuditReport audit(ByteSpan bundle, const AuditSettings& settings) {
  // The reader needs its words aligned, which a caller's span may not be.
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(bundle.data()) % alignof(std::uint64_t) == 0;
  if (aligned) return audit_contents(bundle, settings);
  return audit_contents(Bytes(bundle.begin(), bundle.end()), settings);
}

std::string_view version() { return STAGECRAFT_VERSION; }

}  // namespace v1
}  // namespace stagecraft
