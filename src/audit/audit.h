// An audit derives a bundle again from its source, and compares each link of the chain.
#pragma once

#include <string>
#include <vector>

#include "hashing/digest.h"
#include "lang/compile.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft {

/// With a higher `front_end_version`, it audits as a later release would.
AuditReport audit_contents(ByteSpan file, const AuditSettings& settings,
                           std::uint32_t front_end_version = kFrontEndVersion);

struct AuditedFile {
  std::string path{};
  AuditReport report{};
};

/// Audits files and folders, on `jobs` threads or else one for each core. The order of the results
/// is that of the paths.
std::vector<AuditedFile> audit_paths(const std::vector<std::string>& paths,
                                     const AuditSettings& settings, unsigned jobs = 0);

}  // namespace stagecraft
