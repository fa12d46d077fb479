// Calls of a program's entries, as users write them.
#pragma once

#include <string>
#include <vector>

#include "engines/engines.h"

namespace stagecraft {

/// Each of `calls` is `NAME(JSON, ...)`, or `NAME` with the `arguments`, which are literals or
/// `@FILE`. Without any, the first entry is called with those.
std::vector<EngineCall> read_calls(const Program& program, const std::vector<std::string>& calls,
                                   const std::vector<std::string>& arguments);

/// What `read_calls` reads back.
std::string call_text(const Program& program, const EngineCall& call);

/// Such as "(1, 2)".
std::string argument_list(const TypeTable& types, const std::vector<Value>& values);

}  // namespace stagecraft
