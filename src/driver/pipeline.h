// The one way from an input to a residual, a module and a bundle. The command line, the public
// interface, audits and vectors all take it.
#pragma once

#include <optional>
#include <string>

#include "driver/input.h"
#include "native/emit_c.h"

namespace stagecraft {

struct Derivation {
  const Policy* policy = nullptr;
  Request request{};
  Specialization result{};
  std::optional<corevm::Binding> binding{};
  std::shared_ptr<const WasmInput> wasm{};
  /// From R1-S4 on, an operation that still reads the guest program, if there is one.
  std::optional<std::string> remaining_dispatch{};

  std::optional<bool> dispatch_erased() const;
};

Derivation derive(const Input& input, Request request, const SpecializeOptions& options = {});

/// The module, marked with the hashes that lead to its bundle.
Bytes emit_residual(const Derivation& derivation, EmitOptions options);
CFiles emit_residual_c(const Derivation& derivation, EmitOptions options,
                       const std::string& prefix);

/// With their locations if the bundle is for debugging.
Bytes stored_names(const Program& program, const EmitOptions& options);
/// The bundle file. `module` is what `emit_residual` gave for `options`, and so is any `c`.
Bytes make_bundle(const Input& input, const Derivation& derivation, const EmitOptions& options,
                  ByteSpan module, const CFiles* c = nullptr);

/// The request that a bundle stores, with values of the types of `source`.
Request restore_request(const Bundle& bundle, const Program& source);

}  // namespace stagecraft
