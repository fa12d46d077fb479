// Cap'n Proto 0.9 uses this comparison but leaves it out in C++20, which clang refuses.
#pragma once

#include <kj/string.h>

namespace kj {
inline bool operator==(const char* a, const StringPtr& b) { return b.operator==(StringPtr(a)); }
}  // namespace kj
