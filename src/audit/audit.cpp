#include "audit/audit.h"

#include <fmt/core.h>

#include <algorithm>

#include "artifacts/files.h"
#include "artifacts/witness_file.h"
#include "audit/witness_audit.h"
#include "core/codec.h"
#include "driver/derivation_report.h"
#include "driver/failure.h"
#include "driver/pipeline.h"

namespace stagecraft {
namespace {

/// Walks the chain, and stops at the first refusal. `link_` then says where that was.
class Auditor {
 public:
  Auditor(const AuditSettings& settings, const Release& release)
      : settings_(settings), release_(release) {}

  AuditReport run(ByteSpan file) {
    const std::vector<Diagnostic> faults = attempt([&] { check_file(file); });
    if (!faults.empty()) {
      const std::string& other_file = faults.front().place.file;
      link_.message = stage_prefix_ + (other_file.empty() ? "" : printable(other_file) + ": ") +
                      faults.front().message;
      report_.broken = link_;
    }
    return report_;
  }

 private:
  void check_file(ByteSpan file) {
    const Digest hash = sha256(file);
    report_.hash = to_hex(hash);
    if (!settings_.expected_hash.empty()) {
      enter("expect");
      const std::optional<Digest> expected = digest_from_hex(settings_.expected_hash);
      compare("this is not the expected bundle",
              expected ? to_hex(*expected) : settings_.expected_hash, report_.hash);
    }
    if (has_magic(file, kWitnessFile)) return audit_witness(file, settings_, report_, link_);
    enter("file");
    const std::vector<Bundle> stages = decode_stages(file);
    report_.policy = stages.back().policy;
    report_.stages = static_cast<std::uint32_t>(stages.size());
    for (std::size_t i = 0; i < stages.size(); ++i) {
      if (stages.size() > 1) stage_prefix_ = fmt::format("stage {}: ", i + 1);
      check_stage(stages[i], i == 0 ? nullptr : &stages[i - 1]);
    }
    stage_prefix_.clear();
    check_origin(stages);
    if (!settings_.module_file.empty()) check_deployed(stages.back());
  }

  void check_stage(const Bundle& bundle, const Bundle* parent) {
    const Policy& policy = check_policy(bundle);
    Input input = bundle.binding ? check_package(bundle, policy) : check_core(bundle, policy);
    if (parent != nullptr) input.stages = {*parent};
    enter("request");
    Request request = restore_request(bundle, input.program());
    if (input.package) {
      enter("binding");
      corevm::check_binding(*input.package, input.program(), request);
      enter("request");
    }
    const Derivation derivation = derive(input, std::move(request));
    check_request_hashes(bundle.identity, derivation.result.identity);
    check_residual(bundle, derivation.result);
    check_usage(bundle, derivation);
    if (derivation.binding) {
      enter("binding");
      compare("the binding hash is not that of this specialization", bundle.binding->binding_hash,
              binding_hash(policy, *derivation.binding));
    }
    enter("dispatch");
    compare("the claim that dispatch is erased is not what the residual shows",
            Json(bundle.dispatch_erased).text(),
            Json(derivation.dispatch_erased().value_or(false)).text());
    check_module(bundle, derivation);
  }

  const Policy& check_policy(const Bundle& bundle) {
    enter("policy");
    const Policy& policy = policy_named(bundle.policy);
    compare("the policy hash is not that of " + bundle.policy, bundle.identity.policy,
            policy_hash(policy));
    std::string allowed;
    for (const std::string& name : settings_.allowed_policies) {
      if (&policy_named(name) == &policy) return policy;
      allowed += (allowed.empty() ? "" : " or ") + std::string(policy_named(name).name);
    }
    if (!allowed.empty()) compare("the policy is not allowed", allowed, std::string(policy.name));
    return policy;
  }

  void check_source_hash(const Bundle& bundle) {
    enter("source");
    compare("the stored source does not have the artifact hash", bundle.identity.artifact,
            sha256(bundle.source.core));
  }

  Input check_core(const Bundle& bundle, const Policy& policy) {
    check_source_hash(bundle);
    return {.policy = &policy, .core = {restore_program(bundle.source)}};
  }

  Input check_package(const Bundle& bundle, const Policy& policy) {
    check_source_hash(bundle);
    enter("binding");
    const Bundle::Binding& stored = *bundle.binding;
    Input input = corevm_input(corevm::decode_bytecode(stored.program), &policy);
    const corevm::Package& package = *input.package;
    compare("the program hash is not that of the stored program", stored.program_hash,
            package.program_hash);
    compare("the image hash is not that of the program", stored.image_hash, package.image_hash);
    compare("the semantics hash is not that of P1V0", stored.semantics_hash,
            package.semantics_hash);
    compare("the interpreter is of another construction", version_text(stored.construction),
            version_text(package.construction));
    compare("the source is not the CoreVM0 interpreter", bundle.identity.artifact,
            package.artifact_hash);
    return input;
  }

