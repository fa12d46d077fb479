#pragma once

#include "artifacts/file_kind.h"
#include "tasks/run.h"

namespace stagecraft {

inline constexpr FileKind kWitnessFile{"witness", "SCWITNES", 1};

/// A run with the scope that it belongs to, so that the file can be inverted by itself.
struct WitnessFile {
  tasks::Scope scope;
  tasks::Run run;
  std::uint32_t emitter_version = 0;  ///< Of the release that wrote the file.
};

Bytes encode_witness(const tasks::Scope& scope, const tasks::Run& run);

/// Loads the scope with all its static checks. Only a machine can say whether the run is genuine.
WitnessFile decode_witness(const Bytes& file);

}  // namespace stagecraft
