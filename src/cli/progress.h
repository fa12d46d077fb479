#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>

namespace stagecraft::cli {

/// A status line on standard error. It appears only on a terminal, once a run has proved long, and
/// is wiped on destruction.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (visible_) std::fputs(kWipeLine, stderr);
  }

  void show(const std::string& status) {
    if (Clock::now() < next_ || ::isatty(STDERR_FILENO) == 0) return;
    std::fputs((kWipeLine + status).c_str(), stderr);
    visible_ = true;
    next_ = Clock::now() + std::chrono::milliseconds(100);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr const char* kWipeLine = "\r\x1b[K";

  Clock::time_point next_ = Clock::now() + std::chrono::milliseconds(500);
  bool visible_ = false;
};

}  // namespace stagecraft::cli
