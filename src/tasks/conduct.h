#pragma once

#include <optional>

#include "core/program.h"

namespace stagecraft::tasks {

/// What a function can do, by itself or through those that it calls.
struct Conduct {
  bool calls_host = false;
  bool uses_transactions = false;
  bool recurses = false;
};

IdVector<FunctionId, Conduct> find_conduct(const Program& program);

/// Why such a function cannot be an expression of a scope, if it cannot. It has no place yet.
std::optional<Diagnostic> object_to(Conduct conduct);

}  // namespace stagecraft::tasks
