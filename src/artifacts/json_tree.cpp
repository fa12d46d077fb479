#include "artifacts/json_tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "core/text.h"

namespace stagecraft {

/// Takes the library's strings and its errors. `scan` has found all else.
class JsonTree::EventSink : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit EventSink(JsonTree& tree) : tree_(tree) {}

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool key(string_t& text) override { return string(text); }
  bool start_object(std::size_t) override { return true; }
  bool start_array(std::size_t) override { return true; }
  bool end_object() override { return true; }
  bool end_array() override { return true; }

  bool string(string_t& text) override {
    tree_.strings_.push_back(std::move(text));
    return true;
  }

  bool parse_error(std::size_t read, const std::string&,
                   const nlohmann::json::exception& error) override {
    // The library's own position and excerpt are those of the masked text.
    std::string_view cause = error.what();
    cause = cause.substr(0, cause.find("; last read"));
    if (const std::size_t dash = cause.find(" - "); dash != cause.npos) {
      cause.remove_prefix(dash + 3);
    }
    const std::string message = fmt::format("this is not JSON: {}", cause);
    refuse("InvalidJson", boost::algorithm::replace_first_copy(message, "number literal", "word"),
           tree_.place_at(read - 1, 1));
  }

 private:
  JsonTree& tree_;
};

JsonTree::JsonTree(std::string_view text, std::string file, std::size_t max_depth)
    : text_(without_byte_order_mark(text)), file_(std::move(file)) {
  if (const std::size_t zero = text.find('\0'); zero != text.npos) {
    refuse("InvalidJson", "this is not JSON in UTF-8: it holds a zero byte, as UTF-16 does",
           {.file = file_, .description = fmt::format("byte {}", zero)}, "save the text as UTF-8");
  }
  EventSink sink(*this);
  scan(max_depth);
  nlohmann::json::sax_parse(masked_text(), &sink);
}

/// Notes where each value starts, which the library does not tell, and enforces the limits.
void JsonTree::scan(std::size_t max_depth) {
  constexpr std::string_view kDelimiters = " \t\r\n,:[]{}\"";
  std::vector<Node> open;
  std::uint32_t strings = 0;
  for (std::size_t start = 0, end = 1; start < text_.size(); start = end++) {
    const char first = text_[start];
    Kind kind = Kind::Word;
    if (first == '"') {
      kind = Kind::String;
      while (end < text_.size() && text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
      ++end;
    } else if (first == '[' || first == '{') {
      kind = first == '[' ? Kind::Array : Kind::Object;
      open.push_back(static_cast<Node>(nodes_.size()));
    } else if (kDelimiters.find(first) != kDelimiters.npos) {
      if ((first != ']' && first != '}') || open.empty()) continue;
      nodes_[open.back()].link = static_cast<Node>(nodes_.size());
      open.pop_back();
      continue;
    } else {
      end = std::min(text_.find_first_of(kDelimiters, start), text_.size());
    }
    if (open.size() > max_depth) {
      refuse("NestingTooDeep", fmt::format("JSON may nest at most {} deep", max_depth),
             place_at(start, 1));
    }
    if (nodes_.size() == kMaxJsonValues) {
      refuse("ValueTooLarge", fmt::format("JSON may hold at most {} values", kMaxJsonValues),
             place_at(start, 1), "pass large data as bytes");
    }
    nodes_.push_back({kind, static_cast<std::uint32_t>(start),
                      static_cast<std::uint32_t>(end - start),
                      kind == Kind::String ? strings++ : 0});
  }
}

/// The text with every bare word replaced by the number 0, for the library to check the rest.
std::string JsonTree::masked_text() const {
  std::string masked(text_);
  for (const Entry& entry : nodes_) {
    if (entry.kind != Kind::Word) continue;
    std::fill_n(&masked[entry.offset], entry.length, ' ');
    masked[entry.offset] = '0';
  }
  return masked;
}

std::string_view JsonTree::text(Node node) const {
  const Entry& entry = nodes_[node];
  if (entry.kind == Kind::String) return strings_[entry.link];
  return text_.substr(entry.offset, entry.length);
}

JsonTree::Node JsonTree::next_sibling(Node node) const {
  return kind(node) == Kind::Array || kind(node) == Kind::Object ? nodes_[node].link : node + 1;
}

std::vector<JsonTree::Node> JsonTree::children(Node node) const {
  const Node key_count = kind(node) == Kind::Object ? 1 : 0;
  std::vector<Node> found;
  for (Node child = node + 1; child < next_sibling(node); child = next_sibling(child + key_count)) {
    found.push_back(child);
  }
  return found;
}

Place JsonTree::place(Node node) const {
  return place_at(nodes_[node].offset, nodes_[node].length);
}

Place JsonTree::place_at(std::size_t offset, std::size_t length) const {
  const std::string_view before = text_.substr(0, offset);
  const std::size_t line_start = before.rfind('\n') + 1;
  // All of a huge file may be one line, which a diagnostic should not carry around.
  constexpr std::size_t kLongestLine = 65'536;
  std::string_view line =
      text_.substr(line_start, offset - line_start < kLongestLine / 2 ? kLongestLine : 0);
  line = line.substr(0, line.find_first_of("\r\n"));
  return {.file = file_,
          .line = static_cast<std::uint32_t>(std::ranges::count(before, '\n') + 1),
          .column = count_characters(before.substr(line_start)) + 1,
          .length = static_cast<std::uint32_t>(length),
          .line_text = std::string(line)};
}

}  // namespace stagecraft
