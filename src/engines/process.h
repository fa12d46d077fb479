// Child processes, started without a shell, so that arguments stay text.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stagecraft {

struct ProcessRequest {
  std::vector<std::string> arguments{};  ///< The first is a path, or a name to find on PATH.
  std::string input{};
  std::map<std::string, std::string> environment{};  ///< On top of this process's.
  std::string directory{};                           ///< Empty for the current one.
  unsigned time_limit_seconds = 600;
};

struct ProcessResult {
  int status = 0;  ///< The exit status, or 128 plus the number of the fatal signal.
  std::string output{};
  std::string errors{};
  bool timed_out = false;
};

/// The absolute path of the program that a shell would run for `name`.
std::optional<std::string> find_program(const std::string& name);

/// Waits for the child, and kills it at the time limit. On Linux it also dies with this process.
/// Refuses if it cannot be started.
ProcessResult run_process(const ProcessRequest& request);

}  // namespace stagecraft
