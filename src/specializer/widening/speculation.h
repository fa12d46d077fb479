// Loops and recursions are first run at specialization time, in the hope that they end.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "policy/allowances.h"
#include "specializer/widening/path.h"

namespace stagecraft::widening {

/// The clock by which speculation is judged. No budget reads it, and it never reads the meter.
struct Effort {
  std::uint64_t ticks = 0;    ///< Source instructions walked.
  std::uint64_t emitted = 0;  ///< Residual instructions and branches.
  std::uint64_t forks = 0;    ///< Residual branches, even those that were given up.
  /// In a lifted program: its annotations or, if it has none, its reads of the guest.
  std::uint64_t guest_steps = 0;
  std::uint64_t calls = 0;  ///< Of the module's own code.
};

/// Thrown to give up unfolding a recursive call.
struct Abandon {};

struct Speculation {
  const Allowances& allowances;
  Effort now{};
  std::uint64_t wasted_ticks = 0;  ///< In speculation that was given up.
  std::uint64_t static_ticks = 0;  ///< In work that the source marks as static.
  std::uint32_t static_depth = 0;  ///< Calls in progress that the source marks as static.

  std::optional<Effort> outermost_call{};  ///< Where it began.
  /// For the speculative calls in progress, `forks` at their start.
  std::unordered_map<std::string, std::uint64_t> calls{};
  std::set<std::string> given_up_calls{};
  /// With `learns_from_recursions`: the speculative calls in progress on dynamic values, and those
  /// not to try again, by function and pinned values.
  std::vector<Key> dynamic_calls{};
  std::set<Key> fruitless_calls{};
  /// The loops, by context, that did not finish. Each has what widened, so that a loop nest settles
  /// in few visits rather than exponentially many.
  std::map<Trail, Edge> given_up_loops{};

  /// Why work that began at `start`, and may take `ticks`, must stop, if it must.
  std::optional<std::string_view> overdrawn(const Effort& start, std::uint64_t ticks) const {
    // A program full of endless loops must not pay the whole allowance for each of them.
    if (wasted_ticks >= allowances.full_allowances * allowances.static_work) {
      ticks = std::min(ticks, allowances.static_work / allowances.allowance_reduction);
    }
    if (now.emitted - start.emitted > allowances.unrolled_instructions) {
      return "unrolling it would emit too much code";
    }
    if (static_depth == 0 && now.ticks - start.ticks > ticks) {
      return "it runs past the allowance for work that is not marked static";
    }
    return std::nullopt;
  }

  void check_outermost_call() const {
    if (!outermost_call || now.guest_steps != outermost_call->guest_steps) return;
    const std::uint64_t most =
        now.forks == outermost_call->forks ? UINT64_MAX : allowances.forked_call_work;
    if (overdrawn(*outermost_call, std::min(most, allowances.static_work))) throw Abandon{};
  }

  void give_up(const Effort& start) {
    wasted_ticks += now.ticks - start.ticks;
    now.emitted = start.emitted;
  }
};

}  // namespace stagecraft::widening
