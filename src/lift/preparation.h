// The two ways to ask for specialized functions: by naming an export, or by running start-up.
#pragma once

#include <functional>
#include <map>

#include "lift/module.h"
#include "lift/request.h"

namespace stagecraft::lift {

/// How the new function of a request is reached.
struct Destination {
  std::string export_name{};
  std::optional<std::uint32_t> result_address{};  ///< The word that receives its slot in table 0.
};

/// The state in which start-up left the module.
struct Snapshot {
  Bytes memory{};
  std::vector<Initializer> globals{};  ///< With those of the intrinsics.
  std::vector<bool> dropped_data{};
  std::vector<bool> dropped_elements{};
  std::vector<std::string> finished_exports{};  ///< Those that have run, and must not run again.
};

/// Where the bytes of static pointers go.
struct StaticBytes {
  std::uint32_t address = 0;
  Bytes bytes{};
  /// They lie in this many new pages. If none, they take the top of the shadow stack.
  std::uint32_t pages = 0;
};

struct Preparation {
  Requests requests{};
  std::vector<Destination> destinations{};  ///< One for each requested function.
  std::optional<Snapshot> snapshot{};
  std::optional<StaticBytes> static_bytes{};
};

/// `arguments` has one item for each parameter. A Buffer's bytes are put into memory, and the
/// request gets their address as a Number.
Preparation prepare_entry(const Module& module, std::uint32_t function,
                          std::vector<Argument> arguments, const std::string& export_name);

/// What start-up finds at a path.
struct FileEntry {
  bool is_folder = false;
  Bytes contents{};  ///< For a folder, see StartUp::find.

  bool operator==(const FileEntry&) const = default;
};

/// All that start-up can see.
struct StartUp {
  std::string init{};                    ///< An export. If empty, Wizer's, if there is one.
  std::vector<std::string> folders{};    ///< As the guest names them.
  std::vector<std::string> variables{};  ///< NAME=VALUE
  /// Takes a folder's position and a normal path that stays within it, which is "" for itself. A
  /// folder contains its names in order, each with a "/" if it is a folder's, and a zero byte.
  std::function<std::optional<FileEntry>(std::uint32_t, const std::string&)> find{};
  std::function<void(Bits descriptor, std::string_view)> print{};  ///< The guest's output.
  std::uint64_t max_steps = 2'000'000'000;
};

/// Refuses with StartUpFailed or InvalidRequest.
Preparation run_start_up(const Module& module, const StartUp& start_up);

}  // namespace stagecraft::lift
