#include "lift/writer.h"

#include <algorithm>
#include <map>

#include "lift/encoder.h"

namespace stagecraft::lift {
namespace {

class EntryList {
 public:
  Encoder& add() {
    ++count_;
    return entries_;
  }
  Bytes take() const {
    return count_ == 0 ? Bytes{} : Encoder().number(count_).raw(entries_.bytes).bytes;
  }

 private:
  Encoder entries_;
  std::size_t count_ = 0;
};

void write_limits(Encoder& out, const Limits& limits) {
  out.byte(limits.maximum ? 1 : 0).number(limits.initial);
  if (limits.maximum) out.number(*limits.maximum);
}

Encoder& write_initializer(Encoder& out, const Initializer& value) {
  return out.constant(value).op(Opcode::End);
}

void write_item(Encoder& out, const Module& module, ItemKind kind, std::size_t index) {
  switch (kind) {
    case ItemKind::Function: out.number(module.functions[index].signature); break;
    case ItemKind::Tag: out.byte(0).number(module.tags[index].signature); break;
    case ItemKind::Memory: write_limits(out, module.memory.value_or(WasmMemory{}).limits); break;
    case ItemKind::Table:
      write_limits(out.byte(module.tables[index].type), module.tables[index].limits);
      break;
    case ItemKind::Global:
      const WasmGlobal& global = module.globals[index];
      out.byte(global.type).byte(global.is_mutable);
      if (global.initial) write_initializer(out, *global.initial);
  }
}

void write_elements(Encoder& out, const ElementSegment& segment) {
  const bool has_expressions =
      segment.type != ValueType::FuncRef || std::ranges::any_of(segment.items, [](auto& item) {
        return item.kind != Initializer::Kind::Function;
      });
  const bool is_default = segment.table == 0 && segment.type == ValueType::FuncRef;
  const int mode = segment.offset ? (is_default ? 0 : 2) : (segment.is_declaration ? 3 : 1);
  out.byte(mode + (has_expressions ? 4 : 0));
  if (mode == 2) out.number(segment.table);
  if (segment.offset) write_initializer(out, *segment.offset);
  if (mode != 0) out.byte(has_expressions ? static_cast<int>(segment.type) : 0);
  out.number(segment.items.size());
  for (const Initializer& item : segment.items) {
    if (has_expressions) write_initializer(out, item);
    if (!has_expressions) out.number(item.bits);
  }
}

Bytes write_name_map(const auto& items) {
  EntryList list;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!items[i].name.empty()) list.add().number(i).name(items[i].name);
  }
  return list.take();
}

}  // namespace

Bytes write_section(const Module& module, SectionId id) {
  EntryList list;
  const auto own_items = [&](ItemKind kind, std::size_t count) {
    const auto first = std::ranges::count(module.imports, kind, &WasmImport::kind);
    for (auto i = static_cast<std::size_t>(first); i < count; ++i) {
      write_item(list.add(), module, kind, i);
    }
  };
  switch (id) {
    case SectionId::Type:
      for (const FunctionType& type : module.signatures) {
        Encoder& out = list.add().byte(0x60);
        for (const auto* types : {&type.parameters, &type.results}) {
          out.number(types->size());
          for (const ValueType value : *types) out.byte(value);
        }
      }
      break;
    case SectionId::Import:
      for (const WasmImport& item : module.imports) {
        write_item(list.add().name(item.module).name(item.field).byte(item.kind), module, item.kind,
                   item.index);
      }
      break;
    case SectionId::Function: own_items(ItemKind::Function, module.functions.size()); break;
    case SectionId::Table: own_items(ItemKind::Table, module.tables.size()); break;
    case SectionId::Memory: own_items(ItemKind::Memory, module.memory ? 1 : 0); break;
    case SectionId::Global: own_items(ItemKind::Global, module.globals.size()); break;
    case SectionId::Tag: own_items(ItemKind::Tag, module.tags.size()); break;
    case SectionId::Export:
      for (const WasmExport& item : module.exports) {
        list.add().name(item.name).byte(item.kind).number(item.index);
      }
      break;
    case SectionId::Start: return module.start ? Encoder().number(*module.start).bytes : Bytes{};
    case SectionId::Element:
      for (const ElementSegment& segment : module.elements) write_elements(list.add(), segment);
      break;
    case SectionId::DataCount:
      return module.find_section(id) != nullptr ? Encoder().number(module.data.size()).bytes
                                                : Bytes{};
    case SectionId::Data:
      for (const DataSegment& segment : module.data) {
        Encoder& out = list.add().byte(segment.offset ? 0 : 1);
        if (segment.offset) write_initializer(out, *segment.offset);
        out.sized(segment.bytes);
      }
      break;
    case SectionId::Custom:
    case SectionId::Code: break;
  }
  return list.take();
}

Bytes write_names(const Module& module, bool keeps_labels) {
  constexpr std::uint8_t kFunctionNames = 1;
  constexpr std::uint8_t kLabelNames = 3;
  constexpr std::uint8_t kDataNames = 9;
  std::map<std::uint8_t, Bytes> parts;
  const Section* names = module.find_section(SectionId::Custom, "name");
  try {
    for (Cursor in(names != nullptr ? names->contents : ByteSpan{}); !in.at_end();) {
      const std::uint8_t id = in.byte();
      const ByteSpan part = in.sized().rest();
      if (id != kLabelNames || keeps_labels) parts[id] = {part.begin(), part.end()};
    }
  } catch (const ModuleFault&) {
    parts.clear();
  }
  parts[kFunctionNames] = write_name_map(module.functions);
  parts[kDataNames] = write_name_map(module.data);
  Encoder out;
  for (const auto& [id, part] : parts) {
    if (!part.empty()) out.byte(id).sized(part);
  }
  return out.bytes;
}

}  // namespace stagecraft::lift
