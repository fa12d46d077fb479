#include "support/engines.h"

namespace stagecraft::testing {

std::vector<Engine> engines_with_exceptions() {
  std::vector<Engine> found{Engine::Deno, Engine::Bun};
  if (is_installed(Engine::Wasmtime)) found.push_back(Engine::Wasmtime);
  return found;
}

std::vector<Engine> engines() {
  std::vector<Engine> found = engines_with_exceptions();
  found.insert(found.begin(), Engine::Node);
  return found;
}

std::vector<Tier> tiers(Engine engine) {
  switch (engine) {
    case Engine::Node:
      return {{"default"},
              {"baseline", {.flags = {"--liftoff-only"}}},
              {"optimized", {.flags = {"--no-liftoff"}}}};
    case Engine::Deno:
      return {{"default"},
              {"baseline", {.flags = {"--v8-flags=--liftoff-only"}}},
              {"optimized", {.flags = {"--v8-flags=--no-liftoff"}}}};
    case Engine::Bun:
      // JavaScriptCore has no switch for its optimizer alone, so that tier is reached by tiering
      // up at once and in the foreground.
      return {{"default"},
              {"interpreter",
               {.environment = {{"BUN_JSC_useBBQJIT", "0"}, {"BUN_JSC_useOMGJIT", "0"}}}},
              {"baseline",
               {.environment = {{"BUN_JSC_useWasmIPInt", "0"}, {"BUN_JSC_useOMGJIT", "0"}}}},
              {"optimized",
               {.environment = {{"BUN_JSC_useConcurrentJIT", "0"},
                                {"BUN_JSC_thresholdForBBQOptimizeAfterWarmUp", "0"},
                                {"BUN_JSC_thresholdForOMGOptimizeAfterWarmUp", "0"}}}}};
    case Engine::Wasmtime: break;
  }
  return {{"default"}, {"unoptimized", {.flags = {"cranelift_opt_level=none"}}}};
}

}  // namespace stagecraft::testing
