#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "artifacts/witness_file.h"
#include "audit/chain.h"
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
  Chain::fail(fmt::format("{}{}: {}", name_of(result.trap), event, cause_of(result.trap)));
}

void check_scope_source(const tasks::Scope& scope, const std::string& path, Chain& chain) {
  chain.enter("source file");
  const TaskInput given = load_task_input(path, recorded_statics(scope.image().labels.statics));
  chain.compare(printable(path) + " has another scope than the witness", scope.id(),
                given.scope.id());
}

void check_statics(const tasks::Scope& scope, Chain& chain) {
  chain.enter("static value");
  std::vector<StaticValue> given = chain.settings.statics;
  chain.require_none(compare_scope_statics(recorded_statics(scope.image().labels.statics), given));
  if (!given.empty())
    Chain::fail(fmt::format("the scope has no static `{}`", printable(given[0].name)));
  if (!chain.settings.statics.empty() && chain.settings.source_files.empty()) {
    chain.leave_unchecked("a witness only names its static values; --source puts them to the test");
  }
}

/// The module's own hashes and the witness's scope id make up the binding record.
void check_scope_module(const WitnessFile& witness, Chain& chain) {
  chain.enter("deployed module");
  const AuditSettings& settings = chain.settings;
  const std::string& path = settings.module_file;
  const Bytes module = read_input_file(path);
  const std::optional<Provenance> marks = read_provenance(module);
  if (!marks) Chain::fail(printable(path) + " carries no hashes of a specialization");
  const auto is_its_policy = [&](const std::string& name) {
    return policy_hash(policy_named(name)) == marks->policy;
  };
  if (!settings.allowed_policies.empty() &&
      std::ranges::none_of(settings.allowed_policies, is_its_policy)) {
    Chain::fail("the policy of " + printable(path) + " is not allowed");
  }
  const tasks::CompiledScope compiled =
      tasks::check_binding({witness.scope.id(), marks->policy, marks->request, marks->residual},
                           witness.scope, witness.run);
  chain.report.notes.push_back("binding " + to_hex(tasks::hash_binding(compiled.binding)));
  chain.report.module_rederived =
      std::ranges::any_of(std::array{false, true}, [&](bool exceptions) {
        return module ==
               emit_runnable(compiled.residual, {.exceptions = exceptions, .provenance = marks});
      });
  if (chain.report.module_rederived) return;
  const std::string cause = printable(path) + " is not what this release emits for the scope";
  if (witness.emitter_version >= kEmitterVersion) {
    Chain::fail(cause +
                "; a module from other options or an earlier release is audited with its bundle");
  }
  chain.leave_unchecked(
      cause + ", though it has the scope's hashes and the witness is from an earlier release",
      false);
}

}  // namespace

void audit_witness(ByteSpan file, Chain& chain) {
  chain.report.policy = "witness";
  chain.enter("file");
  const WitnessFile witness = decode_witness(Bytes(file.begin(), file.end()));
  chain.enter("events");
  check_events(witness);
  for (const std::string& path : chain.settings.source_files)
    check_scope_source(witness.scope, path, chain);
  check_statics(witness.scope, chain);
  if (!chain.settings.module_file.empty()) check_scope_module(witness, chain);
}

}  // namespace stagecraft
