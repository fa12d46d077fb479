// Warnings travel as refusals do: any layer calls `warn`, and the nearest WarningLog takes it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/diagnostic.h"

namespace stagecraft {

/// Tells of something that is taken, but may not be what was meant. It changes no result.
void warn(std::string code, std::string message, Place place = {}, std::string remedy = {});

/// Takes the warnings of its thread while it lives, in place of any log that was made before it.
class WarningLog {
 public:
  using Listener = std::function<void(const Diagnostic&)>;

  explicit WarningLog(Listener listener = {});
  WarningLog(const WarningLog&) = delete;
  WarningLog& operator=(const WarningLog&) = delete;
  ~WarningLog();

  /// Leaves out a repetition, and whatever follows the first few of one code.
  void add(Diagnostic warning);
  const std::vector<Diagnostic>& warnings() const { return warnings_; }

 private:
  Listener listener_;
  WarningLog* outer_;
  std::vector<Diagnostic> warnings_;
};

/// As `render` does for an error, but the first line starts with "warning:".
std::string render_warning(const Diagnostic& warning);

}  // namespace stagecraft
