#include "wasm/debug.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include "core/text.h"
#include "flow/analysis.h"
#include "wasm/binary.h"
#include "wasm/interface.h"

namespace stagecraft::wasm {
namespace {

std::string sites_json(SourcePlaces& places, const std::set<OriginId>& sites) {
  std::vector<std::string> members;
  for (const OriginId site : sites) {
    if (site == OriginId{}) continue;
    const Place& place = places[site];
    members.push_back(fmt::format("\"{}\":[{},{},{},{}]", index_of(site),
                                  string_literal(place.file), place.line, place.column,
                                  string_literal(places.guest(site))));
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

/// A number of a source map: the sign and then five bits to a digit, lowest first.
void append_vlq(std::string& text, std::int64_t number) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::uint64_t rest = number < 0 ? 1 - 2 * number : 2 * number;
  for (; rest >= 32; rest /= 32) text += kDigits[32 + rest % 32];
  text += kDigits[rest];
}

/// To a source map a module is one line, and a column is the offset of a byte.
std::string source_map(const DebugInfo& debug, SourcePlaces& places,
                       const std::vector<Mark>& marks) {
  std::string mappings;
  std::array<std::int64_t, 4> before{};
  for (const auto& [offset, origin] : marks) {
    const Place& place = places[origin];
    if (place.line == 0) continue;
    const std::array<std::int64_t, 4> segment{static_cast<std::int64_t>(offset),
                                              debug.origins[origin].file, place.line - 1,
                                              place.column - 1};
    if (!mappings.empty()) mappings += ',';
    for (std::size_t at = 0; at < segment.size(); ++at)
      append_vlq(mappings, segment[at] - before[at]);
    before = segment;
  }
  const auto path = [](const SourceFile& file) { return string_literal(file.path); };
  const auto contents = [](const SourceFile& file) { return string_literal(file.text); };
  return fmt::format(
      R"({{"version":3,"sources":[{}],"sourcesContent":[{}],"names":[],"mappings":"{}"}})",
      comma_list(debug.files, path), comma_list(debug.files, contents), mappings);
}

std::string data_url(std::string_view json) {
  Bytes digits(json.size() / 3 * 4 + 5);
  digits.resize(
      EVP_EncodeBlock(digits.data(), as_bytes(json).data(), static_cast<int>(json.size())));
  return "data:application/json;base64," + std::string(as_text(digits));
}

}  // namespace

const Place& SourcePlaces::operator[](OriginId origin) {
  const Origin& span = debug_.origins[origin];
  const auto [found, is_new] =
      places_.try_emplace({origin == OriginId{} ? UINT32_MAX : span.file, span.offset});
  if (is_new) found->second = debug_.place(origin);
  return found->second;
}

void name_pieces(const DebugInfo& debug, flow::Module& module, std::size_t first) {
  for (flow::Function& piece : std::span(module.functions).subspan(first)) {
    NameId guest{};
    for (const BlockId block : flow::reachable_blocks(piece)) {
      for (const flow::ValueId value : piece.blocks[block].instructions) {
        if (guest == NameId{}) guest = debug.origins[piece.origin_of(value)].guest;
      }
    }
    if (guest != NameId{}) piece.name += "[" + debug.names[guest] + "]";
  }
}

void append_debug_sections(Bytes& module, const DebugInfo& debug, const std::set<OriginId>& sites,
                           const std::vector<Mark>& marks) {
  SourcePlaces places(debug);
  append_custom_section(module, kSitesSection, as_bytes(sites_json(places, sites)));
  // Inside the module, the map makes its bytes depend on no name of a file that is written.
  lift::Encoder url;
  url.sized(as_bytes(data_url(source_map(debug, places, marks))));
  append_custom_section(module, "sourceMappingURL", url.bytes);
}

}  // namespace stagecraft::wasm
