#include "cli/command.h"

#include <fmt/core.h>

#include "core/text.h"

namespace stagecraft::cli {
namespace {

Json with_place(Json json, const std::string& message, const Place& place) {
  json.set("message", message);
  if (!place.file.empty()) json.set("file", place.file);
  if (place.line != 0) json.set("line", place.line).set("column", place.column);
  if (!place.description.empty()) json.set("place", place.description);
  return json;
}

}  // namespace

void Arguments::set(const std::string& name, std::vector<std::string> values) {
  values_[name] = std::move(values);
}

std::string Arguments::text(const std::string& name, const std::string& fallback) const {
  return has(name) ? values_.at(name).front() : fallback;
}

std::vector<std::string> Arguments::list(const std::string& name) const {
  return has(name) ? values_.at(name) : std::vector<std::string>{};
}

std::uint64_t Arguments::number(const std::string& name, std::uint64_t fallback,
                                std::uint64_t most) const {
  return has(name) ? parse_number(text(name), name, most) : fallback;
}

void wrong_usage(std::string message) { refuse("WrongUsage", std::move(message)); }

Json diagnostics_json(const std::vector<Diagnostic>& diagnostics) {
  Json all = Json::array();
  for (const Diagnostic& each : diagnostics) {
    Json one = with_place(Json::object().set("code", each.code), each.message, each.place);
    if (!each.remedy.empty()) one.set("remedy", each.remedy);
    Json notes = Json::array();
    for (const Note& note : each.notes) {
      notes.push(with_place(Json::object(), note.message, note.place));
    }
    all.push(each.notes.empty() ? one : one.set("notes", notes));
  }
  return all;
}

std::uint64_t parse_number(const std::string& text, const std::string& what, std::uint64_t most) {
  std::string digits = text;
  std::erase(digits, '_');
  const auto number = parse_whole<std::uint64_t>(digits);
  if (!number || *number > most) {
    wrong_usage(
        fmt::format("{} takes a whole number from 0 to {}, not {}", what, most, Json(text).text()));
  }
  return *number;
}

}  // namespace stagecraft::cli
