#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <charconv>
#include <optional>

#include "artifacts/files.h"
#include "artifacts/json_tree.h"
#include "artifacts/values.h"
#include "core/codec.h"
#include "core/ops.h"
#include "core/printer.h"
#include "core/text.h"
#include "core/type_shape.h"
#include "core/warnings.h"

namespace stagecraft {
namespace {

std::optional<Bits> parse_integer(std::string_view text, TypeId type) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (hexadecimal) text.remove_prefix(2);
  if (text.ends_with(".0")) text.remove_suffix(2);  // As writers that know only floats spell it.
  const std::optional<Bits> magnitude = parse_whole<Bits>(text, hexadecimal ? 16 : 10);
  if (!magnitude || *magnitude == 0) return magnitude;
  const Bits bits = negative ? 0 - *magnitude : *magnitude;
  const bool reads_as_negative = is_signed(type) && static_cast<std::int64_t>(bits) < 0;
  if (normalize(type, bits) != bits || reads_as_negative != negative) return std::nullopt;
  return bits;
}

std::optional<Bits> parse_scalar(std::string_view text, TypeId type) {
  if (is_integer(type)) return parse_integer(text, type);
  if (is_float(type)) {
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    std::optional<double> number = parse_whole<double>(text);
    if (type == kF32) number = parse_whole<float>(text);
    return number ? std::optional(float_bits(type, *number)) : std::nullopt;
  }
  if (type == kUnit && (text == "null" || text == "()")) return 0;
  if (type == kBool && (text == "true" || text == "True" || text == "TRUE")) return 1;
  if (type == kBool && (text == "false" || text == "False" || text == "FALSE")) return 0;
  return std::nullopt;
}

std::string describe_range(TypeId type) {
  if (!is_integer(type)) return "";
  return fmt::format(" ({} to {})", static_cast<std::int64_t>(smallest_value(type)),
                     largest_value(type));
}

/// How to mend a number that `parse_scalar` turns down for more than an integer's range.
std::string number_remedy(std::string_view text, TypeId type) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const char* const end = text.end();
  const std::from_chars_result result = std::from_chars(text.begin(), end, number);
  if (result.ptr != end) return "";
  if (type == kF32)
    return "it would round to zero or infinity: an f32 has a magnitude from 1e-45 to about 3.4e38";
  if (type == kF64 && result.ec == std::errc::result_out_of_range) {
    return "it would round to zero or infinity: an f64 has a magnitude from 5e-324 to about "
           "1.8e308";
  }
  if (is_integer(type) && !text.ends_with(".0") && text.find_first_of(".eE") != text.npos) {
    return "write an integer in digits, with no fraction and no exponent";
  }
  return "";
}

/// Builds a value from the leaves up, with its own stack since trees may be deep.
class JsonValueReader {
 public:
  JsonValueReader(const JsonTree& tree, const TypeTable& types) : tree_(tree), types_(types) {}

  Value read(TypeId type) {
    std::optional<Value> finished = start(JsonTree::kRoot, type);
    while (!open_.empty()) {
      Open& top = open_.back();
      if (finished) top.parts.push_back(std::move(*finished));
      const std::size_t next = top.parts.size();
      finished = next < top.nodes.size()
                     ? start(top.nodes[next], part_type(types_, top.type, top.constructor, next))
                     : finish();
    }
    return std::move(*finished);
  }

 private:
  using Node = JsonTree::Node;
  using Kind = JsonTree::Kind;

  struct Open {
    TypeId type;
    std::uint32_t constructor;
    std::vector<Node> nodes;
    std::vector<Value> parts{};
  };

  bool is_array(TypeId type) const { return types_[type].kind == TypeKind::Array; }
  bool is_text(Node node) const { return tree_.kind(node) <= Kind::String; }

  /// Gives the value, or else opens it so that its parts are read next.
  std::optional<Value> start(Node node, TypeId type) {
    if (is_leaf(type)) return Value(type, scalar(node, type));
    if (is_byte_array(types_, type) && tree_.kind(node) == Kind::String) {
      const ByteSpan bytes = as_bytes(tree_.text(node));
      return Value::packed_array(types_, type, {bytes.begin(), bytes.end()});
    }
    if (is_array(type)) {
      if (tree_.kind(node) != Kind::Array) mismatch(node, type);
      if (is_packable(types_[type].element)) {
        return scalar_array(node, type);
      }
      open_.push_back({type, 0, tree_.children(node)});
    } else if (types_[type].kind == TypeKind::Tuple) {
      if (is_text(node)) mismatch(node, type);
      open_.push_back({type, 0, field_nodes(node, types_[type].fields)});
    } else {
      open_.push_back(open_sum(node, type));
    }
    return std::nullopt;
  }

