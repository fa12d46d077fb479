#include "audit/audit.h"

#include <fmt/core.h>

#include <algorithm>

#include "artifacts/files.h"
#include "artifacts/witness_file.h"
#include "audit/chain.h"
#include "audit/proof.h"
#include "core/codec.h"
#include "core/warnings.h"
#include "driver/derivation_report.h"
#include "driver/failure.h"
#include "driver/outputs.h"
#include "driver/pipeline.h"
#include "residual/erasure.h"
#include "wasm/interface.h"

namespace stagecraft {
namespace {

class Auditor : Chain {
 public:
  Auditor(const AuditSettings& given, std::uint32_t front_end) : Chain{given, front_end} {}

  AuditReport run(ByteSpan file) {
    const WarningLog unheard;  // The build has given them.
    const std::vector<Diagnostic> faults = attempt([&] {
      check_file(file);
      if (settings.strict) require_all_checked();
    });
    if (!faults.empty()) {
      const std::string& other_file = faults.front().place.file;
      link.message = stage_prefix + (other_file.empty() ? "" : printable(other_file) + ": ") +
                     faults.front().message;
      report.broken = link;
    }
    return report;
  }

 private:
  void check_file(ByteSpan file) {
    const Digest hash = sha256(file);
    report.hash = to_hex(hash);
    if (!settings.expected_hash.empty()) {
      enter("expect");
      const std::optional<Digest> expected = digest_from_hex(settings.expected_hash);
      compare("this is not the expected bundle",
              expected ? to_hex(*expected) : settings.expected_hash, report.hash);
    }
    if (has_magic(file, kWitnessFile)) {
      audit_witness(file, *this);
      enter("proof");
      if (settings.prove) leave_unchecked("only a bundle can be proved", false);
      return;
    }
    enter("file");
    const std::vector<Bundle> stages = decode_stages(file);
    report.policy = stages.back().policy;
    report.stages = static_cast<std::uint32_t>(stages.size());
    for (std::size_t i = 0; i < stages.size(); ++i) {
      if (stages.size() > 1) stage_prefix = fmt::format("stage {}: ", i + 1);
      check_stage(stages[i], i == 0 ? nullptr : &stages[i - 1]);
    }
    stage_prefix.clear();
    audit_origin(stages, *this);
    if (settings.prove) check_proof(file, stages.back());
    if (!settings.module_file.empty()) check_deployed(file, stages.back());
    if (!settings.c_file.empty()) check_deployed_c(stages.back());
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
    const Derivation& derivation = derivation_ =
        derive(input, std::move(request), {.debug = bundle.options.debug});
    check_request_hashes(bundle.identity, derivation.result.identity);
    check_residual(bundle, derivation.result);
    check_description(bundle, input.program(), derivation);
    check_usage(bundle, derivation);
    if (derivation.binding) {
      enter("binding");
      compare("the binding hash is not that of this specialization", bundle.binding->binding_hash,
              binding_hash(policy, *derivation.binding));
    }
    check_module(bundle, derivation);
    if (bundle.c) check_c(bundle, *bundle.c);
  }

