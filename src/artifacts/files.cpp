#include "artifacts/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "engines/descriptor.h"

namespace stagecraft {
namespace {

namespace fs = std::filesystem;
using FileStatus = struct stat;

[[noreturn]] void cannot_read(const std::string& path, int error = errno) {
  refuse("CannotRead", "cannot read the file: " + std::generic_category().message(error),
         {.file = path});
}

[[noreturn]] void cannot_write(const std::string& path, int error = errno) {
  refuse("CannotWrite", "cannot write the file: " + std::generic_category().message(error),
         {.file = path});
}

[[noreturn]] void too_large(const std::string& path, std::size_t limit) {
  refuse("FileTooLarge", fmt::format("the file is larger than the limit of {} bytes", limit),
         {.file = path});
}

std::optional<FileStatus> status_of(const std::string& path) {
  FileStatus status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

Descriptor open_for_reading(const std::string& path) {
  const bool standard = path == "-" || path == "/dev/stdin";
  return Descriptor(standard ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

/// After a failed read or write. An inherited stream may be non-blocking, and is then waited for.
bool can_retry(const Descriptor& file, short event) {
  pollfd watched{file.number(), event, 0};
  return (errno == EAGAIN && ::poll(&watched, 1, -1) > 0) || errno == EINTR;
}

std::size_t read_some(const Descriptor& file, const std::string& path,
                      std::span<std::uint8_t> into) {
  for (;;) {
    const ssize_t count = ::read(file.number(), into.data(), into.size());
    if (count >= 0) return count;
    if (!can_retry(file, POLLIN)) cannot_read(path);
  }
}

/// Appends to `bytes` until it has `size` of them, and tells whether the file had that many.
bool read_until(const Descriptor& file, const std::string& path, Bytes& bytes, std::size_t size) {
  std::size_t filled = bytes.size();
  bytes.resize(size);
  while (filled < size) {
    const std::size_t count = read_some(file, path, std::span(bytes).subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return filled == size;
}

void write_all(const Descriptor& file, const OutputFile& output) {
  if (!file.is_open()) cannot_write(output.path);
  for (ByteSpan rest = output.contents; !rest.empty();) {
    const ssize_t count = ::write(file.number(), rest.data(), rest.size());
    if (count < 0 && !can_retry(file, POLLOUT)) cannot_write(output.path);
    if (count > 0) rest = rest.subspan(static_cast<std::size_t>(count));
  }
}

/// Whether the path names something that is already open or has no contents to replace.
bool is_stream(const std::string& path) {
  if (is_standard_output(path) || path == "/dev/stderr" || path.starts_with("/dev/fd/")) {
    return true;
  }
  const std::optional<FileStatus> status = status_of(path);
  return status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode);
}

void write_stream(const OutputFile& output) {
  const std::string& path = output.path;
  // A socket cannot be opened again by its name.
  Descriptor file(is_standard_output(path) ? ::dup(STDOUT_FILENO)
                  : path == "/dev/stderr"  ? ::dup(STDERR_FILENO)
                                           : ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  write_all(file, output);
  if (!file.close()) cannot_write(path);
}

/// While it lives a closed pipe only fails the write, so drafts are gone before the signal strikes.
class PipeSignalDelay {
 public:
  PipeSignalDelay() {
    sigset_t delayed;
    sigemptyset(&delayed);
    sigaddset(&delayed, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &delayed, &before_);
  }
  PipeSignalDelay(const PipeSignalDelay&) = delete;
  ~PipeSignalDelay() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

/// Follows symbolic links, also one whose target does not exist yet, so that they stay links.
fs::path destination_of(const std::string& path) {
  constexpr int kMaxLinks = 40;
  try {
    fs::path destination = fs::absolute(path);
    for (int links = 0; links < kMaxLinks && fs::is_symlink(destination); ++links) {
      destination = destination.parent_path() / fs::read_symlink(destination);
    }
    return fs::weakly_canonical(destination);
  } catch (const fs::filesystem_error& error) {
    cannot_write(path, error.code().value());
  }
}

/// New contents that wait beside their destination, and vanish unless they are committed.
class Replacement {
 public:
  explicit Replacement(const OutputFile& output)
      : output_(output), destination_(destination_of(output.path)) {}
  Replacement(const Replacement&) = delete;
  ~Replacement() {
    if (!draft_.empty()) ::unlink(draft_.c_str());
  }

  const fs::path& destination() const { return destination_; }

  void prepare() {
    const std::optional<FileStatus> old = status_of(destination_);
    if (old && S_ISDIR(old->st_mode)) cannot_write(output_.path, EISDIR);
    if (old && ::access(destination_.c_str(), W_OK) != 0) cannot_write(output_.path);
    const mode_t mode = old ? old->st_mode & ACCESSPERMS : 0666;
    Descriptor file = create_draft(mode);
    // This only gives back what the umask took, so a file system without modes may refuse.
    if (old) ::fchmod(file.number(), mode);
    write_all(file, output_);
    // EINVAL is a file system that has no way to sync.
    if ((::fsync(file.number()) != 0 && errno != EINVAL) || !file.close()) {
      cannot_write(output_.path);
    }
  }

  void commit() {
    if (::rename(draft_.c_str(), destination_.c_str()) != 0) cannot_write(output_.path);
    draft_.clear();
  }

 private:
  // Not mkstemp, whose files ignore the umask.
  Descriptor create_draft(mode_t mode) {
    for (unsigned attempt = 0;; ++attempt) {
      fs::path draft =
          destination_.parent_path() / fmt::format(".stagecraft-{}-{}", ::getpid(), attempt);
      const int number = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      if (number >= 0) {
        draft_ = std::move(draft);
        return Descriptor(number);
      }
      if (errno != EEXIST) cannot_write(output_.path);
    }
  }

  const OutputFile& output_;
  fs::path destination_;
  fs::path draft_;
};

}  // namespace

Bytes read_file(const std::string& path, std::size_t limit) {
  const Descriptor file = open_for_reading(path);
  FileStatus status{};
  if (!file.is_open() || ::fstat(file.number(), &status) != 0) cannot_read(path);
  if (!S_ISREG(status.st_mode)) limit = std::min(limit, kMaxFileBytes);
  const auto known_size = static_cast<std::size_t>(status.st_size);
  if (known_size > limit) too_large(path, limit);

  // Asking for one byte more than expected finds the end without a second buffer.
  Bytes bytes;
  for (std::size_t size = known_size; read_until(file, path, bytes, size + 1);) {
    if (size == limit) too_large(path, limit);
    size = std::min(limit, 4 * size + 65'536);
  }
  return bytes;
}

Bytes peek_file(const std::string& path, std::size_t count) {
  Bytes bytes;
  if (!is_regular_file(path) || path == "/dev/stdin") return bytes;
  const Descriptor file = open_for_reading(path);
  if (file.is_open()) read_until(file, path, bytes, count);
  return bytes;
}

std::function<Bytes()> read_in_pieces(const std::string& path) {
  const auto file = std::make_shared<Descriptor>(open_for_reading(path));
  if (!file->is_open()) cannot_read(path);
  return [file, path] {
    Bytes piece(65'536);
    piece.resize(read_some(*file, path, piece));
    return piece;
  };
}

void write_files(const std::vector<OutputFile>& files) {
  const PipeSignalDelay delay;
  std::list<Replacement> replacements;
  std::vector<const OutputFile*> streams;
  bool standard_output_taken = false;
  for (const OutputFile& output : files) {
    if (is_standard_output(output.path) && std::exchange(standard_output_taken, true)) {
      refuse("CannotWrite", "two outputs go to standard output", {.file = output.path});
    }
    if (is_stream(output.path)) {
      streams.push_back(&output);
      continue;
    }
    Replacement& added = replacements.emplace_back(output);
    if (std::ranges::count(replacements, added.destination(), &Replacement::destination) > 1) {
      refuse("CannotWrite", "two outputs name the same file", {.file = output.path});
    }
    added.prepare();
  }
  for (const OutputFile* stream : streams) write_stream(*stream);
  for (Replacement& replacement : replacements) replacement.commit();
}

bool is_standard_output(const std::string& path) {
  return path == "-" || path == "/dev/stdout" || path == "/dev/fd/1" || path == "/proc/self/fd/1";
}

bool is_same_file(const std::string& left, const std::string& right) {
  std::error_code ignored;
  return is_regular_file(left) && fs::equivalent(left, right, ignored);
}

bool is_folder(const std::string& path) {
  const std::optional<FileStatus> status = status_of(path);
  return status && S_ISDIR(status->st_mode);
}

bool is_regular_file(const std::string& path) {
  const std::optional<FileStatus> status = status_of(path);
  return status && S_ISREG(status->st_mode);
}

std::vector<std::string> list_files(const std::string& path) {
  if (!is_folder(path)) return {path};
  std::vector<std::string> files;
  std::set<fs::path> seen;
  try {
    // In order, so that a folder with several names is always listed under the same one.
    for (std::set<fs::path> pending{path}; !pending.empty();) {
      const fs::path next = pending.extract(pending.begin()).value();
      if (!is_folder(next)) {
        files.push_back(next);
      } else if (seen.insert(fs::canonical(next)).second) {
        for (const fs::directory_entry& entry : fs::directory_iterator(next)) {
          if (!entry.path().filename().string().starts_with('.')) pending.insert(entry);
        }
      }
    }
  } catch (const fs::filesystem_error& error) {
    cannot_read(error.path1().empty() ? path : error.path1().string(), error.code().value());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace stagecraft
