#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/program.h"

namespace stagecraft {

/// Describes an operation of `residual` that still reads the static guest program at run time, if
/// there is one, with its line and the variable that is not known. It looks only at the two
/// programs and the static values, never at the engine. `holds_guest` is for a source that is a
/// residual in which dispatch remained: its constants and sums may then be the guest too.
std::optional<std::string> find_remaining_dispatch(const Program& source,
                                                   const std::vector<std::optional<Value>>& slots,
                                                   const Program& residual,
                                                   bool holds_guest = false);

/// Whether the residual has a constant that is neither blank nor one of the source's. A bundle may
/// call that dispatch even if the interpreter computed it, as the first release did.
bool holds_made_array(const Program& source, const std::vector<std::optional<Value>>& slots,
                      const Program& residual);

}  // namespace stagecraft
