// Reading and writing whole files. The path "-" is standard input or output.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "core/diagnostic.h"
#include "hashing/digest.h"

namespace stagecraft {

/// Bundles, modules and canonical Core.
inline constexpr std::size_t kMaxBinaryFileBytes = (std::size_t{1} << 31) - 1;
/// Every other file, and any pipe or device, whose size is not known beforehand.
inline constexpr std::size_t kMaxFileBytes = std::size_t{256} << 20;

/// Refuses with CannotRead or FileTooLarge.
Bytes read_file(const std::string& path, std::size_t limit = kMaxFileBytes);
/// The first `count` bytes of a regular file. Empty for anything else, so no pipe loses data.
Bytes peek_file(const std::string& path, std::size_t count);
/// Each call of the result waits for some more of the file, and gives nothing at its end.
std::function<Bytes()> read_in_pieces(const std::string& path);

struct OutputFile {
  std::string path{};
  ByteSpan contents{};
};

/// Writes and syncs every file beside its destination, and only then renames them into place. So a
/// failure, a kill or a power cut leaves whole files. Devices and pipes are written directly.
/// Refuses with CannotWrite.
void write_files(const std::vector<OutputFile>& files);

bool is_standard_output(const std::string& path);
/// Whether both paths lead to one existing regular file.
bool is_same_file(const std::string& left, const std::string& right);

/// `path` itself, or if it is a folder, the files at any depth below it, sorted. Names that start
/// with a dot are left out. Symbolic links are followed, to each folder once.
std::vector<std::string> list_files(const std::string& path);
bool is_folder(const std::string& path);
bool is_regular_file(const std::string& path);

/// Gives what `work` gives. A refusal that names no file is placed in `path`.
template <class Work>
auto in_file(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    std::vector<Diagnostic> diagnostics = refusal.diagnostics();
    for (Diagnostic& diagnostic : diagnostics) {
      if (diagnostic.place.file.empty()) diagnostic.place.file = path;
    }
    throw Refusal(std::move(diagnostics));
  }
}

}  // namespace stagecraft
