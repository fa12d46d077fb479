#include <unistd.h>

#include <algorithm>
#include <set>

#include "artifacts/files.h"
#include "artifacts/witness_file.h"
#include "audit/audit.h"
#include "core/parallel.h"
#include "driver/failure.h"
#include "driver/input.h"

namespace stagecraft {
namespace {

bool is_auditable(ByteSpan head) {
  return has_magic(head, kBundleFile) || has_magic(head, kWitnessFile);
}

std::string extension_of(const std::string& path) {
  const std::size_t last = path.find_last_of("./");
  return last != path.npos && path[last] == '.' ? path.substr(last) : "";
}

/// Damage to its leading bytes must not hide a bundle, so a file that is named like one counts too.
/// So does what cannot be read, such as a link to a folder that is gone.
std::vector<std::string> auditable_files(const std::string& folder) {
  std::vector<std::string> files = list_files(folder);
  std::set<std::string> extensions{".bundle", ".witness"};
  for (const std::string& file : files) {
    if (is_auditable(peek_file(file, 64))) extensions.insert(extension_of(file));
  }
  std::erase_if(files, [&](const auto& file) {
    return !extensions.contains(extension_of(file)) && ::access(file.c_str(), R_OK) == 0;
  });
  for (const std::string& file : files) {
    // Reading a pipe might never end.
    if (!is_regular_file(file) && ::access(file.c_str(), R_OK) == 0) {
      refuse("CannotRead", "this is named like a bundle, but is no regular file", {.file = file});
    }
  }
  if (files.empty()) refuse("NothingToAudit", "the folder holds no bundle", {.file = folder});
  return files;
}

AuditReport audit_file(const std::string& path, const AuditSettings& settings) {
  AuditReport report;
  const std::vector<Diagnostic> faults =
      attempt([&] { report = audit_contents(read_input_file(path), settings); });
  if (!faults.empty()) report.broken = {"file", faults.front().message};
  return report;
}

}  // namespace

std::vector<AuditedFile> audit_paths(const std::vector<std::string>& paths,
                                     const AuditSettings& settings, unsigned jobs) {
  std::vector<AuditedFile> results;
  for (const std::string& path : paths) {
    for (std::string& file : is_folder(path) ? auditable_files(path) : std::vector{path}) {
      results.push_back({std::move(file)});
    }
  }
  for_each_in_parallel(results.size(), jobs, [&](std::size_t i) {
    results[i].report = audit_file(results[i].path, settings);
  });
  return results;
}

}  // namespace stagecraft
