#include "audit/chain.h"

namespace stagecraft {

void Chain::fail(std::string message) { refuse("AuditFailed", std::move(message)); }

void Chain::require_none(const Finding& finding) {
  if (!finding) return;
  link = *finding;
  fail(finding->message);
}

void Chain::compare(std::string message, std::string expected, std::string found) {
  if (expected == found) return;
  require_none(BrokenLink{link.link, std::move(message), std::move(expected), std::move(found)});
}

void Chain::compare(std::string message, const Digest& expected, const Digest& found) {
  compare(std::move(message), to_hex(expected), to_hex(found));
}

void Chain::compare_bytes(std::string message, ByteSpan expected, ByteSpan found) {
  if (as_text(expected) == as_text(found)) return;
  link.expected = to_hex(sha256(expected));
  link.found = to_hex(sha256(found));
  fail(std::move(message));
}

void Chain::leave_unchecked(const std::string& message, bool is_within_file) {
  const bool is_pinned = is_within_file && !settings.expected_hash.empty();
  report.unchecked.push_back({link.link, stage_prefix + message, is_pinned});
  report.notes.push_back(stage_prefix + message);
}

}  // namespace stagecraft
