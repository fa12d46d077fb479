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

/// What a policy fixes for the widening strategy. They shape residuals, so its hash covers them.
struct Allowances {
  /// Work that one loop or recursion may spend running at specialization time before it is rebuilt.
  std::uint64_t static_work = 1'000'000;
  /// The same for a loop with pins. It runs the guest, which seldom ends soon, and loses little by
  /// being rebuilt.
  std::uint64_t pinned_loop_work = 50'000;
  /// Residual instructions that either may emit meanwhile.
  std::uint64_t unrolled_instructions = 512;
  /// A written array longer than this lives in memory.
  std::uint64_t register_array_length = 4096;
  /// The widest range that Split takes.
  std::uint64_t split_cases = 65'536;
  /// A helper that would grow past this many instructions by unfolding stays a call.
  std::uint64_t helper_instructions = 20'000;
  /// Calls and loops in progress at one time.
  std::uint64_t depth = 50'000;
  /// The versions that one loop or function may have before a pin is taken never to repeat.
  std::uint64_t pinned_versions = 262'144;
  /// It may have this many more for each node of static input.
  std::uint64_t versions_per_static_node = 64;
};

/// All that a specialization depends on, besides its source and policy.
struct Request {
  /// One per entry parameter: its static value, or nothing if it is dynamic.
  std::vector<std::optional<Value>> slots{};
  std::vector<Pin> pins{};  ///< Increasing. R1-S1 to R1-S3 ignore them.
  Budgets budgets{};
};

}  // namespace stagecraft
