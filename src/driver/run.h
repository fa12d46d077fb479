#pragma once

#include <optional>
#include <string>
#include <vector>

#include "artifacts/json.h"
#include "driver/subject.h"
#include "engines/engines.h"

namespace stagecraft {

struct RunSettings {
  std::optional<Engine> engine{};  ///< Nothing is the evaluator.
  EmitOptions emit{};
  std::uint64_t steps = EvaluationLimits{}.steps;
  HostScript host{};
};

/// Whether the program calls the host function `getchar`, whose replies are its input.
bool reads_input(const Program& program);
/// A host whose replies are the bytes of a file.
HostScript host_reading(const std::string& path);
/// What the run passed to `putchar`.
std::string output_of(const Outcome& outcome);

/// The module, with Wasm exceptions if the program needs them.
Bytes emit_runnable(const Program& program, EmitOptions options);

/// An engine gets a module with Wasm exceptions if the program needs them.
Outcome run_subject(const Subject& subject, const std::vector<Value>& arguments,
                    const RunSettings& settings);

/// The ending, the written arrays and the host calls other than `getchar` and `putchar`.
Json describe_outcome(const Program& program, const Outcome& outcome);
/// The same for a terminal, except that a failed ending is left to `outcome_failure`.
std::string outcome_text(const Program& program, const Outcome& outcome);
std::optional<Diagnostic> outcome_failure(const Program& program, const Outcome& outcome);

}  // namespace stagecraft
