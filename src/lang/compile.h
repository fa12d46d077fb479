#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/program.h"

namespace stagecraft {

/// Changes whenever some source lowers to other Core than before.
inline constexpr std::uint32_t kFrontEndVersion = 1;

/// Gives the text of the file at a path, or refuses.
using ReadSource = std::function<std::string(const std::string& path)>;

/// Is told of the first construct that R1-S1 to R1-S5 predate, although it may leave no mark in
/// Core.
using ExtensionHook = std::function<void(const std::string& what, const Place& place)>;

struct NamedPolicy {
  std::string name{};  ///< As written: the front end knows no policies.
  Place place{};
};

/// The file's own `policy` item. Those of its imports do not count.
std::optional<NamedPolicy> named_policy(const SourceFile& file);

/// The standard library is part of the front end: no file is read for it, and kFrontEndVersion
/// covers it.
bool is_library_file(const SourceFile& file);

/// Compiles a `.stage` file and its imports to verified Core, or refuses with all the errors found.
/// The program's `debug.files` lists every file read, `main` first.
Unit compile_stage(const SourceFile& main, Profile profile, const ReadSource& read = {},
                   const ExtensionHook& on_extension = {});

}  // namespace stagecraft
