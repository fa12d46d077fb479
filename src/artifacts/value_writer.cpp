#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "artifacts/json_tree.h"
#include "artifacts/values.h"

namespace stagecraft {
namespace {

/// JSON has no word for these three, so they are strings.
std::string float_to_json(const Value& value) {
  const double number = float_of(value.type(), value.bits());
  if (std::isnan(number)) return "\"NaN\"";
  if (std::isinf(number)) return number < 0 ? "\"-Infinity\"" : "\"Infinity\"";
  std::string text = value.type() == kF64 ? fmt::format("{}", number)
                                          : fmt::format("{}", static_cast<float>(number));
  if (text.find_first_of(".e") == text.npos) text += ".0";
  return text;
}

std::string leaf_to_json(const Value& value) {
  if (value.type() == kUnit) return "null";
  if (value.type() == kBool) return Json(value.bits() != 0).text();
  if (is_float(value.type())) return float_to_json(value);
  return is_signed(value.type()) ? std::to_string(value.as_i64()) : std::to_string(value.bits());
}

/// Shared parts are printed at each use, so a small value may have an endless text. Counting is
/// much cheaper than writing.
void check_printed_size(const Value& root) {
  constexpr std::size_t kMostElements = std::size_t{1} << 28;
  std::size_t parts = 0;
  std::size_t elements = 0;  // Of arrays of scalars.
  for (std::vector<const Value*> pending{&root}; !pending.empty();) {
    const Value& value = *pending.back();
    pending.pop_back();
    const std::span<const Value> fields = value.fields();
    parts += fields.size();
    elements += value.length() - fields.size();
    if (parts > kMaxJsonValues || elements > kMostElements) {
      refuse("ValueTooLarge",
             fmt::format("the value is too large to print: the limits are {} parts, and {} "
                         "elements of arrays of scalars",
                         kMaxJsonValues, kMostElements));
    }
    for (const Value& field : fields) pending.push_back(&field);
  }
}

class JsonValueWriter {
 public:
  explicit JsonValueWriter(const TypeTable& types) : types_(types) {}

  std::string write(const Value& value) {
    start(value);
    while (!open_.empty()) advance();
    return std::move(text_);
  }

 private:
  struct Open {
    Value value;
    const std::vector<Field>* fields;  ///< Null for an array.
    std::string closing;
    std::size_t next = 0;
  };

  void start(const Value& value) {
    const Type& type = types_[value.type()];
    if (is_leaf(value.type())) {
      text_ += leaf_to_json(value);
    } else if (type.kind == TypeKind::Array) {
      text_ += '[';
      open_.push_back({value, nullptr, "]"});
    } else if (type.kind == TypeKind::Tuple) {
      open_fields(value, type.fields, "");
    } else {
      start_sum(value, type.constructors[value.constructor()]);
    }
  }

  void start_sum(const Value& value, const Constructor& constructor) {
    const std::string name = Json(constructor.name).text();
    const std::vector<Field>& fields = constructor.fields;
    text_ += fields.empty() ? name : "{" + name + ": ";
    if (fields.size() == 1 && fields[0].name.empty()) {
      open_.push_back({value, &fields, "}"});
    } else if (!fields.empty()) {
      open_fields(value, fields, "}");
    }
  }

  void open_fields(const Value& value, const std::vector<Field>& fields, const std::string& after) {
    const bool named = !fields.empty() && !fields[0].name.empty();
    text_ += named ? '{' : '[';
    open_.push_back({value, &fields, (named ? "}" : "]") + after});
  }

  void advance() {
    Open& top = open_.back();
    const std::size_t index = top.next++;
    if (index == (top.fields != nullptr ? top.fields->size() : top.value.length())) {
      text_ += top.closing;
      open_.pop_back();
      return;
    }
    if (index > 0) text_ += ", ";
    if (top.fields == nullptr) return start(top.value.element(index));
    const std::string& name = (*top.fields)[index].name;
    if (!name.empty()) text_ += Json(name).text() + ": ";
    start(top.value.fields()[index]);
  }

  const TypeTable& types_;
  std::string text_;
  std::vector<Open> open_;
};

}  // namespace

Json value_to_json(const TypeTable& types, const Value& value) {
  check_printed_size(value);
  return Json::verbatim(JsonValueWriter(types).write(value));
}

}  // namespace stagecraft
