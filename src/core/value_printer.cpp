#include <fmt/format.h>

#include <cmath>

#include "core/printer.h"
#include "core/text.h"

namespace stagecraft {
namespace {

// Types and values can double at each level, so their text is bounded in depth and in length.
constexpr unsigned kShownDepth = 12;
constexpr std::size_t kShownCharacters = 400;
constexpr std::size_t kShownElements = 32;

std::string leaf_text(const Value& value) {
  if (value.type() == kUnit) return "()";
  if (value.type() == kBool) return value.bits() != 0 ? "true" : "false";
  if (is_signed(value.type())) return fmt::to_string(value.as_i64());
  if (is_integer(value.type())) return fmt::to_string(value.bits());
  if (!is_float(value.type())) {
    return fmt::format("{}#{}", kLeafTypeNames[index_of(value.type())], value.bits());
  }
  const double number = float_of(value.type(), value.bits());
  if (std::isnan(number)) return "NaN";
  const std::string text =
      value.type() == kF64 ? fmt::to_string(number) : fmt::to_string(static_cast<float>(number));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

class BoundedText {
 public:
  explicit BoundedText(const TypeTable& types) : types_(types) {}

  std::string take() { return std::move(text_); }

  void type(TypeId id, unsigned depth) {
    const Type& shown = types_[id];
    if (is_leaf(id)) {
      text_ += kLeafTypeNames[index_of(id)];
    } else if (shown.kind == TypeKind::Array) {
      if (shown.mutability == Mutability::Unique) text_ += "unique ";
      list("[]", 1, depth, [&](std::size_t) { type(shown.element, depth + 1); });
      if (shown.region != 0) text_ += fmt::format("@{}", shown.region);
    } else if (shown.kind == TypeKind::Sum || !shown.name.empty()) {
      text_ += printable_name(shown.name);
    } else {
      list("()", shown.fields.size(), depth,
           [&](std::size_t index) { type(shown.fields[index].type, depth + 1); });
      if (shown.fields.size() < 2) text_.insert(text_.size() - 1, ",");
    }
  }

  void value(const Value& shown, unsigned depth) {
    const Type& its_type = types_[shown.type()];
    const auto part = [&](std::size_t index) { value(shown.element(index), depth + 1); };
    if (is_leaf(shown.type())) {
      text_ += leaf_text(shown);
    } else if (its_type.kind == TypeKind::Array) {
      list("[]", shown.length(), depth, part);
    } else if (its_type.kind == TypeKind::Sum) {
      text_ += printable_name(its_type.constructors[shown.constructor()].name);
      if (!shown.fields().empty()) list("()", shown.fields().size(), depth, part);
    } else {
      if (!its_type.name.empty()) text_ += printable_name(its_type.name);
      list("()", shown.fields().size(), depth, part);
    }
  }

 private:
  template <class Item>
  void list(std::string_view brackets, std::size_t count, unsigned depth, Item item) {
    text_ += brackets.front();
    for (std::size_t index = 0; index < count; ++index) {
      if (index > 0) text_ += ", ";
      if (depth == kShownDepth || index == kShownElements || text_.size() > kShownCharacters) {
        text_ += index == 0 ? "..." : fmt::format("... {} more", count - index);
        break;
      }
      item(index);
    }
    text_ += brackets.back();
  }

  const TypeTable& types_;
  std::string text_;
};

}  // namespace

std::string print_type(const TypeTable& types, TypeId type) {
  BoundedText text(types);
  text.type(type, 0);
  return text.take();
}

std::string print_value(const TypeTable& types, const Value& value) {
  BoundedText text(types);
  text.value(value, 0);
  return text.take();
}

}  // namespace stagecraft
