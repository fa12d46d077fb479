// Runs a source on the evaluator and a module on an engine, to confirm that they differ.
#pragma once

#include "driver/wasm_run.h"
#include "engines/engines.h"
#include "prove/prove.h"

namespace stagecraft {

struct Refutation {
  std::vector<std::string> arguments{};  ///< Of the last call, as --arg takes them.
  std::vector<std::string> options{};    ///< With which `check` makes the same calls.
  std::map<std::string, Bytes> files{};  ///< That those name.
  std::string source{};                  ///< What each did.
  std::string module{};
};

/// Each `try_` gives whether they differ. Running out of steps, stack or fuel is no difference.
class Replayer {
 public:
  explicit Replayer(const lift::Module& module) : module_(module) {}

  /// In order, on a new instance.
  bool try_calls(const Program& source, const std::vector<EngineCall>& calls);
  bool try_samples(const Program& source);
  /// For a bundle that was made from a Wasm module.
  bool try_wasm(const Input& input, const prove::WasmTrial& trial);
  bool try_wasm_samples(const Input& input);

  const Refutation& refutation() const { return refutation_; }
  /// Why an input could not be replayed, if one could not.
  const std::string& obstacle() const { return obstacle_; }

 private:
  std::optional<Engine> find_engine();
  bool try_wasm_cases(const Input& input, const WasmCase& given, std::uint64_t cases);

  const lift::Module& module_;
  Refutation refutation_;
  std::string obstacle_;
};

}  // namespace stagecraft