  Value finish() {
    Open done = std::move(open_.back());
    open_.pop_back();
    return is_array(done.type)
               ? Value::array(types_, done.type, std::move(done.parts))
               : Value::aggregate(done.type, done.constructor, std::move(done.parts));
  }

  Bits scalar(Node node, TypeId type) const {
    if (!is_text(node)) mismatch(node, type);
    const std::optional<Bits> bits = parse_scalar(tree_.text(node), type);
    if (!bits) mismatch(node, type, number_remedy(tree_.text(node), type));
    return *bits;
  }

  Value scalar_array(Node node, TypeId type) const {
    const TypeId element = types_[type].element;
    const std::vector<Node> children = tree_.children(node);
    Value array = Value::packed_array(types_, type, Bytes(children.size() * byte_width(element)));
    for (std::size_t i = 0; i < children.size(); ++i)
      array.set_element(i, {element, scalar(children[i], element)});
    return array;
  }

  /// `"Name"`, or `{"Name": fields}`.
  Open open_sum(Node node, TypeId type) const {
    const bool bare = is_text(node);
    if (!bare && (tree_.kind(node) != Kind::Object || tree_.children(node).size() != 1)) {
      mismatch(node, type, R"(write a constructor as "Name" or {"Name": [fields]})");
    }
    const Node name = bare ? node : node + 1;
    const std::vector<Constructor>& constructors = types_[type].constructors;
    const auto found = std::ranges::find(constructors, tree_.text(name), &Constructor::name);
    if (found == constructors.end()) {
      mismatch(name, type, "its constructors are " + comma_list(constructors, &Constructor::name));
    }
    const auto index = static_cast<std::uint32_t>(found - constructors.begin());
    if (bare && found->fields.empty()) return {type, index, {}};
    if (!bare && is_lone_field(name + 1, found->fields)) return {type, index, {name + 1}};
    return {type, index, field_nodes(bare ? node : name + 1, found->fields)};
  }

  /// Whether `payload` is a constructor's only field itself, with no list or name around it.
  bool is_lone_field(Node payload, const std::vector<Field>& fields) const {
    if (fields.size() != 1) return false;
    const std::vector<Node> children = tree_.children(payload);
    if (tree_.kind(payload) == Kind::Object) {
      return children.size() != 1 || tree_.text(children[0]) != fields[0].name;
    }
    return is_text(payload) || is_array(fields[0].type) ||
           types_[fields[0].type].kind == TypeKind::Tuple;
  }

  /// An array in order, or an object by name.
  std::vector<Node> field_nodes(Node node, const std::vector<Field>& fields) const {
    std::vector<Node> children = tree_.children(node);
    if (tree_.kind(node) == Kind::Object && !fields.empty() && !fields[0].name.empty()) {
      return fields_by_name(node, children, fields);
    }
    if (tree_.kind(node) == Kind::Array && children.size() == fields.size()) return children;
    if (fields.empty() && children.empty() && (!is_text(node) || tree_.text(node) == "null")) {
      return {};
    }
    fail(node, fmt::format("expected an array of {} fields, found {}", fields.size(), show(node)));
  }

  std::vector<Node> fields_by_name(Node object, const std::vector<Node>& keys,
                                   const std::vector<Field>& fields) const {
    std::vector<Node> nodes(fields.size(), JsonTree::kRoot);
    for (const Node key : keys) {
      const auto field = std::ranges::find(fields, tree_.text(key), &Field::name);
      if (field == fields.end()) {
        fail(key, "there is no field " + show(key),
             "the fields are " + comma_list(fields, &Field::name));
      }
      Node& slot = nodes[field - fields.begin()];
      if (slot != JsonTree::kRoot) fail(key, "the field " + show(key) + " is given twice");
      slot = key + 1;
    }
    if (const auto gap = std::ranges::find(nodes, JsonTree::kRoot); gap != nodes.end()) {
      fail(object, fmt::format("the field \"{}\" is missing", fields[gap - nodes.begin()].name));
    }
    return nodes;
  }

