// What `emit`, `run` and `show` work on: an input as it is, or its residual.
#pragma once

#include <optional>

#include "driver/pipeline.h"

namespace stagecraft {

/// `program` behind a new entry that passes it the values of `slots`, with nothing specialized.
Program apply_slots(Program program, const Slots& slots);

struct Subject {
  Program program{};  ///< Its entry takes only the dynamic parameters.
  std::optional<Provenance> provenance{};
  std::shared_ptr<const WasmInput> wasm{};

  /// The input itself, with its static values passed as constants.
  static Subject unspecialized(Input input, const Settings& settings);
  static Subject specialized(const Input& input, const Settings& settings, bool debug = false);
  /// `options`, with the hashes that a module of this subject carries.
  EmitOptions marked(EmitOptions options) const;
  Bytes emit(const EmitOptions& options) const;
};

}  // namespace stagecraft
