// Child processes, started without a shell, so that arguments stay text.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engines/descriptor.h"

namespace stagecraft {

struct ProcessRequest {
  std::vector<std::string> arguments{};  ///< The first is a path, or a name to find on PATH.
  std::map<std::string, std::string> environment{};  ///< On top of this process's.
  std::string directory{};                           ///< Empty for the current one.
  unsigned time_limit_seconds = 600;
  std::string input{};  ///< For `run_process`: the standard input.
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

/// A child that trades frames with this process on its standard input and output, and is killed
/// with this object. A frame is a little-endian 32-bit size and that many bytes.
class Conversation {
 public:
  /// Thrown when the child has hung up, or its time is over.
  struct Ended {};

  explicit Conversation(const ProcessRequest& request);
  Conversation(const Conversation&) = delete;
  ~Conversation();

  void send(std::string_view frame);
  /// Refuses a larger frame, which is how stray text on the child's output looks.
  std::string receive(std::size_t most_bytes);
  void restart_clock() { deadline_ = std::chrono::steady_clock::now() + limit_; }
  ProcessResult wait();

 private:
  /// Repeats `move`, a `send` or `recv` of what is left, until all the bytes have passed.
  template <class Move>
  void transfer(std::span<char> bytes, Move move);

  Descriptor socket_{-1};
  Descriptor errors_;
  pid_t child_ = 0;
  std::chrono::seconds limit_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace stagecraft
