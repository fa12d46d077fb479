// A package pairs a CoreVM0 program with its interpreter; a binding ties it to one specialization.
#pragma once

#include "corevm/bytecode.h"
#include "policy/policy.h"
#include "specializer/specializer.h"

namespace stagecraft::corevm {

struct Package {
  Bytecode bytecode{};
  Unit interpreter{};
  Value image{};  ///< Of a type in the interpreter's table.
  Digest artifact_hash{};
  Digest program_hash{};
  Digest image_hash{};
  Digest semantics_hash{};
  Version construction{};
};

/// Verifies the program first.
Package make_package(const Bytecode& bytecode);

/// The image static, every argument dynamic, and the interpreter's pins.
Request request_for(const Package& package, const Budgets& budgets);

/// Refuses unless `source` is the package's interpreter and the slots, whose types are those of
/// `source`, hold this program's image and nothing else.
void check_binding(const Package& package, const Program& source, const Request& request);

struct Binding {
  Version construction{};
  Digest program{};
  Digest image{};
  Digest semantics{};
  RequestIdentity identity{};
  Digest residual{};
};

Binding bind(const Package& package, const Specialization& specialization);
Digest binding_hash(const Policy& policy, const Binding& binding);

}  // namespace stagecraft::corevm
