// What a flow graph means. It is made to be plainly right, and not to be fast.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "flow/ir.h"

namespace stagecraft::flow {

struct HostRequest {
  std::uint32_t import = 0;
  std::vector<Bits> arguments{};

  bool operator==(const HostRequest&) const = default;
};

/// Gives the bits of the import's result, if it has one, or nothing to throw.
using Host = std::function<std::optional<Bits>(const HostRequest&)>;

enum class Ending : std::uint8_t {
  Returned,
  Raised,
  OutOfSteps,
  /// The graph broke a promise of ir.h that no verifier can check, such as a guarded divisor.
  Undefined,
};

/// What one call did.
struct Trace {
  Ending ending = Ending::Returned;
  ErrorTag error{};
  /// The results or the payload. A HostError is the number of the host call that threw, from 1.
  std::vector<Bits> values{};
  std::string broken_promise{};
  std::vector<HostRequest> host_calls{};

  bool operator==(const Trace&) const = default;
};

/// What lasts from one call of a module to the next.
struct Instance {
  explicit Instance(const Module& module);

  std::vector<Bits> globals;
  Bytes memory;
  Bytes is_hidden;  ///< For each byte, whether its last write was of a hidden class.
};

/// Runs a function of a verified module. A step is an instruction, a terminator, or 64 bytes of
/// memory or of a frame, so `steps` bounds both time and space. Calls never exhaust the stack.
Trace evaluate(const Module& module, Instance& instance, FunctionId function,
               const std::vector<Bits>& arguments, std::uint64_t steps, const Host& host = {});

}  // namespace stagecraft::flow
