#pragma once

#include <vector>

#include "specializer/specializer.h"
#include "specializer/widening/finish.h"

namespace stagecraft::widening {

/// The lines of `--explain`, by kind and then by place.
std::vector<Remark> make_remarks(const Attempt& attempt, const Survey& survey);

}  // namespace stagecraft::widening
