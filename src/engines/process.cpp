#include "engines/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <sstream>
#include <system_error>
#include <thread>

#include "core/diagnostic.h"

namespace stagecraft {
namespace {

[[noreturn]] void refuse_process(std::string_view action, int error) {
  refuse("ProcessFailed",
         fmt::format("cannot {}: {}", action, std::generic_category().message(error)));
}

/// A child's standard stream. Unlike a pipe it never fills, so neither side can block the other.
class StreamFile {
 public:
  explicit StreamFile(std::string_view text = "") : file_(std::tmpfile(), &std::fclose) {
    if (!file_ || std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size() ||
        std::fseek(file_.get(), 0, SEEK_SET) != 0) {
      refuse_process("write a temporary file", errno);
    }
  }

  int descriptor() const { return fileno(file_.get()); }

  std::string contents() const {
    std::string text(std::max<off_t>(lseek(descriptor(), 0, SEEK_END), 0), '\0');
    if (pread(descriptor(), text.data(), text.size(), 0) != static_cast<ssize_t>(text.size())) {
      refuse_process("read a temporary file", errno);
    }
    return text;
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

struct StandardStreams {
  StreamFile input;
  StreamFile output;
  StreamFile errors;
};

std::vector<std::string> child_environment(const std::map<std::string, std::string>& overrides) {
  std::vector<std::string> entries;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string entry = *inherited;
    if (!overrides.contains(entry.substr(0, entry.find('=')))) entries.push_back(entry);
  }
  for (const auto& [name, value] : overrides) entries.push_back(name + "=" + value);
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Runs between fork and exec, where nothing may allocate. Gives false and sets errno on failure.
bool prepare_child(const ProcessRequest& request, const StandardStreams& streams, pid_t parent) {
#ifdef __linux__
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return false;
#endif
  // The parent may have died before the signal was asked for.
  return getppid() == parent && dup2(streams.input.descriptor(), STDIN_FILENO) >= 0 &&
         dup2(streams.output.descriptor(), STDOUT_FILENO) >= 0 &&
         dup2(streams.errors.descriptor(), STDERR_FILENO) >= 0 &&
         (request.directory.empty() || chdir(request.directory.c_str()) == 0);
}

/// Not posix_spawn, which cannot make a child die with its parent.
pid_t spawn(const ProcessRequest& request, const StandardStreams& streams) {
  std::vector<std::string> arguments = request.arguments;
  std::vector<std::string> environment = child_environment(request.environment);
  const std::optional<std::string> program = find_program(arguments.front());
  if (!program) refuse_process("start " + arguments.front(), ENOENT);
  const std::vector<char*> argv = null_terminated(arguments);
  const std::vector<char*> envp = null_terminated(environment);

  // The child writes its errno here, unless a successful exec closes the pipe first.
  std::array<int, 2> report{};
  if (pipe2(report.data(), O_CLOEXEC) != 0) refuse_process("make a pipe", errno);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    if (prepare_child(request, streams, parent)) execve(program->c_str(), argv.data(), envp.data());
    const int cause = errno;
    _exit(write(report[1], &cause, sizeof cause) < 0 ? 126 : 127);
  }
  int error = child < 0 ? errno : 0;
  close(report[1]);
  while (read(report[0], &error, sizeof error) < 0 && errno == EINTR) continue;
  close(report[0]);
  if (error == 0) return child;
  if (child > 0) waitpid(child, nullptr, 0);
  refuse_process("start " + arguments.front(), error);
}

/// Polls, because a timed wait would need a signal handler, which a library must not install.
ProcessResult wait_for(pid_t child, std::chrono::seconds limit) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  ProcessResult result;
  int status = 0;
  for (auto pause = 1ms;; pause = std::min(pause + 1ms, 10ms)) {
    const pid_t ended = waitpid(child, &status, WNOHANG);
    if (ended == child) break;
    if (ended < 0) refuse_process("wait for a child process", errno);
    if (!result.timed_out && std::chrono::steady_clock::now() > deadline) {
      result.timed_out = true;
      kill(child, SIGKILL);
    }
    std::this_thread::sleep_for(pause);
  }
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

std::optional<std::string> runnable(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || access(path.c_str(), X_OK) != 0) {
    return std::nullopt;
  }
  return std::filesystem::absolute(path).string();
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return runnable(name);
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (auto found = runnable(std::filesystem::path(folder) / name)) return found;
  }
  return std::nullopt;
}

ProcessResult run_process(const ProcessRequest& request) {
  const StandardStreams streams{StreamFile(request.input), StreamFile(), StreamFile()};
  ProcessResult result =
      wait_for(spawn(request, streams), std::chrono::seconds(request.time_limit_seconds));
  result.output = streams.output.contents();
  result.errors = streams.errors.contents();
  return result;
}

}  // namespace stagecraft
