// Runs a bundle's source, residual and module on the same arguments.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/input.h"
#include "engines/engines.h"

namespace stagecraft {

struct CheckSettings {
  std::vector<EngineCall> calls{};  ///< In order, on one instance. None asks for random ones.
  std::uint64_t cases = 100;
  std::uint64_t seed = 1;
  std::uint64_t steps = 1'000'000;
  std::optional<Engine> engine{};  ///< Nothing leaves the module out.
  const Input* source = nullptr;   ///< Runs in place of the source that the bundle stores.
};

struct Disagreement {
  EngineCall call{};                  ///< Its values have the residual's types.
  std::vector<EngineCall> earlier{};  ///< The calls that set up the state for it.
  /// Each way of running that came to an end, and its outcome as text.
  std::vector<std::pair<std::string, std::string>> outcomes{};
};

struct CheckResult {
  std::uint64_t agreed = 0;
  std::uint64_t inconclusive = 0;  ///< Some run met a resource limit.
  std::optional<Disagreement> smallest{};
};

/// An installed engine that can run the bundle's module, or a refusal.
Engine default_engine(const Bundle& bundle);

/// `input` is a bundle. The source is that of its first stage, with every stage's static values.
CheckResult check_bundle(const Input& input, const CheckSettings& settings);

}  // namespace stagecraft
