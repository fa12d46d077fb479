#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/program.h"

namespace stagecraft {

/// Changes whenever some program and options give other module bytes than in the last release.
inline constexpr std::uint32_t kEmitterVersion = 2;

/// What the custom section "stagecraft" holds.
struct Provenance {
  Digest policy{};
  Digest request{};
  Digest residual{};

  bool operator==(const Provenance&) const = default;
};

/// As a stack budget: count nothing, and leave deep recursion to the engine's own overflow.
inline constexpr std::uint32_t kNoStackBudget = UINT32_MAX;

struct EmitOptions {
  bool exceptions = false;
  std::uint32_t stack_budget = 0;  ///< In bytes of frame weight; 0 is the safe default.
  std::uint64_t fuel = 0;          ///< Loop iterations and calls per call of `main`; 0 is no limit.
  std::vector<std::string> disabled_passes{};  ///< By name, or "all".
  std::optional<Provenance> provenance{};
  /// Verifies and runs the flow graph after every pass, and refuses with WrongPass at the first
  /// that changes what it does. It is slow, and changes no byte of the module.
  bool verify_passes = false;
  /// Of the pieces of a large function; 0 is the default. With a few instructions, small programs
  /// test what large ones go through.
  std::size_t piece_weight = 0;
  std::uint32_t linked_bytes = 0;  ///< What a linked program's memory has from the start.
  bool debug = false;              ///< Errors tell their places, and code has its source lines.
  bool simd = false;               ///< Loops over arrays may use Wasm's vector instructions.
  unsigned jobs = 0;  ///< Threads; 0 is one for each core. It changes no byte of the module.
};

namespace flow {
struct Module;
}

/// The graph that a module or, if `is_native`, a C file is written from.
flow::Module finished_flow(const Program& program, const EmitOptions& options,
                           bool is_native = false);

namespace wasm {
struct Image;
Image build_image(const Program& program, const EmitOptions& options);
}  // namespace wasm

/// Cleans up a verified program and encodes it as a binary module.
Bytes emit_module(const Program& program, const EmitOptions& options = {});
/// The same module in the text format.
std::string emit_wat(const Program& program, const EmitOptions& options = {});
/// The cleaned-up flow graph that the module is made from, as text and for Graphviz.
std::string emit_flow_text(const Program& program, const EmitOptions& options = {});
std::string emit_flow_dot(const Program& program, const EmitOptions& options = {});

inline constexpr std::string_view kProvenanceSection = "stagecraft";
Bytes encode_provenance(const Provenance& provenance);
std::optional<Provenance> read_provenance(ByteSpan module);

}  // namespace stagecraft
