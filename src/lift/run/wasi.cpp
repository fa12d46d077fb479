#include "lift/run/wasi.h"

#include <algorithm>
#include <filesystem>

#include "hashing/writer.h"
#include "lift/encoder.h"

namespace stagecraft::lift {
namespace {

// The numbers of wasi_snapshot_preview1.witx.
constexpr Bits kSuccess = 0;
constexpr Bits kBadDescriptor = 8;
constexpr Bits kInvalid = 28;
constexpr Bits kIsFolder = 31;
constexpr Bits kTooManyFiles = 33;
constexpr Bits kNoEntry = 44;
constexpr Bits kNotSupported = 52;
constexpr Bits kNotFolder = 54;
constexpr Bits kReadOnly = 69;
constexpr Bits kNotCapable = 76;
constexpr Bits kStreamType = 2;
constexpr Bits kFolderType = 3;
constexpr Bits kFileType = 4;
constexpr Bits kWriteRight = 1 << 6;
constexpr Bits kFolderFlag = 2;

constexpr Bits kStreams = 3;
constexpr Bits kMostWork = Bits{1} << 32;
constexpr std::size_t kMostOpenFiles = 256;
constexpr std::uint32_t kNoFolder = UINT32_MAX;

Bits inode_of(std::uint32_t folder, const std::string& path) {
  return Cursor(Writer().u32(folder).str(path).digest()).little_endian(8);
}

/// Nothing if it leads out of the folder.
std::optional<std::string> normal_path(const std::string& base, std::string_view path) {
  std::string normal = (std::filesystem::path(base) / path).lexically_normal().generic_string();
  if (normal.starts_with('/') || (normal + "/").starts_with("../")) return std::nullopt;
  if (normal.ends_with('/')) normal.pop_back();
  return normal == "." ? "" : normal;
}

}  // namespace

bool is_wasi(const WasmImport& import, const FunctionType& type) {
  return import.module == "wasi_snapshot_preview1" &&
         (type.results.empty() || type.results == std::vector{ValueType::I32});
}

Wasi::Wasi(const StartUp& start_up, Bytes input) : start_up_(start_up) {
  while (next_descriptor_ < kStreams) files_[next_descriptor_++] = {kNoFolder};
  files_[0].entry.contents = std::move(input);
  for (std::uint32_t i = 0; i < start_up.folders.size(); ++i) {
    files_[next_descriptor_++] = {i, "", {.is_folder = true}};
  }
}

void Wasi::store(Bits address, std::size_t size, Bits value) {
  guest_->write(address, Encoder().little_endian(value, size).bytes);
}

void Wasi::spend(Bits work) {
  work_ += work;
  if (work_ > kMostWork) throw Exhaustion("it reads or writes too much");
}

Bits Wasi::give_strings(const std::vector<std::string>& strings, bool sizes, const Arguments& in) {
  Encoder text;
  Encoder pointers;
  for (const std::string& string : strings) {
    pointers.little_endian(in[1] + text.bytes.size(), 4);
    text.raw(as_bytes(string)).byte(0);
  }
  guest_->write(in[0], sizes ? Encoder().little_endian(strings.size(), 4).bytes : pointers.bytes);
  guest_->write(in[1], sizes ? Encoder().little_endian(text.bytes.size(), 4).bytes : text.bytes);
  return kSuccess;
}

Bits Wasi::transfer(Bits vectors, Bits count, Bits total_at,
                    const std::function<Bits(Bits, Bits)>& move) {
  Bits total = 0;
  for (Bits at = vectors; at < vectors + 8 * count; at += 8) {
    const Bytes vector = guest_->read(at, 8);
    Cursor fields(vector);
    const Bits address = fields.little_endian(4);
    const Bits moved = move(address, fields.little_endian(4));
    spend(moved + 100);
    total += moved;
  }
  store(total_at, 4, total);
  return kSuccess;
}

Bits Wasi::give_status(const OpenFile& file, Bits address) {
  const bool is_folder = file.entry.is_folder;
  const Bits type = file.folder == kNoFolder ? kStreamType : is_folder ? kFolderType : kFileType;
  const std::array<Bits, 8> fields = {0, inode_of(file.folder, file.path), type, 1,
                                      is_folder ? 0 : file.entry.contents.size()};
  for (std::size_t i = 0; i < fields.size(); ++i) store(address + 8 * i, 8, fields[i]);
  return kSuccess;
}

Bits Wasi::list_folder(const OpenFile& folder, const Arguments& in) {
  if (!folder.entry.is_folder) return kNotFolder;
  const Bytes names = start_up_.find(folder.folder, folder.path).value_or(FileEntry{}).contents;
  spend(names.size());
  Encoder out;
  Bits cookie = 0;
  for (std::string_view rest = as_text(names); !rest.empty() && out.bytes.size() < in[2];) {
    std::string name(rest.substr(0, rest.find('\0')));
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    if (cookie++ < in[3]) continue;
    const bool is_folder = name.ends_with('/');
    if (is_folder) name.pop_back();
    out.little_endian(cookie, 8)
        .little_endian(inode_of(folder.folder, normal_path(folder.path, name).value_or("")), 8)
        .little_endian(name.size(), 4)
        .little_endian(is_folder ? kFolderType : kFileType, 4)
        .raw(as_bytes(name));
  }
  out.bytes.resize(std::min<Bits>(out.bytes.size(), in[2]));
  guest_->write(in[1], out.bytes);
  store(in[4], 4, out.bytes.size());
  return kSuccess;
}

Bits Wasi::use_path(bool opens, const OpenFile& base, const Arguments& in) {
  if (!base.entry.is_folder) return kNotFolder;
  if (in[3] > 4096) return kInvalid;
  const std::string given(as_text(guest_->read(in[2], in[3])));
  if (given.find('\0') != std::string_view::npos) return kInvalid;
  const std::optional<std::string> path = normal_path(base.path, given);
  if (!path) return kNotCapable;
  if (opens && ((in[4] & ~kFolderFlag) != 0 || (in[5] & kWriteRight) != 0)) return kReadOnly;
  std::optional<FileEntry> entry = start_up_.find(base.folder, *path);
  spend(1000 + (entry ? entry->contents.size() : 0));
  if (!entry) return kNoEntry;
  OpenFile file{base.folder, *path, *std::move(entry)};
  if (!opens) return give_status(file, in[4]);
  if ((in[4] & kFolderFlag) != 0 && !file.entry.is_folder) return kNotFolder;
  if (files_.size() >= kMostOpenFiles + start_up_.folders.size()) return kTooManyFiles;
  store(in[8], 4, next_descriptor_);
  files_[next_descriptor_++] = std::move(file);
  return kSuccess;
}

Bits Wasi::use_file(std::string_view name, OpenFile& file, const Arguments& in) {
  const ByteSpan contents = file.entry.contents;
  const bool is_stream = file.folder == kNoFolder;
  if (name == "path_open" || name == "path_filestat_get") {
    return use_path(name == "path_open", file, in);
  }
  if (name.starts_with("fd_prestat_")) {
    if (is_stream || in[0] != kStreams + file.folder) return kBadDescriptor;
    const ByteSpan folder = as_bytes(start_up_.folders[file.folder]);
    if (name == "fd_prestat_get") {
      store(in[1], 8, Bits{folder.size()} << 32);
    } else {
      guest_->write(in[1], folder.first(std::min<Bits>(folder.size(), in[2])));
    }
    return kSuccess;
  }
  if (name == "fd_read" || name == "fd_pread") {
    if (file.entry.is_folder) return kIsFolder;
    Bits own = in[3];
    Bits& position = name == "fd_read" ? file.position : own;
    return transfer(in[1], in[2], in[name == "fd_read" ? 3 : 4], [&](Bits address, Bits size) {
      const ByteSpan rest = contents.subspan(std::min<Bits>(position, contents.size()));
      const Bits count = std::min<Bits>(rest.size(), size);
      guest_->write(address, rest.first(count));
      position += count;
      return count;
    });
  }
  if (name == "fd_write") {
    if (!is_stream) return kBadDescriptor;
    return transfer(in[1], in[2], in[3], [&](Bits address, Bits size) {
      if (start_up_.print) start_up_.print(in[0], as_text(guest_->read(address, size)));
      return size;
    });
  }
  if (name == "fd_seek" || name == "fd_tell") {
    if (name == "fd_seek") {
      const Bits target = in[1] + (in[2] == 0 ? 0 : in[2] == 1 ? file.position : contents.size());
      if (in[2] > 2 || target >> 63 != 0) return kInvalid;
      file.position = target;
    }
    store(in[name == "fd_seek" ? 3 : 1], 8, file.position);
    return kSuccess;
  }
  if (name == "fd_fdstat_get") {
    // The standard streams pass for files, so that the snapshot does not take them for a terminal.
    store(in[1], 8, file.entry.is_folder ? kFolderType : kFileType);
    store(in[1] + 8, 8, (Bits{1} << 29) - 1);
    store(in[1] + 16, 8, (Bits{1} << 29) - 1);
    return kSuccess;
  }
  if (name == "fd_filestat_get") return give_status(file, in[1]);
  if (name == "fd_readdir") return list_folder(file, in);
  if (name == "fd_close") return files_.erase(in[0]) == 1 ? kSuccess : kBadDescriptor;
  const bool is_hint = name == "fd_advise" || name == "fd_fdstat_set_flags" || name == "fd_sync";
  return is_hint ? kSuccess : name == "path_readlink" ? kInvalid : kNotSupported;
}

Bits Wasi::call(Guest& guest, std::string_view name, std::span<const Slot> arguments) {
  guest_ = &guest;
  Arguments in{};
  for (std::size_t i = 0; i < std::min(in.size(), arguments.size()); ++i) in[i] = arguments[i].low;
  spend(100);
  if (name == "proc_exit") throw Exited(in[0]);
  if (name.starts_with("args_")) return give_strings({}, name == "args_sizes_get", in);
  if (name.starts_with("environ_")) {
    return give_strings(start_up_.variables, name == "environ_sizes_get", in);
  }
  if (name.starts_with("clock_")) {
    const bool is_time = name == "clock_time_get";
    store(in[is_time ? 2 : 1], 8, is_time ? 0 : 1);
    return kSuccess;
  }
  if (name == "random_get") {
    spend(in[1]);
    Bytes bytes = guest.read(in[0], in[1]);
    for (std::uint8_t& byte : bytes) {
      random_state_ = random_state_ * 6364136223846793005U + 1442695040888963407U;
      byte = static_cast<std::uint8_t>(random_state_ >> 56);
    }
    guest.write(in[0], bytes);
    return kSuccess;
  }
  if (name == "sched_yield") return kSuccess;
  if (!name.starts_with("fd_") && !name.starts_with("path_")) return kNotSupported;
  const auto file = files_.find(in[0]);
  return file == files_.end() ? kBadDescriptor : use_file(name, file->second, in);
}

}  // namespace stagecraft::lift
