#pragma once

#include <string>
#include <vector>

#include "engines/engines.h"

namespace stagecraft::testing {

/// The engines to test on. Wasmtime is left out where it is absent, and the test
/// Engines.WasmtimeIsInstalled is then reported as skipped. The others are required.
std::vector<Engine> engines();
/// Those that have Wasm 3.0's exceptions, which the Node of most distributions lacks.
std::vector<Engine> engines_with_exceptions();

struct Tier {
  std::string name{};
  EngineTuning tuning{};
};

/// The engine's default, and then settings that keep all code in one of its compiler tiers.
std::vector<Tier> tiers(Engine engine);

}  // namespace stagecraft::testing
