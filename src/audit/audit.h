// An audit derives a bundle again from its source, and compares each link of the chain.
#pragma once

#include <string>
#include <vector>

#include "artifacts/bundle.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft {

/// The versions of the auditing program. What an earlier one made cannot be made again.
struct Release {
  std::uint32_t emitter = kEmitterVersion;
  std::uint32_t meter = kMeterVersion;
};

AuditReport audit_contents(ByteSpan file, const AuditSettings& settings,
                           const Release& release = {});

/// The first way in which the source files and static values of `settings` are not the inputs of
/// these stages, if there is one. Adds a note if they leave a static value open.
std::optional<BrokenLink> compare_origin(const std::vector<Bundle>& stages,
                                         const AuditSettings& settings,
                                         std::vector<std::string>& notes);

struct AuditedFile {
  std::string path{};
  AuditReport report{};
};

/// Audits files and folders, on `jobs` threads or else one for each core. The order of the results
/// is that of the paths.
std::vector<AuditedFile> audit_paths(const std::vector<std::string>& paths,
                                     const AuditSettings& settings, unsigned jobs = 0);

}  // namespace stagecraft
