#pragma once

#include <functional>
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
};

/// The host of `run`. Its replies are the bytes of a file, which is read as they are needed, and it
/// can print while the program runs: at the end of each line, and before it waits for input.
class Console {
 public:
  /// An empty `input` is none.
  Console(const Program& program, const std::string& input);

  /// The calls that it prints are left out of the outcome.
  LiveHost host(bool printing);
  /// What is still to print after the run. A failed ending is left to `outcome_failure`.
  std::string rest(const Outcome& outcome) const;

 private:
  bool print(const HostEvent& call);
  void flush();

  const Program& program_;
  std::function<Bytes()> read_;
  bool has_output_;
  std::string pending_;
  bool line_is_open_ = false;
};

/// Whether the program calls the host function `getchar`, whose replies are its input.
bool reads_input(const Program& program);
/// A host whose replies are the bytes of a file.
HostScript host_reading(const std::string& path);

/// What the engine takes: C, or else the module, with Wasm exceptions if the program needs them.
Bytes emit_runnable(const Program& program, EmitOptions options, Engine engine = Engine::Node);

/// Makes the calls in order, on one instance; the last outcome has its state. An engine gets a
/// module with Wasm exceptions if the program needs them.
std::vector<Outcome> run_subject(const Subject& subject, const std::vector<EngineCall>& calls,
                                 const RunSettings& settings);

/// The ending, the written arrays and the host calls other than `getchar` and `putchar`.
Json describe_outcome(const Program& program, const Outcome& outcome);
Json describe_state(const Program& program, const Outcome& outcome);
/// With `debug`, it is placed in the interpreter and in the guest.
std::optional<Diagnostic> outcome_failure(const Program& program, const Outcome& outcome,
                                          bool debug = false);

}  // namespace stagecraft
