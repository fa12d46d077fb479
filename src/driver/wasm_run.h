// The three ways to run a module that is being specialized, under one deterministic host.
#pragma once

#include "driver/wasm_input.h"
#include "engines/remote_guest.h"

namespace stagecraft {

struct WasmCall {
  std::string name{};                       ///< Of an export of the output.
  std::vector<lift::Argument> arguments{};  ///< A Buffer goes into pages that the host adds.
};

/// Calls on one fresh instance. The host is WASI, `getchar`, `putchar`, and replies to all else.
struct WasmCase {
  std::vector<WasmCall> calls{};
  std::vector<std::int64_t> replies{};  ///< Past their end, -1.
  Bytes input{};
  lift::StartUp world{};  ///< If it has no printer, the output is kept.
  std::uint64_t steps = EvaluationLimits{}.steps;
};

struct WasmEnding {
  enum class Kind : std::uint8_t { Returned, Exited, Trapped, Raised, Exhausted };

  Kind kind = Kind::Returned;
  std::vector<std::string> values{};  ///< The results, or the exit status.
  std::string cause{};                ///< In the words of whatever ran it.

  std::string text() const;
  std::optional<Diagnostic> failure() const;
};

struct WasmHostCall {
  std::string name{};
  std::vector<lift::ValueType> types{};
  lift::SlotList arguments{};  ///< None for WASI, where they are addresses.

  std::string text() const;
};

struct WasmObservation {
  std::vector<WasmEnding> endings{};  ///< Only a result, a trap or an exception has a next.
  std::vector<WasmHostCall> host_calls{};
  std::string output{};
  std::optional<Bytes> memory{};
  Bits lowest_stack_pointer = UINT32_MAX;

  bool is_conclusive() const { return endings.back().kind != WasmEnding::Kind::Exhausted; }
};

/// The parameters and results of an export of the output. Refuses any but numbers.
lift::FunctionType export_type(const WasmInput& input, const std::string& name);
/// What is called if nothing is named: the export of --entry, or `_start`, or `main`.
std::string default_export(const WasmInput& input);
/// As `read_calls` does for Core.
std::vector<WasmCall> read_wasm_calls(const WasmInput& input, std::vector<std::string> calls,
                                      const std::vector<std::string>& arguments);

/// The module's own code on the interpreter, with the generic functions in the place of new ones.
WasmObservation run_original(const WasmInput& input, const WasmCase& given);
/// The same, but the new functions are the program's entries on Core's evaluator.
WasmObservation run_lifted(const WasmInput& input, const Program& program, const WasmCase& given);
/// `guest` has loaded `output`.
WasmObservation run_linked(RemoteGuest& guest, const lift::Module& output, const WasmCase& given);

}  // namespace stagecraft
