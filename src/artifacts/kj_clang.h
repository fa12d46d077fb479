// Cap'n Proto 0.9 uses this comparison before it declares it, which clang refuses in C++20.
#pragma once

namespace kj {
class StringPtr;
inline bool operator==(const char* a, const StringPtr& b);
}  // namespace kj
