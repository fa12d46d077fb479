#pragma once

#include <cstddef>
#include <functional>

namespace stagecraft {

inline constexpr unsigned kMostJobs = 1024;

/// Calls `work` on each index below `count`, on up to `jobs` threads; 0 is one for each core. If
/// some calls throw, so does this, with the exception of the lowest index, as a plain loop would.
void for_each_in_parallel(std::size_t count, unsigned jobs,
                          const std::function<void(std::size_t)>& work);

}  // namespace stagecraft
