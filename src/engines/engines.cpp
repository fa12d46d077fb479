#include "engines/engines.h"

#include <fmt/core.h>

#include <cstdlib>

#include "core/text.h"
#include "engines/native_engine.h"
#include "engines/process.h"
#include "engines/protocol.h"

namespace stagecraft {
namespace {

constexpr const char* kJavaScriptRunner =
#include "runner.mjs.inc"
    ;
constexpr const char* kPythonRunner =
#include "runner.py.inc"
    ;

struct EngineRecord {
  const char* name;
  const char* program;
  const char* variable;
};

// In the order of Engine.
constexpr std::array<EngineRecord, kAllEngines.size()> kEngineRecords{{
    {"node", "node", "STAGECRAFT_NODE"},
    {"deno", "deno", "STAGECRAFT_DENO"},
    {"bun", "bun", "STAGECRAFT_BUN"},
    {"wasmtime", "python3", "STAGECRAFT_PYTHON"},
    {"cc", "cc", "STAGECRAFT_CC"},
}};

const EngineRecord& record_of(Engine engine) { return kEngineRecords[index_of(engine)]; }

std::vector<std::string> runner_command(Engine engine, const std::string& program,
                                        std::vector<std::string> words) {
  if (engine == Engine::Wasmtime) words.insert(words.begin(), {"-c", kPythonRunner});
  if (engine == Engine::Deno) words.insert(words.begin(), "eval");
  if (engine == Engine::Node) words.emplace_back("--input-type=module");
  if (engine == Engine::Node || engine == Engine::Bun) words.emplace_back("-e");
  if (engine != Engine::Wasmtime) words.emplace_back(kJavaScriptRunner);
  words.insert(words.begin(), program);
  return words;
}

/// Engines load settings and code from the folder that they start in, so it must not be the user's.
ProcessRequest engine_process(std::vector<std::string> command) {
  return {.arguments = std::move(command),
          .environment = {{"NO_COLOR", "1"}, {"DENO_NO_UPDATE_CHECK", "1"}, {"DO_NOT_TRACK", "1"}},
          .directory = "/"};
}

[[noreturn]] void refuse_ending(Engine engine, const ProcessResult& result, unsigned seconds) {
  const EngineRecord& record = record_of(engine);
  if (result.timed_out) {
    refuse("EngineTimedOut", fmt::format("{} did not finish within {} s", record.name, seconds));
  }
  // Asked only now, since asking takes a process of its own.
  if (!is_installed(engine)) {
    refuse("EngineMissing", fmt::format("cannot find the engine {}", record.name), {},
           fmt::format("run `pip install wasmtime`, or set {} to a Python that has it",
                       record.variable));
  }
  refuse("EngineFailed",
         fmt::format("{} ended with status {}: {}", record.name, result.status, result.errors));
}

std::string require_program(Engine engine, const EngineTuning& tuning) {
  if (!tuning.program.empty()) return tuning.program;
  if (std::optional<std::string> program = engine_program(engine)) return std::move(*program);
  const EngineRecord& record = record_of(engine);
  refuse("EngineMissing", fmt::format("cannot find the engine {}", record.name), {},
         fmt::format("put {} on PATH, or set {} to its path", record.program, record.variable));
}

void converse(Engine engine, std::vector<std::string> command, unsigned time_limit_seconds,
              const EngineTuning& tuning, const std::function<void(Conversation&)>& work) {
  ProcessRequest request = engine_process(std::move(command));
  request.time_limit_seconds = time_limit_seconds;
  for (const auto& [name, value] : tuning.environment) request.environment[name] = value;

  Conversation runner(request);
  try {
    work(runner);
  } catch (const Conversation::Ended&) {
    refuse_ending(engine, runner.wait(), time_limit_seconds);
  }
}

}  // namespace

std::string_view engine_name(Engine engine) { return record_of(engine).name; }

std::optional<Engine> engine_named(std::string_view name) {
  for (const Engine engine : kAllEngines) {
    if (name == engine_name(engine)) return engine;
  }
  if (name == "eval") return std::nullopt;
  refuse("WrongUsage", "there is no engine " + printable_name(name), {},
         "use eval, " + comma_list(kAllEngines, engine_name));
}

std::optional<std::string> engine_program(Engine engine) {
  const char* chosen = std::getenv(record_of(engine).variable);
  return find_program(chosen != nullptr && *chosen != '\0' ? chosen : record_of(engine).program);
}

bool is_installed(Engine engine) {
  const std::optional<std::string> program = engine_program(engine);
  if (!program || engine != Engine::Wasmtime) return program.has_value();
  const char* probe = "import importlib.util as u; raise SystemExit(not u.find_spec('wasmtime'))";
  return run_process(engine_process({*program, "-c", probe})).status == 0;
}

void engines::with_runner(Engine engine, unsigned time_limit_seconds, const EngineTuning& tuning,
                          const std::function<void(Conversation&)>& work) {
  if (engine == Engine::Cc) {
    refuse("WrongUsage", "--engine cc is not for a Wasm module", {}, "use a Wasm engine, or eval");
  }
  converse(engine, runner_command(engine, require_program(engine, tuning), tuning.flags),
           time_limit_seconds, tuning, work);
}

std::vector<std::vector<Outcome>> run_on_engine(Engine engine, const std::vector<EngineJob>& jobs,
                                                unsigned time_limit_seconds,
                                                const EngineTuning& tuning) {
  std::vector<std::vector<Outcome>> outcomes;
  const auto run_all = [&](Conversation& runner) {
    for (const EngineJob& job : jobs) {
      const std::string name =
          fmt::format("on {}, module {}", engine_name(engine), outcomes.size());
      outcomes.push_back(engine == Engine::Cc
                             ? engines::NativeRunner::run(runner, outcomes.size(), job)
                             : engines::run_job(runner, job, name));
    }
  };
  if (engine == Engine::Cc) {
    const engines::NativeRunner built(require_program(engine, tuning), jobs, time_limit_seconds,
                                      tuning);
    converse(engine, {built.program()}, time_limit_seconds, tuning, run_all);
  } else {
    engines::with_runner(engine, time_limit_seconds, tuning, run_all);
  }
  return outcomes;
}

}  // namespace stagecraft
