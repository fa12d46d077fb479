// The state of one audit: the link that it is at, and what it has found.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "artifacts/bundle.h"
#include "driver/input.h"
#include "stagecraft/stagecraft.h"

namespace stagecraft {

/// The first way in which something is not what a bundle was made from, if there is one.
using Finding = std::optional<BrokenLink>;

/// A link that does not hold ends the audit with a refusal. `link` then says where that was.
struct Chain {
  const AuditSettings& settings;
  std::uint32_t front_end_version;  ///< Of the release that audits.
  AuditReport report{};
  BrokenLink link{};
  std::string stage_prefix{};

  void enter(std::string name) { link = {.link = std::move(name)}; }
  [[noreturn]] static void fail(std::string message);
  void require_none(const Finding& finding);
  void compare(std::string message, std::string expected, std::string found);
  void compare(std::string message, const Digest& expected, const Digest& found);
  void compare_bytes(std::string message, ByteSpan expected, ByteSpan found);
  /// `--expect` pins the link if there is no more to it than what the audited file holds.
  void leave_unchecked(const std::string& message, bool is_within_file = true);
};

/// Holds the source files and static values of the settings against the inputs of these stages.
void audit_origin(const std::vector<Bundle>& stages, Chain& chain);
/// The same for a bundle of a Wasm module.
void audit_wasm_origin(const Bundle& bundle, Chain& chain);
/// Runs its start-up and lifts it again.
Input audit_lifting(const Bundle& bundle, const Policy& policy, Chain& chain);
void audit_witness(ByteSpan file, Chain& chain);

/// Holds `--static` values against the static arguments that a task scope records, and takes those
/// that it has out of `given`.
Finding compare_scope_statics(const std::vector<StaticValue>& recorded,
                              std::vector<StaticValue>& given);

}  // namespace stagecraft
