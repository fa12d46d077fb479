// Modules for tests, made by wabt's tools and by clang.
#pragma once

#include <string>
#include <vector>

#include "engines/remote_guest.h"
#include "lift/run/instance.h"

namespace stagecraft::testing {

/// Not validated, and with a name section.
Bytes assemble_wat(const std::string& text);
lift::Module read_wat(const std::string& text);
/// A WASI reactor, unless the flags say otherwise.
lift::Module compile_c(const std::string& text, const std::vector<std::string>& flags);

std::uint32_t export_index(const lift::Module& module, std::string_view name);
/// The results, or "trap", "exception" or "exhausted".
std::string ending_of(lift::Guest& guest, std::uint32_t function, const lift::SlotList& arguments);
/// The refusal as it is printed, or nothing.
std::string refusal_of(const std::function<void()>& work);

inline std::optional<lift::SlotList> no_host(lift::Guest&, std::uint32_t, const lift::SlotList&) {
  return std::nullopt;
}

}  // namespace stagecraft::testing