  std::string show(Node node) const {
    constexpr std::size_t kLongest = 40;
    if (is_text(node)) return Json(tree_.text(node).substr(0, kLongest)).text();
    if (tree_.kind(node) == Kind::Object) return "an object";
    return fmt::format("an array of {}", tree_.children(node).size());
  }

  [[noreturn]] void mismatch(Node node, TypeId type, std::string remedy = {}) const {
    fail(node,
         fmt::format("expected {}{}, found {}", print_type(types_, type), describe_range(type),
                     show(node)),
         std::move(remedy));
  }

  [[noreturn]] void fail(Node node, std::string message, std::string remedy = {}) const {
    refuse("StaticValueTypeMismatch", std::move(message), tree_.place(node), std::move(remedy));
  }

  const JsonTree& tree_;
  const TypeTable& types_;
  std::vector<Open> open_;
};

/// The words of a list of numbers. Nothing for other text in brackets, such as a guest program.
std::optional<std::vector<std::string>> listed_numbers(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  const std::string_view inside = text.substr(1, text.size() - 2);
  if (inside.find_first_of("+.X") != inside.npos) return std::nullopt;
  std::vector<std::string> words;
  boost::split(words, inside, boost::is_any_of(", \t\r\n"));
  std::erase(words, "");
  // A number that is no byte is a slip in a list, unless it stands alone or is like 0123456789.
  const auto is_number = [&](const std::string& word) {
    const bool is_padded = word.starts_with('0') && !word.starts_with("0x");
    return parse_integer(word, is_padded || words.size() == 1 ? kU8 : kI64).has_value();
  };
  if (words.size() > 1 && inside.find(',') == inside.npos) return std::nullopt;
  if (words.empty() ? !inside.empty() : !std::ranges::all_of(words, is_number)) return std::nullopt;
  return words;
}

/// Whether a literal for bytes is JSON. Warns where the other reading may have been meant.
bool is_json_for_bytes(std::string_view text, const std::string& label) {
  if (text.size() >= 2 && text.starts_with('"') && text.ends_with('"')) return true;
  const Place place{label, 1, 1, static_cast<std::uint32_t>(text.size()), std::string(text)};
  const std::optional<std::vector<std::string>> numbers = listed_numbers(text);
  if (!numbers) {
    if (is_regular_file(place.line_text)) {
      warn("FileNameAsText", "this is taken as text, though a file has that name", place,
           fmt::format("write @{} for the file's contents, or {} with its quotes for the text",
                       text, Json(text).text()));
    }
    return false;
  }
  const auto is_hex = [](const std::string& word) { return word.starts_with("0x"); };
  if (numbers->empty()) {
    warn("AmbiguousBytes", "this is read as JSON for no bytes, but could be text", place,
         R"(write "" for no bytes, or "[]" for the text, each with its quotes)");
  } else if (!std::ranges::all_of(*numbers, is_hex)) {
    warn("AmbiguousBytes", "this is read as a JSON list of bytes, but could be text", place,
         R"(write bytes in hex, as in [0x0c], or text in double quotes, as in "[12]")");
  }
  return true;
}

}  // namespace

bool is_byte_array(const TypeTable& types, TypeId type) {
  return types[type].kind == TypeKind::Array && types[type].element == kU8;
}

Value value_from_json(std::string_view text, const std::string& file, const TypeTable& types,
                      TypeId type) {
  const JsonTree tree(text, file);
  return JsonValueReader(tree, types).read(type);
}

Value value_from_file(Bytes contents, const std::string& file, const TypeTable& types,
                      TypeId type) {
  if (is_byte_array(types, type)) return Value::packed_array(types, type, std::move(contents));
  if (!looks_like_value(contents)) return value_from_json(as_text(contents), file, types, type);
  return in_file(file, [&] { return decode_value(contents, types, type); });
}

Value value_from_literal(std::string_view text, const std::string& label, const TypeTable& types,
                         TypeId type) {
  if (is_byte_array(types, type) && !is_json_for_bytes(text, label)) {
    return Value::packed_array(types, type, {text.begin(), text.end()});
  }
  return value_from_json(text, label, types, type);
}

Value read_value(const std::string& argument, const std::string& label, const TypeTable& types,
                 TypeId type) {
  if (!argument.starts_with('@')) return value_from_literal(argument, label, types, type);
  const std::string path = argument.substr(1);
  return value_from_file(read_file(path), path, types, type);
}

}  // namespace stagecraft
