#include "driver/witness_audit.h"

#include <fmt/core.h>

#include "artifacts/witness_file.h"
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

/// The module's own hashes and the witness's scope id make up the binding record.
Digest check_scope_module(const WitnessFile& witness, const std::string& path) {
  const Bytes module = read_input_file(path);
  const std::optional<Provenance> marks = read_provenance(module);
  if (!marks) refuse("AuditFailed", printable(path) + " carries no hashes of a specialization");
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
  if (settings.module_file.empty()) return;
  link = {"deployed module"};
  report.notes.push_back("binding " + to_hex(check_scope_module(witness, settings.module_file)));
  report.module_rederived = true;
}

}  // namespace stagecraft
