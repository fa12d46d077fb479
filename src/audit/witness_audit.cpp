#include "audit/witness_audit.h"

#include <fmt/core.h>

#include <algorithm>

#include "artifacts/witness_file.h"
#include "audit/audit_statics.h"
#include "driver/failure.h"
#include "driver/input.h"
#include "driver/run.h"
#include "driver/task_input.h"
#include "tasks/compiled.h"
#include "tasks/machine.h"

namespace stagecraft {
namespace {

void check_events(const WitnessFile& witness) {
  const tasks::Result result = tasks::Machine(witness.scope, witness.run).undo();
  if (result.trap == tasks::Trap::None) return;
  const std::string event =
      result.event == tasks::kNoEvent ? "" : fmt::format(" at event {}", result.event);
  refuse("AuditFailed",
         fmt::format("{}{}: {}", name_of(result.trap), event, cause_of(result.trap)));
}

void check_scope_source(const tasks::Scope& scope, const std::string& path, BrokenLink& link) {
  const Digest found =
      load_task_input(path, recorded_statics(scope.image().labels.statics)).scope.id();
  if (found == scope.id()) return;
  link.expected = to_hex(scope.id());
  link.found = to_hex(found);
  refuse("AuditFailed", printable(path) + " has another scope than the witness");
}

void check_statics(const tasks::Scope& scope, std::vector<StaticValue> given, BrokenLink& link) {
  if (const Finding found =
          compare_scope_statics(recorded_statics(scope.image().labels.statics), given)) {
    link = *found;
    refuse("AuditFailed", found->message);
  }
  if (!given.empty())
    refuse("AuditFailed", fmt::format("the scope has no static `{}`", printable(given[0].name)));
}

/// The module's own hashes and the witness's scope id make up the binding record.
Digest check_scope_module(const WitnessFile& witness, const AuditSettings& settings) {
  const std::string& path = settings.module_file;
  const Bytes module = read_input_file(path);
  const std::optional<Provenance> marks = read_provenance(module);
  if (!marks) refuse("AuditFailed", printable(path) + " carries no hashes of a specialization");
  const auto is_its_policy = [&](const std::string& name) {
    return policy_hash(policy_named(name)) == marks->policy;
  };
  if (!settings.allowed_policies.empty() &&
      std::ranges::none_of(settings.allowed_policies, is_its_policy)) {
    refuse("AuditFailed", "the policy of " + printable(path) + " is not allowed");
  }
  const tasks::CompiledScope compiled =
      tasks::check_binding({witness.scope.id(), marks->policy, marks->request, marks->residual},
                           witness.scope, witness.run);
  for (const bool exceptions : {false, true}) {
    if (module ==
        emit_runnable(compiled.residual, {.exceptions = exceptions, .provenance = marks})) {
      return tasks::hash_binding(compiled.binding);
    }
  }
  refuse("AuditFailed", printable(path) +
                            " is not what this release emits for the scope; a module "
                            "that was made with other options is audited with its bundle");
}

}  // namespace

void audit_witness(ByteSpan file, const AuditSettings& settings, AuditReport& report,
                   BrokenLink& link) {
  report.policy = "witness";
  link = {"file"};
  const WitnessFile witness = decode_witness(Bytes(file.begin(), file.end()));
  link = {"events"};
  check_events(witness);
  link = {"source file"};
  for (const std::string& path : settings.source_files)
    check_scope_source(witness.scope, path, link);
  link = {"static value"};
  check_statics(witness.scope, settings.statics, link);
  if (settings.module_file.empty()) return;
  link = {"deployed module"};
  report.notes.push_back("binding " + to_hex(check_scope_module(witness, settings)));
  report.module_rederived = true;
}

}  // namespace stagecraft