  const Policy& check_policy(const Bundle& bundle) {
    enter("policy");
    const Policy& policy = policy_named(bundle.policy);
    compare("the policy hash is not that of " + bundle.policy, bundle.identity.policy,
            policy_hash(policy));
    std::string allowed;
    for (const std::string& name : settings.allowed_policies) {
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
    if (!bundle.wasm_module.empty()) return audit_lifting(bundle, policy, *this);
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
  }

  /// R1-S5 is the last policy that freezes what is said of a residual.
  void check_description(const Bundle& bundle, const Program& source,
                         const Derivation& derivation) {
    const bool may_differ =
        derivation.policy > &policy_named("r1-s5") &&
        (bundle.emitter_version < kEmitterVersion || bundle.meter_version < kMeterVersion);
    const Bytes names = stored_names(derivation.result.residual, bundle.options);
    if (may_differ && as_text(names) != as_text(bundle.residual.names)) {
      enter("names");
      leave_unchecked("an earlier release gave the residual other names");
    } else {
      compare_bytes("the residual's names are not those of the source", bundle.residual.names,
                    names);
    }
    enter("dispatch");
    const bool is_erased = derivation.dispatch_erased().value_or(false);
    // The first release said that dispatch remains if the interpreter computed a table.
    if (is_erased && !bundle.dispatch_erased &&
        holds_made_array(source, derivation.request.slots, derivation.result.residual)) {
      return;
    }
    if (may_differ && bundle.dispatch_erased != is_erased) {
      return leave_unchecked("an earlier release judged otherwise whether dispatch is erased");
    }
    compare("the claim that dispatch is erased is not what the residual shows",
            Json(bundle.dispatch_erased).text(), Json(is_erased).text());
  }

  void check_usage(const Bundle& bundle, const Derivation& derivation) {
    enter("usage");
    const bool is_old = is_earlier("meter", bundle.meter_version, kMeterVersion);
    const Policy& policy = *derivation.policy;
    for (std::size_t i = 0; i < bundle.usage.values.size(); ++i) {
      const auto counter = static_cast<Counter>(i);
      if (is_old && !is_locked(policy, counter)) continue;
      const auto field = std::ranges::find(policy.budget_fields, counter, &BudgetField::counter);
      compare(fmt::format("specializing again uses another amount of {}",
                          field == policy.budget_fields.end() ? "a counter" : field->name),
              std::to_string(bundle.usage[counter]),
              std::to_string(derivation.result.usage[counter]));
    }
    if (bundle.usage.values != derivation.result.usage.values) {
      leave_unchecked("an earlier engine counted the effort, so only the sizes were compared");
    }
  }

  void check_module(const Bundle& bundle, const Derivation& derivation) {
    enter("module");
    report.module_rederived = false;
    emitted_.clear();
    const auto emit_again = [&] {
      emitted_ = emit_residual(derivation, bundle.options);
      if (bundle.emitter_version != 1 ||
          !std::ranges::equal(bundle.module, without_interface(emitted_)))
        compare_bytes("emitting again gives another module", bundle.module, emitted_);
      report.module_rederived = true;
    };
    if (!is_earlier("emitter", bundle.emitter_version, kEmitterVersion)) return emit_again();
    // Many modules come through a change of the emitter as they were.
    if (attempt(emit_again).empty()) return;
    enter("module");
    if (read_provenance(bundle.module) != bundle.options.provenance) {
      fail("the module does not carry this bundle's hashes");
    }
    leave_unchecked(fmt::format("the module is from emitter {}, and this release emits another",
                                bundle.emitter_version));
  }

  ProofResult prove_module(ByteSpan file, Bytes module) {
    const Input input = load_input({}, {file.begin(), file.end()});
    ProofResult result =
        prove_bundle(input, lift::read_module(std::move(module)), kDefaultProofSeconds);
    report.proof = result.verdict();
    return result;
  }

  void check_proof(ByteSpan file, const Bundle& bundle) {
    enter("proof");
    const ProofResult result = prove_module(file, {bundle.module.begin(), bundle.module.end()});
    const std::string message = report.proof + ": " + result.meaning();
    if (result.proof.verdict == prove::Verdict::Refuted) fail(message);
    if (result.proof.verdict != prove::Verdict::Proved) return leave_unchecked(message, false);
    report.notes.push_back(message);
    // It matters no longer which emitter made it. Nothing runs the modules of earlier stages.
    std::erase_if(report.unchecked,
                  [](const UncheckedLink& each) { return each.link == "module"; });
  }

  void check_deployed(ByteSpan file, const Bundle& bundle) {
    enter("deployed module");
    const std::string& path = settings.module_file;
    const Bytes deployed = read_input_file(path);
    // A build that was upgraded makes the module that this release emits for the bundle.
    const bool is_stored = std::ranges::equal(deployed, bundle.module);
    const bool is_emitted = !emitted_.empty() && deployed == emitted_;
    if (settings.prove && !is_stored) {
      const ProofResult result = prove_module(file, deployed);
      const std::string message = fmt::format("{} is not the stored module; {}: {}",
                                              printable(path), report.proof, result.meaning());
      if (result.proof.verdict == prove::Verdict::Proved) return report.notes.push_back(message);
      if (result.proof.verdict == prove::Verdict::Refuted || !is_emitted) fail(message);
      return leave_unchecked(message, false);
    }
    if (is_emitted) return;
    compare_bytes(printable(path) + " is not this bundle's module", bundle.module, deployed);
  }

  void check_c(const Bundle& bundle, const Bundle::C& stored) {
    enter("c");
    const auto emit_again = [&] {
      const CFiles files = emit_residual_c(derivation_, bundle.options, stored.prefix);
      compare("emitting again gives other C", stored.source_hash, text_hash(files.source));
      compare("emitting again gives another header", stored.header_hash, text_hash(files.header));
    };
    if (bundle.emitter_version == kEmitterVersion) return emit_again();
    if (attempt(emit_again).empty()) return;
    enter("c");
    leave_unchecked(fmt::format("the C is from emitter {}, and this release emits other C",
                                bundle.emitter_version));
  }

  /// It passes if the bundle names it, or if this release writes it for the bundle.
  void check_deployed_c(const Bundle& bundle) {
    enter("deployed c");
    const std::string& path = settings.c_file;
    const std::string text = read_source(path);
    Bundle::C wanted = bundle.c.value_or(Bundle::C{prefix_of_c(text).value_or("")});
    if (wanted.prefix.empty()) fail(printable(path) + " is not C that Stagecraft wrote");
    if (wanted.source_hash != text_hash(text)) {
      const CFiles files = emit_residual_c(derivation_, bundle.options, wanted.prefix);
      wanted = {wanted.prefix, text_hash(files.source), text_hash(files.header)};
    }
    compare(printable(path) + " is not this bundle's C", wanted.source_hash, text_hash(text));
    if (const std::string header = header_beside(path); is_regular_file(header)) {
      compare(printable(header) + " is not this bundle's header", wanted.header_hash,
              text_hash(read_source(header)));
    }
  }

  void require_all_checked() {
    const auto open = std::ranges::find(report.unchecked, false, &UncheckedLink::is_pinned);
    if (open == report.unchecked.end()) return;
    enter(open->link);
    fail("a strict audit leaves nothing unchecked, but " + open->message);
  }

  /// Refuses a version that was never released.
  bool is_earlier(std::string_view part, std::uint32_t claimed, std::uint32_t current) {
    if (claimed == 0 || claimed > current) {
      compare(fmt::format("this release does not know the {} version", part),
              std::to_string(claimed), std::to_string(current));
    }
    return claimed < current;
  }

  Derivation derivation_;  ///< Of the latest stage.
  Bytes emitted_;          ///< For the same.
};

}  // namespace

AuditReport audit_contents(ByteSpan file, const AuditSettings& settings,
                           std::uint32_t front_end_version) {
  return Auditor(settings, front_end_version).run(file);
}

}  // namespace stagecraft
