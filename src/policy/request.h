#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/program.h"

namespace stagecraft {

/// The counters of a specialization, in wire order. R1-S1 has four of them, under other names.
enum class Counter : std::uint8_t {
  Work,
  PartialValueNodes,
  Variants,
  ControlSplits,
  DynamicParameters,
  HelperUnfolds,
  ResidualNodes,
  ResidualBytes,
};

/// A budget, or the usage that is held against it.
struct Counters {
  std::array<std::uint64_t, 8> values{};

  std::uint64_t& operator[](Counter counter) { return values[static_cast<std::size_t>(counter)]; }
  std::uint64_t operator[](Counter counter) const {
    return values[static_cast<std::size_t>(counter)];
  }
  bool operator==(const Counters&) const = default;
};

struct B0Budget {
  std::uint64_t nodes = 0;
  std::uint64_t call_edges = 0;
  std::uint64_t rounds = 0;

  bool operator==(const B0Budget&) const = default;
};

struct R0Budget {
  std::uint64_t static_value_nodes = 0;
  std::uint64_t static_array_elements = 0;
  std::uint64_t steps = 0;
  std::uint64_t residual_nodes = 0;
  std::uint64_t residual_bytes = 0;

  bool operator==(const R0Budget&) const = default;
};

/// R1-S4 and later read only `r1`.
struct Budgets {
  B0Budget b0{};
  R0Budget r0a{};
  Counters r1{};

  bool operator==(const Budgets&) const = default;
};

/// All that a specialization depends on, besides its source and policy.
struct Request {
  /// One for each of `slot_parameters`: its static value, or nothing if it is dynamic.
  std::vector<std::optional<Value>> slots{};
  std::vector<Pin> pins{};  ///< Increasing. R1-S1 to R1-S3 ignore them.
  Budgets budgets{};
};

}  // namespace stagecraft
