// Which functions of a module are worth lifting.
#pragma once

#include <vector>

#include "lift/instructions.h"

namespace stagecraft::lift {

enum class Role : std::uint8_t {
  Opaque,     ///< Specialized code calls the module's own.
  Optional,   ///< The specializer unfolds it where that pays.
  Required,   ///< It holds annotations that mean something only in its caller.
  Intrinsic,  ///< An import of weval's or ours.
};

struct FunctionSurvey {
  Role role = Role::Opaque;
  /// Where it has a reference or a `try_table`, which Core cannot hold, if it does.
  std::optional<std::uint32_t> obstacle{};
};

std::vector<FunctionSurvey> survey_functions(const Module& module);

}  // namespace stagecraft::lift
