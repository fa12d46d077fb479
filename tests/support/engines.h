#pragma once

#include <string>
#include <vector>

#include "engines/engines.h"
#include "wasm/emit.h"

namespace stagecraft::testing {

/// The engines to test on. Wasmtime is left out where it is absent, and the test
/// Engines.WasmtimeIsInstalled is then reported as skipped. The others are required.
std::vector<Engine> engines();
/// Those that have Wasm 3.0's exceptions, which the Node of most distributions lacks.
std::vector<Engine> engines_with_exceptions();

/// Runs one job in every `one_in` as C, and gives no outcomes for the others. Four builds take
/// turns: gcc and clang, optimized and sanitized. Each takes any warning for an error. With
/// STAGECRAFT_ALL_AS_C set, no job is left out. `options` is for each job, or empty.
std::vector<std::vector<Outcome>> run_as_c(const std::vector<EngineJob>& jobs, std::size_t one_in,
                                           const std::vector<EmitOptions>& options = {});

struct Tier {
  std::string name{};
  EngineTuning tuning{};
};

/// The engine's default, and then settings that keep all code in one of its compiler tiers.
std::vector<Tier> tiers(Engine engine);

}  // namespace stagecraft::testing
