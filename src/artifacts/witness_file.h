#pragma once

#include "artifacts/file_kind.h"
#include "tasks/run.h"

namespace stagecraft {

inline constexpr FileKind kWitnessFile{"witness", "SCWITNES", 1};

/// A run with the scope that it belongs to, so that the file can be inverted by itself.
struct WitnessFile {
  tasks::Scope scope;
  tasks::Run run;
};

Bytes encode_witness(const tasks::Scope& scope, const tasks::Run& run);

/// Loads the scope with all its static checks. Only a machine can say whether the run is genuine.
WitnessFile decode_witness(const Bytes& file);

}  // namespace stagecraft
