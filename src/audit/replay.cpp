#include "audit/replay.h"

#include <fmt/core.h>

#include "artifacts/values.h"
#include "audit/samples.h"
#include "audit/wasm_check.h"
#include "core/analysis.h"
#include "core/state.h"
#include "driver/calls.h"
#include "driver/failure.h"
#include "lift/constants.h"

namespace stagecraft {
namespace {

constexpr std::size_t kReplayedSamples = 128, kMostSampledStateBytes = std::size_t{64} << 20;
/// An engine runs so many of the evaluator's steps in milliseconds, so one that takes that many
/// seconds is in a loop of its own.
constexpr std::uint64_t kReplaySteps = 2'000'000, kSampleSteps = 20'000;
constexpr unsigned kReplaySeconds = 5;

/// What the source does, as far as it comes to an end.
std::vector<Outcome> evaluate_calls(const Program& source, const std::vector<EngineCall>& calls) {
  std::vector<Outcome> outcomes;
  for (const EngineCall& call : calls) {
    Outcome outcome = evaluate(source, entries_of(source)[call.entry].function, call.arguments,
                               {.steps = kReplaySteps}, call.host, {},
                               outcomes.empty() ? std::vector<Value>() : outcomes.back().state);
    if (outcome.inconclusive()) break;
    outcomes.push_back(std::move(outcome));
  }
  return outcomes;
}

void add_host_options(const std::vector<std::int64_t>& replies,
                      const std::vector<std::uint64_t>& throwing_calls, Refutation& refutation) {
  for (const std::int64_t reply : replies)
    refutation.options.push_back(fmt::format("--reply={}", reply));
  for (const std::uint64_t call : throwing_calls)
    refutation.options.push_back(fmt::format("--throw={}", call));
}

std::string deed_of(const Program& source, const Outcome& outcome) {
  return (outcome.kind == Outcome::Kind::Returned ? "returned " : "raised ") +
         print_outcome(source, outcome);
}

/// An ending is told as one already, such as "returned 3".
std::string as_deed(const std::string& seen) {
  return seen.substr(0, seen.find(' ')).ends_with("ed") ? seen : "showed that " + seen;
}

Refutation describe_calls(const Program& source, const std::vector<EngineCall>& calls) {
  Refutation refutation;
  for (const Value& argument : calls.back().arguments)
    refutation.arguments.push_back(value_to_json(source.types, argument).text());
  if (calls.size() == 1 && calls[0].entry == 0 && !calls[0].arguments.empty()) {
    for (const std::string& argument : refutation.arguments)
      refutation.options.insert(refutation.options.end(), {"--arg", argument});
  } else {
    for (const EngineCall& call : calls)
      refutation.options.insert(refutation.options.end(), {"--call", call_text(source, call)});
  }
  add_host_options(calls.back().host.replies, calls.back().host.throwing_calls, refutation);
  return refutation;
}

}  // namespace

std::optional<Engine> Replayer::find_engine() {
  const auto is_try = [](const lift::WasmInstruction& next) {
    return next.opcode == lift::Opcode::TryTable;
  };
  std::optional<Engine> engine;
  const Bundle needs{
      .options = {.exceptions = !module_.tags.empty() || lift::has_instruction(module_, is_try)}};
  if (!attempt([&] { engine = default_engine(needs); }).empty())
    obstacle_ = "no Wasm engine is installed";
  return engine;
}

bool Replayer::try_calls(const Program& source, const std::vector<EngineCall>& all) {
  const std::vector<Outcome> expected = evaluate_calls(source, all);
  const std::optional<Engine> engine = find_engine();
  if (expected.empty() || !engine) return false;
  std::vector<EngineCall> calls(all.begin(), all.begin() + std::ssize(expected));
  const auto run = [&](const std::vector<EngineCall>& some) {
    return run_on_engine(*engine, {{&source, *module_.bytes, some}}, kReplaySeconds)[0];
  };
  std::vector<Outcome> found;
  std::string ending;
  if (const auto faults = attempt([&] { found = run(calls); }); !faults.empty()) {
    // It is the calls' doing only if the engine does well without them.
    if (const auto idle = attempt([&] { run({}); }); !idle.empty()) {
      obstacle_ = idle[0].message.substr(0, idle[0].message.find('\n'));
      return false;
    }
    const std::string& message = faults[0].message;
    const std::size_t own = message.find("module 0 ");
    if (faults[0].code == "EngineTimedOut") {
      ending = fmt::format("did not end within {} s", kReplaySeconds);
    } else if (own != message.npos) {
      ending = message.substr(own + 9);
    } else if (faults[0].code == "EngineFailed") {
      return false;
    } else {
      ending = "gave no such value: " + message;
    }
  }
  for (std::size_t i = 0; i < found.size() && ending.empty(); ++i) {
    if (found[i].inconclusive() && !source.state.empty()) break;
    // A module of an early emitter does not show it.
    if (found[i].payload.empty() && found[i].error == expected[i].error)
      found[i].payload = expected[i].payload;
    if (found[i].inconclusive() || same_outcome(expected[i], found[i])) continue;
    ending = deed_of(source, found[i]);
    calls.resize(i + 1);
  }
  if (ending.empty()) return false;
  refutation_ = describe_calls(source, calls);
  refutation_.source = deed_of(source, expected[calls.size() - 1]);
  refutation_.module = ending;
  return true;
}

bool Replayer::try_samples(const Program& source) {
  std::mt19937_64 random(1);
  const std::vector<Export> entries = entries_of(source);
  // `check` gives every call the same host.
  HostScript host{std::vector<std::int64_t>(source.imports.empty() ? 0 : 8)};
  for (std::int64_t& reply : host.replies) reply = static_cast<std::int64_t>(random() % 128);
  std::vector<EngineCall> calls;
  std::vector<Value> state;
  const std::size_t count =
      std::min(kReplayedSamples,
               1 + kMostSampledStateBytes / (std::size_t{1} + lay_out_state(source).bytes));
  // Parsing the guest is part of every run, so the first few may take long.
  for (std::uint64_t left = 4 * kReplaySteps, i = 0; i < count && left > kSampleSteps; ++i) {
    EngineCall call{.host = host, .entry = random() % entries.size()};
    const FunctionId function = entries[call.entry].function;
    for (const TypeId type : parameter_types(source.functions[function]))
      call.arguments.push_back(sample_value(source.types, type, random));
    Outcome outcome = evaluate(source, function, call.arguments,
                               {.steps = left / 64 + kSampleSteps}, host, {}, state);
    left -= std::min(left, outcome.steps);
    if (outcome.inconclusive()) continue;
    state = std::move(outcome.state);
    calls.push_back(std::move(call));
  }
  if (!try_calls(source, calls)) return false;
  // The shortest run of calls that shows it, and if that will do, only the last of them.
  const auto first_calls = [&](std::size_t end) {
    return std::vector(calls.begin(), calls.begin() + static_cast<std::ptrdiff_t>(end));
  };
  std::size_t agreeing = 0, differing = calls.size();
  while (agreeing + 1 < differing) {
    const std::size_t middle = std::min(2 * agreeing + 1, (agreeing + differing) / 2);
    (try_calls(source, first_calls(middle)) ? differing : agreeing) = middle;
  }
  if (differing > 1) try_calls(source, {calls[differing - 1]});
  return true;
}

bool Replayer::try_wasm_cases(const Input& input, const WasmCase& given, std::uint64_t cases) {
  const std::optional<Engine> engine = find_engine();
  if (!engine) return false;
  std::optional<WasmDisagreement> found;
  const auto compare = [&](std::uint64_t count) {
    return attempt([&] {
      found = compare_wasm_module(input, module_, given, {.cases = count, .engine = engine},
                                  kReplaySeconds);
    });
  };
  const std::vector<Diagnostic> faults = compare(cases);
  if (!faults.empty() && faults[0].code == "EngineTimedOut" && cases == 1 && compare(0).empty()) {
    found = {given, {{"source", "ended"}, {"module", ""}}};
  }
  if (!found) return false;
  const WasmCall& call = found->given.calls.front();
  const std::string& ending = found->outcomes[1].second;
  refutation_ = {.options = {"--call", call.name},
                 .source = as_deed(found->outcomes[0].second),
                 .module = ending.empty() ? fmt::format("did not end within {} s", kReplaySeconds)
                                          : as_deed(ending)};
  const std::vector<lift::ValueType> types = export_type(*input.wasm, call.name).parameters;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const std::string file = fmt::format("argument{}.bin", i);
    const bool is_buffer = call.arguments[i].kind == lift::Argument::Kind::Buffer;
    if (is_buffer) refutation_.files[file] = call.arguments[i].bytes;
    refutation_.arguments.push_back(is_buffer ? "@" + file
                                              : wasm_number_text(types[i], call.arguments[i].bits));
    refutation_.options.insert(refutation_.options.end(), {"--arg", refutation_.arguments.back()});
  }
  add_host_options(found->given.replies, {}, refutation_);
  if (!found->given.input.empty()) {
    refutation_.files["input.bin"] = found->given.input;
    refutation_.options.insert(refutation_.options.end(), {"--input", "input.bin"});
  }
  return true;
}

bool Replayer::try_wasm(const Input& input, const prove::WasmTrial& trial) {
  WasmCase given{
      .calls = {{input.wasm->recipe.export_name}}, .replies = trial.replies, .steps = kReplaySteps};
  given.input.assign(trial.replies.begin(), trial.replies.end());
  for (const Bits bits : trial.arguments)
    given.calls[0].arguments.push_back({lift::Argument::Kind::Number, bits});
  for (const auto& [index, bytes] : trial.buffers)
    given.calls[0].arguments[index] = {lift::Argument::Kind::Buffer, 0, bytes};
  return try_wasm_cases(input, given, 1);
}

bool Replayer::try_wasm_samples(const Input& input) {
  const WasmCase given{.calls = {{default_export(*input.wasm)}},
                       .world = input.wasm->recipe.replay(),
                       .steps = kReplaySteps / 8};
  return try_wasm_cases(input, given, kReplayedSamples / 4);
}

}  // namespace stagecraft
