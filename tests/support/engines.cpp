#include "support/engines.h"

#include <cstdlib>

#include "native/emit_c.h"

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

std::vector<std::vector<Outcome>> run_as_c(const std::vector<EngineJob>& jobs, std::size_t one_in,
                                           const std::vector<EmitOptions>& options) {
  constexpr std::size_t kBuilds = 4;
  if (std::getenv("STAGECRAFT_ALL_AS_C") != nullptr) one_in = 1;
  std::vector<std::vector<Outcome>> outcomes(jobs.size());
  for (std::size_t build = 0; build < kBuilds && build * one_in < jobs.size(); ++build) {
    std::vector<EngineJob> chosen;
    for (std::size_t at = build * one_in; at < jobs.size(); at += kBuilds * one_in) {
      const std::string text =
          emit_c(*jobs[at].program, options.empty() ? EmitOptions{} : options[at], "guest").source;
      chosen.push_back({jobs[at].program, {text.begin(), text.end()}, jobs[at].calls});
    }
    EngineTuning tuning{.flags = {"-Wall", "-Wextra", "-Wpedantic", "-Werror"},
                        .program = build % 2 == 0 ? "gcc" : "clang-19"};
    if (build < 2) {
      tuning.flags.insert(
          tuning.flags.end(),
          {"-O0", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"});
    } else {
      tuning.flags.insert(tuning.flags.end(), {"-march=native", "-ffp-contract=fast"});
    }
    std::vector<std::vector<Outcome>> found = run_on_engine(Engine::Cc, chosen, 600, tuning);
    for (std::size_t at = 0; at < found.size(); ++at)
      outcomes[(build + at * kBuilds) * one_in] = std::move(found[at]);
  }
  return outcomes;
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
    case Engine::Cc: return {{"default"}, {"unoptimized", {.flags = {"-O0"}}}};
    case Engine::Wasmtime: break;
  }
  return {{"default"}, {"unoptimized", {.flags = {"cranelift_opt_level=none"}}}};
}

}  // namespace stagecraft::testing
