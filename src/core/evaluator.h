// The meaning of Core. Every other way of running a program is tested against this one.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/program.h"

namespace stagecraft {

/// A host whose behaviour is data, so that the evaluator and every Wasm engine can play it.
struct HostScript {
  /// Each call of an import with a result takes the next one, cut to its type (the low bit for
  /// Bool, the number converted for F64). Past the end the reply is -1. Before the result, so does
  /// each element of a Unique array of scalars.
  std::vector<std::int64_t> replies{};
  /// The host calls that throw instead, counted from 0 over all imports. They take no reply.
  std::vector<std::uint64_t> throwing_calls{};
};

/// Hands out the replies of a script, and then those that `more` gives, until it gives none.
class HostReplies {
 public:
  using More = std::function<std::vector<std::int64_t>()>;

  HostReplies(std::vector<std::int64_t> first, More more)
      : replies_(std::move(first)), more_(std::move(more)) {}

  Value next(TypeId wanted);

 private:
  std::vector<std::int64_t> replies_;
  More more_;
  std::size_t used_ = 0;
};

struct HostEvent {
  std::string import{};
  std::vector<Value> arguments{};
};

struct ForeignOutcome {
  std::vector<Bits> leaves{};
  std::optional<Bits> thrown{};  ///< A number for the exception, which Effect::Matches is given.
  bool trapped = false;
};

/// The part of a host that acts while the program runs. Any function may be absent.
struct LiveHost {
  /// Asked whenever the script's replies are used up, until it gives none.
  std::function<std::vector<std::int64_t>()> more_replies{};
  /// Sees each call as it is made. One that it takes is left out of the outcome.
  std::function<bool(const HostEvent&)> takes{};
  /// The instance that a lifted program runs in. A trap ends the run with ErrorTag::FirstUser.
  std::function<std::span<std::uint8_t>()> memory{};
  std::function<ForeignOutcome(std::uint32_t foreign, const std::vector<Bits>& leaves)> foreign{};
};

struct Outcome {
  enum class Kind : std::uint8_t {
    Returned,
    Raised,
    Exhausted,  ///< Out of steps, fuel, memory or, uncaught, stack.
  };

  Kind kind = Kind::Returned;
  Value value{};  ///< Returned.
  ErrorTag error = ErrorTag::Overflow;
  std::vector<Value> payload{};  ///< Of a user's error.
  std::string exhausted{};       ///< What ran out: "steps", "fuel", "memory" or "stack".
  bool caught_exhaustion = false;
  OriginId origin{};  ///< Of the last error. An engine gives it only for code built for debugging.
  /// With the error that ended the run, if any, this is the effect trace.
  std::vector<HostEvent> host_calls{};
  /// The final contents of each Unique array among the arguments, left to right.
  std::vector<Value> written_arrays{};
  std::vector<Value> state{};  ///< Each of Program::state, as the run leaves it.
  std::uint64_t steps = 0;

  /// A run that met a resource limit says nothing about another way of running the program.
  bool inconclusive() const { return kind == Kind::Exhausted || caught_exhaustion; }
};

struct EvaluationLimits {
  std::uint64_t steps = 100'000'000;
  std::uint32_t call_depth = 10'000;  ///< P1V0 caps it at 256.
};

/// Runs the entry of a verified program on copies of the arguments, and refuses wrong ones.
Outcome evaluate(const Program& program, const std::vector<Value>& arguments,
                 const EvaluationLimits& limits = {}, const HostScript& host = {});
/// Starts from a copy of the `state` that an earlier run left, or else from the initial one.
Outcome evaluate(const Program& program, FunctionId function, const std::vector<Value>& arguments,
                 const EvaluationLimits& limits = {}, const HostScript& host = {},
                 const LiveHost& live = {}, const std::vector<Value>& state = {});
/// The first arrays of this length that such a run makes, as it leaves them, however it ends.
std::vector<Value> arrays_made(const Program& program, FunctionId function,
                               const std::vector<Value>& arguments, std::size_t length,
                               const EvaluationLimits& limits);

/// Whether result or error, host calls, written arrays and state agree.
bool same_outcome(const Outcome& left, const Outcome& right);
std::string print_outcome(const Program& program, const Outcome& outcome);

}  // namespace stagecraft
