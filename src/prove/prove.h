// Decides whether a module's bytes do what a source program does. docs/proofs.md has the claim.
//
// Each side runs on terms (core_machine, wasm_machine). The explorer makes a graph of the run, and
// `system` merges its paths into transitions between loop heads. `compare` then relates the two
// systems, by induction or by unrolling.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/evaluator.h"
#include "lift/module.h"

namespace stagecraft::prove {

enum class Verdict : std::uint8_t { Proved, Bounded, Unknown, Refuted };

struct Proof {
  Verdict verdict = Verdict::Proved;
  bool is_inductive = false;
  std::uint32_t trips = 0;  ///< Of Bounded.
  std::string cause{};      ///< Why it is only Bounded, or Unknown.
};

/// Gives what Z3 prints for a script of SMT-LIB, or "timeout" after so many seconds.
using RunSolver = std::function<std::string(const std::string& script, double seconds)>;

struct Means {
  RunSolver run_solver{};
  double seconds = 0;
  /// Whether some inputs of the caller's choice tell the two apart. It is asked at most once.
  std::function<bool()> samples_refute = [] { return false; };
};

/// A call of a new instance.
struct Trial {
  std::vector<Value> arguments{};
  HostScript host{};
  std::size_t entry = 0;
};

struct CoreClaim {
  const Program& source;  ///< Verified. Its entries take just the dynamic parameters.
  const lift::Module& module;
  /// Runs both for real. The verdict is Refuted only when this has said that they differ.
  std::function<bool(const Trial&)> refutes;
  std::vector<Pin> pins{};  ///< A hint: a wrong one can only cost the proof.
};

/// Refuses with WrongAbi if the module lacks the imports and exports of such a program.
Proof prove_core(const CoreClaim& claim, const Means& means);

struct WasmTrial {
  std::vector<Bits> arguments{};
  std::map<std::size_t, Bytes> buffers{};  ///< What some of them are to point to instead.
  std::vector<std::int64_t> replies{};
};

struct WasmSide {
  const lift::Module& module;
  std::uint32_t function = 0;
  std::vector<std::optional<std::uint32_t>> table{};  ///< Empty if it can change.
};

/// For an interpreter that came as Wasm.
struct WasmClaim {
  WasmSide source;
  WasmSide output;
  std::vector<std::optional<Bits>> statics{};  ///< For each parameter of the source.
  std::vector<ConstantMemory> constants{};
  std::function<bool(const WasmTrial&)> refutes{};
};

Proof prove_wasm(const WasmClaim& claim, const Means& means);

}  // namespace stagecraft::prove
