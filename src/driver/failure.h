#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/diagnostic.h"

namespace stagecraft {

/// Runs `work`, and gives what stopped it: nothing, its refusal, or a lack of memory.
std::vector<Diagnostic> attempt(const std::function<void()>& work);

std::string render_all(const std::vector<Diagnostic>& diagnostics);

/// A line and column, a description, or both.
std::string place_text(const Place& place);

/// A user's name or path for one line of output, in quotes if it could pass for more than that.
std::string printable(const std::string& name);

}  // namespace stagecraft
