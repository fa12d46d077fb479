// Runs modules on real Wasm engines, and C after the system's compiler, in a child process.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/evaluator.h"
#include "core/program.h"

namespace stagecraft {

enum class Engine : std::uint8_t { Node, Deno, Bun, Wasmtime, Cc };
inline constexpr std::array kAllEngines{Engine::Node, Engine::Deno, Engine::Bun, Engine::Wasmtime,
                                        Engine::Cc};

std::string_view engine_name(Engine engine);
/// Nothing for "eval". Refuses an unknown name.
std::optional<Engine> engine_named(std::string_view name);

/// The path of the program that runs the engine, which for Wasmtime is a Python with its package.
/// It is found on PATH, unless STAGECRAFT_NODE, _DENO, _BUN, _PYTHON or _CC names it.
std::optional<std::string> engine_program(Engine engine);
bool is_installed(Engine engine);

/// Settings of the engine itself, such as those that force a compiler tier.
struct EngineTuning {
  std::vector<std::string> flags{};  ///< For Wasmtime, NAME=VALUE of its Config.
  std::map<std::string, std::string> environment{};
  std::string program{};  ///< In place of the engine's usual one.
};

struct EngineCall {
  std::vector<Value> arguments{};
  HostScript host{};
  LiveHost live{};
  std::size_t entry = 0;  ///< Among `entries_of` the program.
};

/// One instance of a module, and the calls to make on it in order.
struct EngineJob {
  const Program* program = nullptr;  ///< What the module was emitted from; it gives the signature.
  Bytes module{};                    ///< For Engine::Cc, the file of C.
  std::vector<EngineCall> calls{};
};

/// One process runs all the jobs, since starting an engine costs more than most of them. Gives an
/// outcome per call of each job. Refuses if a
/// module does not load, traps without setting `error`, or outlasts the time limit, which
/// starts again when a live host gives replies.
std::vector<std::vector<Outcome>> run_on_engine(Engine engine, const std::vector<EngineJob>& jobs,
                                                unsigned time_limit_seconds = 600,
                                                const EngineTuning& tuning = {});

}  // namespace stagecraft
