#include "artifacts/json.h"

#include <nlohmann/json.hpp>

namespace stagecraft {

Json::Json(std::string_view text)
    : text_(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {}

std::string to_utf8(std::string_view text) {
  return nlohmann::json::parse(Json(text).text()).get<std::string>();
}

Json Json::verbatim(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

Json& Json::set(std::string_view key, const Json& value) {
  return append(Json(key).text() + ": " + value.text());
}

Json& Json::push(const Json& element) { return append(element.text()); }

Json& Json::append(std::string_view item) {
  if (text_.size() > 2) text_.insert(text_.size() - 1, ", ");
  text_.insert(text_.size() - 1, item);
  return *this;
}

}  // namespace stagecraft
