#include "wasm/binary.h"

#include <algorithm>
#include <array>

namespace stagecraft::wasm {
namespace {

constexpr std::array<std::uint8_t, 8> kPreamble{0, 'a', 's', 'm', 1, 0, 0, 0};

enum class Section : std::uint8_t {
  Custom = 0,
  Type = 1,
  Import = 2,
  Function = 3,
  Memory = 5,
  Global = 6,
  Export = 7,
  Code = 10,
  Data = 11,
  Tag = 13,
};

constexpr std::uint8_t kFunctionType = 0x60, kEmptyBlockType = 0x40, kExnRef = 0x69;
constexpr std::uint8_t kCatch = 0, kCatchAllRef = 3;
constexpr std::uint8_t kFunctionNames = 1, kGlobalNames = 7, kTagNames = 11;

constexpr Limit kCatchLimit{10'000, "errors to catch at one call", "", "FunctionTooLarge"};
constexpr Limit kNameLimit{100'000, "bytes in its name", "shorten it", "NameTooLong"};
/// Wasmtime's "effective type size", which starts at 1 and must stay below a million.
constexpr Limit kInterfaceLimit{999'998, "items and values in its imports and exports",
                                "give host functions and errors fewer fields"};

void check_declarations(const Image& image) {
  Limit{1'000'000, "signatures"}.check(image.signatures.size());
  Limit{1'000'000, "functions"}.check(image.functions.size());
  Limit{1'000'000, "globals"}.check(image.globals.size());
  Limit{100'000, "host functions"}.check(image.import_count());
  Limit{100'000, "exports"}.check(image.exports.size());  // Every tag is among them.
  const auto size_of = [&](const Declaration& item) {
    const Signature& signature = image.signatures[item.signature];
    return 2 + signature.parameters.size() + signature.results.size();
  };
  std::size_t size = 0;
  for (const Declaration& import : std::span(image.functions).first(image.import_count())) {
    kNameLimit.check(import.name.size(), "host function", import.name);
    size += size_of(import);
  }
  for (const auto& [name, kind, index] : image.exports) {
    kNameLimit.check(name.size(), "export", name);
    size += kind == ExportKind::Function ? size_of(image.functions[index])
            : kind == ExportKind::Tag    ? size_of(image.tags[index])
                                         : 1;
  }
  kInterfaceLimit.check(size);
}

class Encoder : public lift::Encoder {
 public:
  void type(ValueType value) {
    constexpr std::array<std::uint8_t, 6> kCodes{0x7f, 0x7e, 0x7c, 0x7d, kExnRef, 0x7b};
    byte(kCodes[static_cast<std::size_t>(value)]);
  }

  void types(const std::vector<ValueType>& values) {
    number(values.size());
    for (const ValueType value : values) type(value);
  }

  /// A section, or a part of the name section, whose contents are a vector. Left out if empty.
  template <class Id, class WriteItem>
  void section(Id id, std::size_t count, WriteItem&& write_item) {
    if (count == 0) return;
    Encoder contents;
    contents.number(count);
    for (std::size_t index = 0; index < count; ++index) write_item(contents, index);
    byte(static_cast<unsigned>(id));
    sized(contents.bytes);
  }

  void instruction(const Code& code, const Body& body) {
    const auto opcode = static_cast<unsigned>(code.opcode);
    if (opcode > 0xff) {
      byte(opcode >> 8);
      number(opcode & 0xff);
    } else {
      byte(opcode);
    }
    switch (immediate_of(code.opcode)) {
      case Immediate::None: return;
      case Immediate::Index:
      case Immediate::Function:
      case Immediate::Global:
      case Immediate::Tag: number(code.index); return;
      case Immediate::BlockType:
        code.index == kNoSignature ? byte(kEmptyBlockType) : signed_number(code.index);
        return;
      case Immediate::Labels: return labels(body.label_lists[code.index]);
      case Immediate::Catches: return catches(body.catch_lists[code.index]);
      case Immediate::Access:
        number(code.index);
        number(code.value);
        return;
      case Immediate::Integer: signed_number(static_cast<std::int64_t>(code.value)); return;
      case Immediate::Float:
        little_endian(code.value, code.opcode == Opcode::F64Const ? 8 : 4);
        return;
      case Immediate::TwoMemories: byte(0); [[fallthrough]];
      case Immediate::Memory: byte(0); return;
      case Immediate::ExnSelect: return types({ValueType::ExnRef});
      case Immediate::ExnHeap: byte(kExnRef); return;
    }
  }

  void constant_expression(ValueType value_type, Bits bits) {
    instruction(constant_code(value_type, bits), {});
    instruction({Opcode::End}, {});
  }

 private:
  void labels(const std::vector<std::uint32_t>& depths) {
    number(depths.size() - 1);
    for (const std::uint32_t depth : depths) number(depth);
  }

  void catches(const std::vector<Catch>& clauses) {
    byte(kEmptyBlockType);
    number(clauses.size());
    for (const Catch& clause : clauses) {
      byte(clause.tag ? kCatch : kCatchAllRef);
      if (clause.tag) number(*clause.tag);
      number(clause.depth);
    }
  }
};

Bytes encode_body(const Body& body, const std::string& name, std::vector<Mark>& marks) {
  std::vector<std::pair<std::size_t, ValueType>> runs;
  for (const ValueType local : body.locals) {
    if (runs.empty() || runs.back().second != local) runs.emplace_back(0, local);
    ++runs.back().first;
  }
  Encoder out;
  out.number(runs.size());
  for (const auto& [count, type] : runs) {
    out.number(count);
    out.type(type);
  }
  auto mark = body.marks.begin();
  for (std::size_t position = 0; position < body.code.size(); ++position) {
    if (mark != body.marks.end() && mark->position == position)
      marks.push_back({out.bytes.size(), (mark++)->origin});
    out.instruction(body.code[position], body);
  }
  out.instruction({Opcode::End}, body);
  kBodyLimit.check(out.bytes.size(), "function", name);
  for (const auto& clauses : body.catch_lists) kCatchLimit.check(clauses.size(), "function", name);
  return std::move(out.bytes);
}

void encode_declarations(const Image& image, Encoder& module) {
  const std::size_t imports = image.import_count();
  module.section(Section::Type, image.signatures.size(), [&](Encoder& out, std::size_t index) {
    out.byte(kFunctionType);
    out.types(image.signatures[index].parameters);
    out.types(image.signatures[index].results);
  });
  module.section(Section::Import, imports, [&](Encoder& out, std::size_t index) {
    out.sized(as_bytes("env"));
    out.sized(as_bytes(image.functions[index].name));
    out.byte(static_cast<unsigned>(ExportKind::Function));
    out.number(image.functions[index].signature);
  });
  module.section(Section::Function, image.bodies.size(), [&](Encoder& out, std::size_t index) {
    out.number(image.functions[imports + index].signature);
  });
  module.section(Section::Memory, image.memory_pages ? 1 : 0, [&](Encoder& out, std::size_t) {
    out.byte(0);  // It has no maximum.
    out.number(*image.memory_pages);
  });
  module.section(Section::Tag, image.tags.size(), [&](Encoder& out, std::size_t index) {
    out.byte(0);  // It is an exception.
    out.number(image.tags[index].signature);
  });
  module.section(Section::Global, image.globals.size(), [&](Encoder& out, std::size_t index) {
    out.type(image.globals[index].type);
    out.byte(1);  // It is mutable.
    out.constant_expression(image.globals[index].type, image.globals[index].initial);
  });
  module.section(Section::Export, image.exports.size(), [&](Encoder& out, std::size_t index) {
    out.sized(as_bytes(image.exports[index].name));
    out.byte(static_cast<unsigned>(image.exports[index].kind));
    out.number(image.exports[index].index);
  });
}

Bytes encode_names(const Image& image) {
  Encoder names;
  const auto add = [&](std::uint8_t part, const auto& items) {
    names.section(part, items.size(), [&](Encoder& out, std::size_t index) {
      out.number(index);
      out.sized(as_bytes(items[index].name));
    });
  };
  add(kFunctionNames, image.functions);
  add(kGlobalNames, image.globals);
  add(kTagNames, image.tags);
  return std::move(names.bytes);
}

/// Takes a length and that many bytes from the front of `rest`.
std::optional<ByteSpan> take_sized(ByteSpan& rest) {
  std::uint64_t size = 0;
  for (unsigned shift = 0;; shift += 7) {
    if (rest.empty() || shift > 28) return std::nullopt;
    const std::uint8_t next = rest.front();
    rest = rest.subspan(1);
    size |= std::uint64_t{next & 0x7fU} << shift;
    if (next < 0x80) break;
  }
  if (size > rest.size()) return std::nullopt;
  return std::exchange(rest, rest.subspan(size)).first(size);
}

}  // namespace

void encode_instruction(const Code& code, const Body& body, lift::Encoder& out) {
  Encoder own{std::exchange(out, {})};
  own.instruction(code, body);
  out.bytes = std::move(own.bytes);
}

Bytes encode_binary(const Image& image, std::vector<Mark>& marks) {
  check_declarations(image);
  Encoder module;
  module.raw(kPreamble);
  encode_declarations(image, module);
  // A size stands before its contents, so a position is known only from their end.
  const auto move_marks = [&](std::size_t first, std::size_t distance) {
    for (Mark& mark : std::span(marks).subspan(first)) mark.position += distance;
  };
  std::size_t code_bytes = 0;
  module.section(Section::Code, image.bodies.size(), [&](Encoder& out, std::size_t index) {
    const std::size_t first = marks.size();
    const Bytes body =
        encode_body(image.bodies[index], image.functions[image.import_count() + index].name, marks);
    out.sized(body);
    code_bytes = out.bytes.size();
    move_marks(first, code_bytes - body.size());
  });
  move_marks(0, module.bytes.size() - code_bytes);
  module.section(Section::Data, image.data.empty() ? 0 : 1, [&](Encoder& out, std::size_t) {
    out.byte(0);  // It is active, in memory 0.
    out.constant_expression(ValueType::I32, image.data_address);
    out.sized(image.data);
  });
  append_custom_section(module.bytes, "name", encode_names(image));
  return std::move(module.bytes);
}

void append_custom_section(Bytes& module, std::string_view name, ByteSpan contents) {
  Encoder section;
  section.sized(as_bytes(name));
  section.raw(contents);
  Encoder out{{std::move(module)}};
  out.byte(static_cast<unsigned>(Section::Custom));
  out.sized(section.bytes);
  module = std::move(out.bytes);
  Limit{1 << 30, "bytes", "pass large data as a dynamic argument"}.check(module.size());
}

std::optional<ByteSpan> find_custom_section(ByteSpan module, std::string_view name) {
  if (!as_text(module).starts_with(as_text(kPreamble))) return std::nullopt;
  std::optional<ByteSpan> found;
  for (ByteSpan rest = module.subspan(kPreamble.size()); !rest.empty();) {
    const auto id = static_cast<Section>(rest.front());
    rest = rest.subspan(1);
    std::optional<ByteSpan> contents = take_sized(rest);
    if (!contents) return std::nullopt;
    if (id != Section::Custom) continue;
    const std::optional<ByteSpan> title = take_sized(*contents);
    if (!title || as_text(*title) != name) continue;
    if (found) return std::nullopt;
    found = contents;
  }
  return found;
}

}  // namespace stagecraft::wasm
