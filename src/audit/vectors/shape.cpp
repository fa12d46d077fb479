
#include <fmt/format.h>

#include <algorithm>

#include "artifacts/json.h"
#include "audit/vectors/tally.h"
#include "core/text.h"
#include "driver/failure.h"

namespace stagecraft::vectors {

void check_shape(const Document& object, std::initializer_list<KeyShape> shapes, OtherKeys others) {
  if (!object.is_object()) {
    refuse("InvalidVectorFile", fmt::format("expected an object, found {}", object.type_name()));
  }
  for (const auto& item : object.items()) {
    const auto* shape = std::ranges::find(shapes, item.key(), &KeyShape::key);
    if (shape == shapes.end() && others == OtherKeys::Refused) {
      refuse("InvalidVectorFile", "unknown key " + Json(item.key()).text(), {},
             "the keys are " + comma_list(shapes, &KeyShape::key));
    }
    if (shape != shapes.end() && item.value().type() != shape->type) {
      refuse("InvalidVectorFile",
             fmt::format("\"{}\" must be of type {}, not {}", shape->key,
                         Document(shape->type).type_name(), item.value().type_name()));
    }
  }
  for (const KeyShape& shape : shapes) {
    if (shape.required && !object.contains(std::string(shape.key))) {
      refuse("InvalidVectorFile", fmt::format("the key \"{}\" is missing", shape.key));
    }
  }
}

std::string cause_of(const Document::exception& error) {
  const std::string_view text = error.what();
  return std::string(text.substr(text.find(' ') + 1));
}

void for_each_entry(Document& list, const std::function<void(Document&)>& work) {
  std::size_t number = 0;
  for (Document& entry : list) {
    const bool named = entry.contains("name") && entry.at("name").is_string();
    ++number;
    const std::string name =
        named ? printable(entry.at("name").get<std::string>()) : fmt::format("entry {}", number);
    try {
      work(entry);
    } catch (const Document::exception& error) {
      refuse("InvalidVectorFile", cause_of(error), {.description = name});
    } catch (const Refusal& refusal) {
      std::vector<Diagnostic> diagnostics = refusal.diagnostics();
      std::string& where = diagnostics.front().place.description;
      where = where.empty() ? name : name + ", " + where;
      throw Refusal(std::move(diagnostics));
    }
  }
}

}  // namespace stagecraft::vectors
