#include "wasm/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <set>

#include "lift/instructions.h"

namespace stagecraft::wasm {
namespace {

/// Deeper scopes are not indented further, so that the text stays linear in size.
constexpr std::size_t kMaxIndentation = 32;

std::string_view mnemonic(Opcode opcode) {
  switch (opcode) {
#define STAGECRAFT_WASM(name, code, text, immediate) \
  case Opcode::name: return text;
#include "wasm/opcodes.def"
#undef STAGECRAFT_WASM
  }
  return lift::opcode_info(static_cast<lift::Opcode>(opcode)).text;
}

std::string_view type_name(ValueType type) {
  constexpr std::array kNames{"i32", "i64", "f64", "f32", "exnref", "v128"};
  return kNames[static_cast<std::size_t>(type)];
}

std::string type_list(std::string_view keyword, const std::vector<ValueType>& types) {
  if (types.empty()) return "";
  std::string list = fmt::format(" ({}", keyword);
  for (const ValueType type : types) list += fmt::format(" {}", type_name(type));
  return list + ')';
}

std::string string_literal(std::string_view bytes) {
  std::string literal = "\"";
  for (const char byte : bytes) {
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    literal += is_plain ? std::string(1, byte) : fmt::format("\\{:02x}", byte & 0xff);
  }
  return literal + '"';
}

std::string float_literal(const Code& constant) {
  const TypeId type = constant.opcode == Opcode::F64Const ? kF64 : kF32;
  const double number = float_of(type, constant.value);
  const Bits payload = constant.value % (Bits{1} << (type == kF64 ? 52 : 23));
  if (!std::isnan(number)) return fmt::format("{}", number);
  return fmt::format("{}nan:{:#x}", std::signbit(number) ? "-" : "", payload);
}

/// Distinct identifiers for a list of named things. Only a repeat has a '#'.
template <class Item>
std::vector<std::string> identifiers(const std::vector<Item>& items) {
  std::vector<std::string> result;
  std::set<std::string> taken{"$"};
  for (const Item& item : items) {
    std::string id = "$";
    for (const char letter : item.name) {
      const bool is_allowed = (letter >= 'a' && letter <= 'z') ||
                              (letter >= 'A' && letter <= 'Z') ||
                              (letter >= '0' && letter <= '9') || letter == '.';
      id += is_allowed ? letter : '_';
    }
    if (!taken.insert(id).second) id += fmt::format("#{}", result.size());
    result.push_back(std::move(id));
  }
  return result;
}

class TextWriter {
 public:
  explicit TextWriter(const Image& image)
      : image_(image),
        functions_(identifiers(image.functions)),
        globals_(identifiers(image.globals)),
        tags_(identifiers(image.tags)) {}

  std::string write() {
    text_ = "(module";
    write_declarations();
    for (std::size_t index = 0; index < image_.bodies.size(); ++index) {
      write_body(image_.import_count() + index, image_.bodies[index]);
    }
    if (!image_.data.empty()) {
      line(1, fmt::format("(data (i32.const {}) {})", image_.data_address,
                          string_literal(as_text(image_.data))));
    }
    return std::move(text_) + ")\n";
  }

 private:
  void line(std::size_t depth, std::string_view contents) {
    text_ += '\n';
    text_.append(2 * std::min(depth, kMaxIndentation), ' ');
    text_ += contents;
  }

  std::string signature(std::uint32_t index) const {
    const Signature& types = image_.signatures[index];
    return type_list("param", types.parameters) + type_list("result", types.results);
  }

  std::string heading(std::size_t function) const {
    return "(func " + functions_[function] + signature(image_.functions[function].signature);
  }

  std::string exported(const ExportedItem& item) const {
    switch (item.kind) {
      case ExportKind::Function: return "func " + functions_[item.index];
      case ExportKind::Global: return "global " + globals_[item.index];
      case ExportKind::Tag: return "tag " + tags_[item.index];
      case ExportKind::Memory: break;
    }
    return "memory 0";
  }

  void write_declarations() {
    for (std::size_t index = 0; index < image_.import_count(); ++index) {
      line(1, fmt::format("(import \"env\" {} {}))", string_literal(image_.functions[index].name),
                          heading(index)));
    }
    if (image_.memory_pages) line(1, fmt::format("(memory {})", *image_.memory_pages));
    for (std::size_t index = 0; index < tags_.size(); ++index) {
      line(1, fmt::format("(tag {}{})", tags_[index], signature(image_.tags[index].signature)));
    }
    for (std::size_t index = 0; index < globals_.size(); ++index) {
      const GlobalVariable& global = image_.globals[index];
      line(1, fmt::format("(global {} (mut {}) ({}))", globals_[index], type_name(global.type),
                          instruction(constant_code(global.type, global.initial), {})));
    }
    for (const ExportedItem& item : image_.exports) {
      line(1, fmt::format("(export {} ({}))", string_literal(item.name), exported(item)));
    }
  }

  void write_body(std::size_t function, const Body& body) {
    line(1, heading(function));
    if (!body.locals.empty()) line(2, type_list("local", body.locals).substr(1));
    std::size_t depth = 2;
    for (const Code& code : body.code) {
      if (code.opcode == Opcode::End) --depth;
      line(depth, instruction(code, body));
      const Immediate immediate = immediate_of(code.opcode);
      if (immediate == Immediate::BlockType || immediate == Immediate::Catches) ++depth;
    }
    text_ += ')';
  }

  std::string catches(const std::vector<Catch>& clauses) const {
    std::string list;
    for (const Catch& clause : clauses) {
      list += clause.tag ? fmt::format(" (catch {} {})", tags_[*clause.tag], clause.depth)
                         : fmt::format(" (catch_all_ref {})", clause.depth);
    }
    return list;
  }

  std::string immediate(const Code& code, const Body& body) const {
    switch (immediate_of(code.opcode)) {
      case Immediate::Index: return fmt::format(" {}", code.index);
      case Immediate::Function: return ' ' + functions_[code.index];
      case Immediate::Global: return ' ' + globals_[code.index];
      case Immediate::Tag: return ' ' + tags_[code.index];
      case Immediate::BlockType: return code.index == kNoSignature ? "" : signature(code.index);
      case Immediate::Labels:
        return fmt::format(" {}", fmt::join(body.label_lists[code.index], " "));
      case Immediate::Catches: return catches(body.catch_lists[code.index]);
      case Immediate::Access:
        return (code.value == 0 ? "" : fmt::format(" offset={}", code.value)) +
               (code.opcode >= Opcode::V128Load ? fmt::format(" align={}", 1U << code.index) : "");
      case Immediate::Integer: return fmt::format(" {}", static_cast<std::int64_t>(code.value));
      case Immediate::Float: return ' ' + float_literal(code);
      case Immediate::ExnSelect: return " (result exnref)";
      case Immediate::ExnHeap: return " exn";
      default: return "";
    }
  }

  std::string instruction(const Code& code, const Body& body) const {
    return std::string(mnemonic(code.opcode)) + immediate(code, body);
  }

  const Image& image_;
  std::vector<std::string> functions_;
  std::vector<std::string> globals_;
  std::vector<std::string> tags_;
  std::string text_;
};

}  // namespace

std::string encode_text(const Image& image) { return TextWriter(image).write(); }

}  // namespace stagecraft::wasm
