// `check` for a bundle that was made from a Wasm module.
#pragma once

#include "audit/check.h"
#include "driver/wasm_run.h"

namespace stagecraft {

struct WasmDisagreement {
  WasmCase given{};
  std::vector<std::pair<std::string, std::string>> outcomes{};  ///< For each way of running.
};

struct WasmCheckResult {
  std::uint64_t agreed = 0;
  std::uint64_t inconclusive = 0;
  std::optional<WasmDisagreement> first{};
};

/// The calls of `given` that have no arguments get random ones, in `settings.cases` cases. Results,
/// traps, host calls and memory must agree, apart from what lies on the shadow stack.
WasmCheckResult check_wasm_bundle(const Input& input, const WasmCase& given,
                                  const CheckSettings& settings);
/// The same for the source and any module on an engine, without the residual.
std::optional<WasmDisagreement> compare_wasm_module(const Input& input, const lift::Module& output,
                                                    const WasmCase& given,
                                                    const CheckSettings& settings,
                                                    unsigned seconds);

}  // namespace stagecraft
