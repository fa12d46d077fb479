#include "audit/proof.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdlib>

#include "core/value_check.h"
#include "driver/pipeline.h"
#include "driver/subject.h"
#include "driver/wasm_input.h"
#include "engines/process.h"
#include "lift/constants.h"

namespace stagecraft {
namespace {

constexpr unsigned kSolverMegabytes = 3000;

/// The first stage's source, with the static values of every stage.
std::pair<Program, std::vector<Pin>> applied_source(const Input& input) {
  Program source = restore_program(input.stages.front().source);
  Request request = restore_request(input.stages.front(), source);
  for (const Bundle& stage : std::span(input.stages).subspan(1)) {
    const Slots later = restore_request(stage, restore_program(stage.source)).slots;
    auto given = later.begin();
    for (std::size_t i = 0; i < request.slots.size(); ++i) {
      if (request.slots[i]) continue;
      const TypeId type = parameter_type(source, i);
      if (given == later.end() || (*given && !has_type(**given, source.types, type))) {
        refuse("InconsistentBundle",
               "a stage does not take the dynamic parameters of the one before", {},
               "`specialize audit` names the broken link");
      }
      if (*given) request.slots[i] = retype(**given, source.types, type);
      ++given;
    }
  }
  return {apply_slots(std::move(source), request.slots), std::move(request.pins)};
}

ProofResult conclude(prove::Proof proof, const Replayer& replayer) {
  if (proof.verdict == prove::Verdict::Unknown && !replayer.obstacle().empty())
    proof.cause += "; nothing could be replayed, since " + replayer.obstacle();
  return {std::move(proof), replayer.refutation()};
}

ProofResult prove_wasm_bundle(const Input& input, const lift::Module& output, unsigned seconds) {
  const WasmInput& wasm = *input.wasm;
  Replayer replayer(output);
  const prove::Means means{find_solver(), static_cast<double>(seconds),
                           [&] { return replayer.try_wasm_samples(input); }};
  if (wasm.recipe.entry.empty() || input.stages.size() > 1) {
    return conclude(
        {.verdict = means.samples_refute() ? prove::Verdict::Refuted : prove::Verdict::Unknown,
         .cause = "it does not model functions that a start-up has requested"},
        replayer);
  }
  const lift::FunctionRequest& request = wasm.preparation.requests.functions.front();
  prove::WasmClaim claim{
      {wasm.module, request.function, lift::fixed_table(wasm.module)},
      {output, require_export(output, wasm.recipe.export_name), lift::fixed_table(output)}};
  for (const lift::Argument& argument : request.arguments) {
    const bool is_known = argument.kind == lift::Argument::Kind::Number;
    claim.statics.push_back(is_known ? std::optional(argument.bits) : std::nullopt);
  }
  claim.constants = wasm.preparation.requests.constants;
  claim.refutes = [&](const prove::WasmTrial& trial) { return replayer.try_wasm(input, trial); };
  return conclude(prove::prove_wasm(claim, means), replayer);
}

}  // namespace

std::string_view ProofResult::verdict() const {
  constexpr std::array<std::string_view, 4> kVerdicts{"proved", "bounded", "unknown", "refuted"};
  return kVerdicts[index_of(proof.verdict)];
}

std::string ProofResult::meaning() const {
  switch (proof.verdict) {
    case prove::Verdict::Proved:
      return std::string("the module equals its source for every input") +
             (proof.is_inductive ? ", by induction" : "");
    case prove::Verdict::Bounded:
      return fmt::format("the module equals its source for every run of up to {} loop trip{}; {}",
                         proof.trips, proof.trips == 1 ? "" : "s", proof.cause);
    case prove::Verdict::Unknown: return proof.cause;
    case prove::Verdict::Refuted: break;
  }
  std::string text =
      fmt::format("the source {}, but the module {}", refutation.source, refutation.module);
  for (std::size_t at = 0; (at = text.find('\n', at)) != text.npos;) text.replace(at, 1, "; ");
  return text;
}

prove::RunSolver find_solver() {
  const char* chosen = std::getenv("STAGECRAFT_Z3");
  const std::optional<std::string> program =
      find_program(chosen != nullptr && *chosen != '\0' ? chosen : "z3");
  if (!program) {
    refuse("SolverMissing", "cannot find Z3, which a proof needs", {},
           "install it, as with `apt install z3`, or set STAGECRAFT_Z3 to its path");
  }
  return [z3 = *program](const std::string& script, double seconds) {
    ProcessRequest request{.arguments = {z3, "-in", fmt::format("-memory:{}", kSolverMegabytes)},
                           .directory = "/",
                           .time_limit_seconds = static_cast<unsigned>(std::ceil(seconds)),
                           .input = script};
    const ProcessResult result = run_process(request);
    if (result.timed_out) return std::string("timeout\n");
    return result.output.empty() ? fmt::format("status {} {}", result.status, result.errors)
                                 : result.output;
  };
}

ProofResult prove_program(const Program& source, const std::vector<Pin>& pins,
                          const lift::Module& module, unsigned seconds) {
  Replayer replayer(module);
  const auto refutes = [&](const prove::Trial& trial) {
    return replayer.try_calls(source, {{trial.arguments, trial.host, {}, trial.entry}});
  };
  const prove::Means means{find_solver(), static_cast<double>(seconds),
                           [&] { return replayer.try_samples(source); }};
  return conclude(prove::prove_core({source, module, refutes, pins}, means), replayer);
}

ProofResult prove_bundle(const Input& input, const lift::Module& module, unsigned seconds) {
  if (input.wasm) return prove_wasm_bundle(input, module, seconds);
  const auto [source, pins] = applied_source(input);
  return prove_program(source, pins, module, seconds);
}

}  // namespace stagecraft
