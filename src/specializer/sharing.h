// A call is unfolded wherever it stands, so exports that run the same interpreter on the same guest
// would each hold all of its code.
#pragma once

#include <functional>

#include "specializer/specializer.h"

namespace stagecraft {

/// Specializes the source, and then again with the calls of each large function that several
/// exports reach kept as calls. It takes such a result only if that is smaller and knows as much.
Specialization specialize_sharing(const Program& source,
                                  const std::function<Specialization(const Program&)>& specialize);

}  // namespace stagecraft
