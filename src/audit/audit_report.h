#pragma once

#include <string>
#include <vector>

#include "artifacts/json.h"
#include "audit/audit.h"
#include "core/diagnostic.h"

namespace stagecraft {

std::string audits_text(const std::vector<AuditedFile>& audits);
Json audits_json(const std::vector<AuditedFile>& audits);
std::string audits_junit(const std::vector<AuditedFile>& audits);
/// One for each audit that failed.
std::vector<Diagnostic> audit_failures(const std::vector<AuditedFile>& audits);

}  // namespace stagecraft
