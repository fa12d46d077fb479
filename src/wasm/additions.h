#pragma once

#include "lift/link.h"
#include "wasm/emit.h"

namespace stagecraft {

/// Of the options, only those about passes count. The module decides the rest.
EmitOptions options_for_additions(const lift::Module& module, const EmitOptions& options);

/// Cleans up the residual of a lifted program, and encodes its functions for the module that it
/// came from.
lift::Additions emit_additions(const Program& residual, const lift::Module& module,
                               const lift::Requests& requests, const EmitOptions& options = {});

}  // namespace stagecraft
