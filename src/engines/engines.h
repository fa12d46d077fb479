// Runs modules on real Wasm engines, in a child process.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/evaluator.h"
#include "core/program.h"

namespace stagecraft {

enum class Engine : std::uint8_t { Node, Deno, Bun, Wasmtime };

std::string_view engine_name(Engine engine);
bool is_installed(Engine engine);

struct EngineCall {
  std::vector<Value> arguments{};
  HostScript host{};
};

/// One instance of a module, and the calls of `main` to make on it in order.
struct EngineJob {
  const Program* program = nullptr;  ///< What the module was emitted from; it gives the signature.
  Bytes module{};
  std::vector<EngineCall> calls{};
};

/// One process runs all the jobs, since starting an engine costs more than most of them. Gives an
/// outcome per call of each job; an error's payload is there only with exceptions. Refuses if a
/// module does not load, traps without setting `error`, or outlasts the time limit.
std::vector<std::vector<Outcome>> run_on_engine(Engine engine, const std::vector<EngineJob>& jobs,
                                                unsigned time_limit_seconds = 600);

}  // namespace stagecraft
