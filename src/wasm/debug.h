// What `--debug` adds to the code that is emitted.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "core/program.h"
#include "flow/ir.h"
#include "wasm/image.h"

namespace stagecraft::wasm {

/// JSON: for each value of abi::kErrorSite, the file, line, column and place in the guest.
inline constexpr std::string_view kSitesSection = "stagecraft.sites";

/// Finds a place in the source only once, however many places in the guest share it.
class SourcePlaces {
 public:
  explicit SourcePlaces(const DebugInfo& debug) : debug_(debug) {}

  const Place& operator[](OriginId origin);
  const std::string& guest(OriginId origin) const {
    return debug_.names[debug_.origins[origin].guest];
  }

 private:
  const DebugInfo& debug_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Place> places_;
};

/// Adds to the name of each function from `first` on the place in the guest at which it starts.
void name_pieces(const DebugInfo& debug, flow::Module& module, std::size_t first);

/// The table of error sites, and a source map.
void append_debug_sections(Bytes& module, const DebugInfo& debug, const std::set<OriginId>& sites,
                           const std::vector<Mark>& marks);

}  // namespace stagecraft::wasm
