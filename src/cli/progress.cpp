#include "cli/progress.h"

#include <unistd.h>

#include <cstdio>

namespace stagecraft::cli {

constexpr const char* kWipeLine = "\r\x1b[K";

Progress::~Progress() {
  if (visible_) std::fputs(kWipeLine, stderr);
}

void Progress::show(const std::string& status) {
  if (Clock::now() < next_ || ::isatty(STDERR_FILENO) == 0) return;
  std::fputs((kWipeLine + status).c_str(), stderr);
  visible_ = true;
  next_ = Clock::now() + std::chrono::milliseconds(100);
}

}  // namespace stagecraft::cli
