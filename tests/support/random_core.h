#pragma once

#include <cstdint>
#include <vector>

#include "core/evaluator.h"
#include "core/program.h"

namespace stagecraft::testing {

struct CoreFeatures {
  Profile profile = Profile::Wide;
  bool checked_arithmetic = true;
  bool handlers = false;      ///< Wide only.
  bool transactions = false;  ///< Wide only; implies handlers.
  bool narrowable = false;    ///< Wide only: what `to_p1v0` accepts, field pins included.
  bool service = false;       ///< Wide only: several entries, state, and arrays for the host.
  bool data = false;          ///< Wide only: f32, slices, fills, moves and the expanded operations.
};

/// A verified program that always ends, with calls, aggregates, arrays, swaps in loops and
/// irreducible loops.
Program random_program(std::uint64_t seed, const CoreFeatures& features = {});

/// Arguments for an entry that favour the corners of their types.
std::vector<Value> random_arguments(const Program& program, std::uint64_t seed,
                                    std::size_t index = 0);
HostScript random_host(std::uint64_t seed, bool may_throw);

}  // namespace stagecraft::testing
