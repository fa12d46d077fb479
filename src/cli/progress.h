#pragma once

#include <chrono>
#include <string>

namespace stagecraft::cli {

/// A status line on standard error. It appears only on a terminal, once a run has proved long, and
/// is wiped on destruction.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(const std::string& status);

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point next_ = Clock::now() + std::chrono::milliseconds(500);
  bool visible_ = false;
};

}  // namespace stagecraft::cli
