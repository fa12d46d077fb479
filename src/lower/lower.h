#pragma once

#include "core/program.h"
#include "flow/ir.h"

namespace stagecraft::flow {

struct Target {
  bool exceptions = false;
  /// The host's arrays lie outside memory, and are checked by whoever gives them addresses. So
  /// there is no `alloc` either.
  bool borrows_arrays = false;
  /// Values keep their origins, and an error leaves its own in the global abi::kErrorSite.
  bool debug = false;
};

/// The flow graph of a verified program, with `main` and whatever run-time support it needs.
/// Refuses a program that holds a handler unless `exceptions` is set, and trees at run time.
Module lower(const Program& program, const Target& target);

}  // namespace stagecraft::flow
