// Compiling a scope. There is no compiler for scopes: the machine in core_machine/ is linked to the
// scope's expressions, and R1-S5 specializes it to the image.
#pragma once

#include <optional>
#include <vector>

#include "core/evaluator.h"
#include "specializer/specializer.h"
#include "tasks/stepper.h"

namespace stagecraft::tasks {

/// Every step of one run. It fixes the schedule and each decision, but no data.
using Path = std::vector<PathStep>;

/// Refuses if no forward run leaves `run` behind.
Path path_of(const Scope& scope, const Run& run);

struct LinkedMachine {
  Unit unit{};                                ///< Verified. This is the source that is hashed.
  std::vector<std::optional<Value>> slots{};  ///< The image and the path; the rest is dynamic.
};

LinkedMachine link_machine(const Scope& scope, const Path* path = nullptr);

/// Ties a scope to what was compiled from it.
struct Binding {
  Digest scope{};
  Digest policy{};
  Digest request{};
  Digest residual{};

  bool operator==(const Binding&) const = default;
};

Digest hash_binding(const Binding& binding);

struct CompiledScope {
  Program residual{};
  Binding binding{};
};

/// By default under R1-S5, or the first later policy that admits the scope.
CompiledScope compile_scope(const Scope& scope, const Path* path = nullptr,
                            const Policy* given = nullptr);

/// Compiles the scope again, for any schedule and then for the path of `run`, and gives the one
/// that has this record. Refuses with ForgedBinding if neither has.
CompiledScope check_binding(const Binding& claimed, const Scope& scope, const Run& run);

/// One call of a compiled or interpreted machine.
struct MachineCall {
  Action action = Action::Forward;
  Run run{};
  Plan plan{};
  Word keep = 0;
};

struct MachineReply {
  Result result{};
  Run run{};

  bool operator==(const MachineReply&) const = default;
};

/// What the reference machine does with a call.
MachineReply call_reference(const Scope& scope, const MachineCall& call);

std::vector<Value> arguments_of(const Scope& scope, const Program& machine,
                                const MachineCall& call);
/// Refuses if the call did not return, which takes a lack of steps or memory.
MachineReply reply_of(const Outcome& outcome);

}  // namespace stagecraft::tasks