  void check_request_hashes(const RequestIdentity& stored, const RequestIdentity& derived) {
    compare("the source is not in canonical form", stored.artifact, derived.artifact);
    compare("the R0-A request hash is not that of the stored values and budgets",
            stored.upstream_request.value_or(Digest{}),
            derived.upstream_request.value_or(Digest{}));
    compare("the request hash is not that of the stored values, pins and budgets", stored.request,
            derived.request);
  }

  void check_residual(const Bundle& bundle, const Specialization& result) {
    enter("residual");
    compare("specializing again gives another residual", bundle.residual_hash,
            result.residual_hash);
    compare_bytes("the stored residual is not the one that specializing gives",
                  bundle.residual.core, result.residual_bytes);
    compare_bytes("the residual's names are not those of the source", bundle.residual.names,
                  encode_names(result.residual));
  }

  void check_usage(const Bundle& bundle, const Derivation& derivation) {
    enter("usage");
    const bool same_meter = is_current("meter", bundle.meter_version, release_.meter);
    const Policy& policy = *derivation.policy;
    for (std::size_t i = 0; i < bundle.usage.values.size(); ++i) {
      const auto counter = static_cast<Counter>(i);
      if (!same_meter && !is_locked(policy, counter)) continue;
      const auto field = std::ranges::find(policy.budget_fields, counter, &BudgetField::counter);
      compare(fmt::format("specializing again uses another amount of {}",
                          field == policy.budget_fields.end() ? "a counter" : field->name),
              std::to_string(bundle.usage[counter]),
              std::to_string(derivation.result.usage[counter]));
    }
    if (!same_meter && policy.strategy != Strategy::Exact) {
      note("an earlier engine counted the effort, so only the sizes in the usage were compared");
    }
  }

  void check_module(const Bundle& bundle, const Derivation& derivation) {
    enter("module");
    report_.module_rederived = false;
    if (is_current("emitter", bundle.emitter_version, release_.emitter)) {
      compare_bytes("emitting again gives another module", bundle.module,
                    emit_residual(derivation, bundle.options));
      report_.module_rederived = true;
      return;
    }
    if (read_provenance(bundle.module) != bundle.options.provenance) {
      refuse("AuditFailed", "the module does not carry this bundle's hashes");
    }
    note(fmt::format("the module, from emitter {}, was not re-derived; {} vouches for it",
                     bundle.emitter_version,
                     settings_.expected_hash.empty() ? "nothing" : "only the expected hash"));
  }

  void check_origin(const std::vector<Bundle>& stages) {
    enter("source file");
    if (const std::optional<BrokenLink> broken = compare_origin(stages, settings_, report_.notes)) {
      link_ = *broken;
      refuse("AuditFailed", broken->message);
    }
  }

  void check_deployed(const Bundle& bundle) {
    enter("deployed module");
    const std::string& path = settings_.module_file;
    compare_bytes(printable(path) + " is not this bundle's module", bundle.module,
                  read_input_file(path));
    if (!report_.module_rederived && settings_.expected_hash.empty()) {
      refuse("AuditFailed",
             "the module was not re-derived, so only --expect with the bundle's hash can vouch "
             "for it");
    }
  }

  /// False for an earlier release. Refuses a version that was never released.
  bool is_current(std::string_view part, std::uint32_t claimed, std::uint32_t current) {
    if (claimed == 0 || claimed > current) {
      compare(fmt::format("this release does not know the {} version", part),
              std::to_string(claimed), std::to_string(current));
    }
    return claimed == current;
  }

  void enter(std::string link) { link_ = {.link = std::move(link)}; }
  void note(const std::string& text) { report_.notes.push_back(stage_prefix_ + text); }

  void compare(std::string message, std::string expected, std::string found) {
    if (expected == found) return;
    link_.expected = std::move(expected);
    link_.found = std::move(found);
    refuse("AuditFailed", std::move(message));
  }

  void compare(std::string message, const Digest& expected, const Digest& found) {
    compare(std::move(message), to_hex(expected), to_hex(found));
  }

  void compare_bytes(std::string message, ByteSpan expected, ByteSpan found) {
    if (as_text(expected) == as_text(found)) return;
    compare(std::move(message), sha256(expected), sha256(found));
  }

  const AuditSettings& settings_;
  Release release_;
  AuditReport report_;
  BrokenLink link_;
  std::string stage_prefix_;
};

}  // namespace

AuditReport audit_contents(ByteSpan file, const AuditSettings& settings, const Release& release) {
  return Auditor(settings, release).run(file);
}

}  // namespace stagecraft
