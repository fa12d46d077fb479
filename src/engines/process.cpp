#include "engines/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <system_error>
#include <thread>

#include "core/diagnostic.h"
#include "hashing/digest.h"

namespace stagecraft {
namespace {

[[noreturn]] void refuse_process(std::string_view action, int error) {
  refuse("ProcessFailed",
         fmt::format("cannot {}: {}", action, std::generic_category().message(error)));
}

/// Takes a new descriptor out of the way of the standard three, which may have been closed.
Descriptor adopt(int number, std::string_view action) {
  const Descriptor first(number);
  Descriptor moved(first.is_open() ? fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1);
  if (!moved.is_open()) refuse_process(action, errno);
  return moved;
}

std::array<Descriptor, 2> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    refuse_process("make a socket", errno);
  }
  return {adopt(ends[0], "make a socket"), adopt(ends[1], "make a socket")};
}

/// For a child's standard stream. Unlike a pipe it never fills, so neither side blocks the other.
Descriptor temporary_file() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  const std::string action = "write a temporary file in " + folder;
  std::string path = folder + "/stagecraft-XXXXXX";
  Descriptor file = adopt(mkostemp(path.data(), O_CLOEXEC), action);
  if (unlink(path.c_str()) != 0) refuse_process(action, errno);
  return file;
}

std::string contents_of(const Descriptor& file) {
  std::string text;
  for (std::array<char, 65'536> block{};;) {
    const ssize_t count =
        pread(file.number(), block.data(), block.size(), static_cast<off_t>(text.size()));
    if (count < 0) refuse_process("read a temporary file", errno);
    if (count == 0) return text;
    text.append(block.data(), count);
  }
}

using StandardStreams = std::array<int, 3>;

void kill_and_reap(pid_t child) {
  kill(child, SIGKILL);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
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
  return getppid() == parent && dup2(streams[0], STDIN_FILENO) >= 0 &&
         dup2(streams[1], STDOUT_FILENO) >= 0 && dup2(streams[2], STDERR_FILENO) >= 0 &&
         (request.directory.empty() || chdir(request.directory.c_str()) == 0);
}

/// Not posix_spawn, which cannot make a child die with its parent.
pid_t spawn(const ProcessRequest& request, const StandardStreams& streams) {
  std::vector<std::string> arguments = request.arguments;
  std::vector<std::string> environment;
  for (const auto& [name, value] : request.environment) environment.push_back(name + "=" + value);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!request.environment.contains({*entry, std::strcspn(*entry, "=")}))
      environment.emplace_back(*entry);
  }
  const std::optional<std::string> program = find_program(arguments.front());
  if (!program) refuse_process("start " + arguments.front(), ENOENT);
  const std::vector<char*> argv = null_terminated(arguments);
  const std::vector<char*> envp = null_terminated(environment);

  // The child writes its errno here, unless a successful exec closes the socket first.
  auto [report, child_end] = socket_pair();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    if (prepare_child(request, streams, parent)) execve(program->c_str(), argv.data(), envp.data());
    const int cause = errno;
    _exit(write(child_end.number(), &cause, sizeof cause) < 0 ? 126 : 127);
  }
  int error = child < 0 ? errno : 0;
  child_end.close();
  while (read(report.number(), &error, sizeof error) < 0 && errno == EINTR) continue;
  if (error == 0) return child;
  if (child > 0) kill_and_reap(child);
  refuse_process("start " + arguments.front(), error);
}

/// Polls, because a timed wait would need a signal handler, which a library must not install.
ProcessResult wait_for(pid_t child, std::chrono::steady_clock::time_point deadline) {
  using namespace std::chrono_literals;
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
  const Descriptor input = temporary_file(), output = temporary_file(), errors = temporary_file();
  for (std::size_t done = 0; done < request.input.size();) {
    const ssize_t count = pwrite(input.number(), &request.input[done], request.input.size() - done,
                                 static_cast<off_t>(done));
    if (count < 0) refuse_process("write a temporary file", errno);
    done += count;
  }
  const pid_t child = spawn(request, {input.number(), output.number(), errors.number()});
  ProcessResult result = wait_for(
      child, std::chrono::steady_clock::now() + std::chrono::seconds(request.time_limit_seconds));
  result.output = contents_of(output);
  result.errors = contents_of(errors);
  return result;
}

// Not pipes, because only a socket can be written without the risk of SIGPIPE.
Conversation::Conversation(const ProcessRequest& request)
    : errors_(temporary_file()), limit_(request.time_limit_seconds) {
  auto [ours, theirs] = socket_pair();
  socket_ = std::move(ours);
  const timeval pause{.tv_sec = 0, .tv_usec = 100'000};  // Between looks at the deadline.
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    if (setsockopt(socket_.number(), SOL_SOCKET, option, &pause, sizeof pause) != 0)
      refuse_process("make a socket", errno);
  }
  child_ = spawn(request, {theirs.number(), theirs.number(), errors_.number()});
  restart_clock();
}

Conversation::~Conversation() {
  if (child_ != 0) kill_and_reap(child_);
}

template <class Move>
void Conversation::transfer(std::span<char> bytes, Move move) {
  while (!bytes.empty()) {
    if (std::chrono::steady_clock::now() > deadline_) throw Ended{};
    const ssize_t count = move(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) throw Ended{};
    if (count > 0) bytes = bytes.subspan(count);
  }
}

void Conversation::send(std::string_view frame) {
  const auto size = boost::endian::native_to_little(static_cast<std::uint32_t>(frame.size()));
  std::string whole = std::string(reinterpret_cast<const char*>(&size), 4).append(frame);
  transfer(whole, ::send);
}

std::string Conversation::receive(std::size_t most_bytes) {
  std::string frame(4, '\0');
  transfer(frame, ::recv);
  const std::size_t size = boost::endian::load_little_u32(as_bytes(frame).data());
  if (size > most_bytes)
    refuse("EngineFailed", "the engine printed text of its own: " + frame + "...");
  frame.resize(size);
  transfer(frame, ::recv);
  return frame;
}

ProcessResult Conversation::wait() {
  ProcessResult result = wait_for(std::exchange(child_, 0), deadline_);
  result.errors = contents_of(errors_);
  return result;
}

}  // namespace stagecraft
