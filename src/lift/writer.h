// The inverse of the reader.
#pragma once

#include "lift/module.h"

namespace stagecraft::lift {

/// The contents of a section that is not Custom or Code, or nothing if the module needs none.
Bytes write_section(const Module& module, SectionId id);

/// The name section, with the names that `module` now gives its functions and data.
Bytes write_names(const Module& module, bool keeps_labels);

}  // namespace stagecraft::lift
