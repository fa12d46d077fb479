// Rewrites try, catch, catch_all, delegate and rethrow to try_table and throw_ref.
#pragma once

#include <functional>

#include "lift/encoder.h"

namespace stagecraft::lift {

struct RewriteHooks {
  std::function<std::uint32_t(const FunctionType&)> signature_index;
  /// Writes an instruction that has no label.
  std::function<void(const WasmInstruction&, Encoder&)> write;
};

/// The function's body, with its locals.
Bytes rewrite_exceptions(const Module& module, const WasmFunction& function,
                         const RewriteHooks& hooks);

}  // namespace stagecraft::lift
