#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/text.h"
#include "lift/instructions.h"
#include "lift/module.h"
#include "lift/validator.h"

namespace stagecraft::lift {
namespace {

// The limits of the JavaScript API, which engines share, apart from the last.
constexpr std::size_t kMaxModuleBytes = std::size_t{1} << 30;
constexpr std::size_t kMaxItems = 1'000'000;
constexpr std::size_t kMaxTableItems = 10'000'000;
constexpr std::size_t kMaxSignatureValues = 1'000;
constexpr std::size_t kMaxLocals = 50'000;
constexpr std::size_t kMaxBodyBytes = 7'654'321;
constexpr std::size_t kMaxLocalsInAll = std::size_t{1} << 27;
constexpr std::size_t kMaxSections = 1'000;

class SectionReader {
 public:
  explicit SectionReader(Module& module) : module_(module), in_(*module.bytes) {}

  void run() {
    Cursor file = in_;
    if (!is_wasm(file.rest())) file.malformed("it does not start as a WebAssembly module does");
    file.limit(file.rest().size(), kMaxModuleBytes, "bytes");
    const Bits version = file.little_endian(8) >> 32;
    if (version >> 16 == 1) file.unsupported("the component model");
    if (version != 1) file.malformed(fmt::format("its version is {}, not 1", version));
    while (!file.at_end()) {
      const SectionId id = section_id(file);
      in_ = file.sized();
      const std::string name = id == SectionId::Custom ? in_.name() : "";
      module_.sections.push_back({id, name, in_.rest(), in_.offset()});
      in_.limit(module_.sections.size(), kMaxSections, "sections");
      if (id == SectionId::Custom) continue;
      section(id);
      if (!in_.at_end()) in_.malformed("the section is longer than its contents");
    }
    if (next_body_ != module_.functions.size()) file.malformed("a function has no code");
    if (data_count_ && *data_count_ != module_.data.size()) {
      file.malformed("the data count section and the data section disagree");
    }
  }

 private:
  SectionId section_id(Cursor& file) {
    static constexpr std::array kRanks = {0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 12, 13, 11, 6};
    const std::uint8_t id = file.byte();
    if (id >= kRanks.size()) file.malformed(fmt::format("there is no section {}", id));
    if (id != 0 && kRanks[id] <= std::exchange(rank_, kRanks[id])) {
      file.malformed(fmt::format("section {} is repeated or out of order", id));
    }
    return static_cast<SectionId>(id);
  }

  void section(SectionId id) {
    if (id == SectionId::DataCount) {
      data_count_ = in_.u32();
    } else if (id == SectionId::Start) {
      module_.start = index_of(ItemKind::Function);
      if (module_.type_of(*module_.start) != FunctionType{}) {
        in_.invalid("the start function has parameters or results");
      }
    } else {
      const std::uint32_t count = in_.count();
      in_.limit(count, kMaxItems, "items in a section");
      for (std::uint32_t i = 0; i < count; ++i) entry(id);
    }
  }

  void entry(SectionId id) {
    switch (id) {
      case SectionId::Type: return signature();
      case SectionId::Import: return import();
      case SectionId::Function: return item(ItemKind::Function, false);
      case SectionId::Table: return item(ItemKind::Table, false);
      case SectionId::Memory: return item(ItemKind::Memory, false);
      case SectionId::Global: return item(ItemKind::Global, false);
      case SectionId::Tag: return item(ItemKind::Tag, false);
      case SectionId::Export: return exported();
      case SectionId::Element: return element_segment();
      case SectionId::Code: return body();
      default: return data_segment();
    }
  }

  void signature() {
    const std::uint8_t form = in_.byte();
    if (std::string_view("\x4e\x4f\x50\x5e\x5f").find(static_cast<char>(form)) !=
        std::string_view::npos) {
      in_.unsupported("GC");
    }
    if (form != 0x60) in_.malformed(fmt::format("{:#04x} does not start a function type", form));
    FunctionType& type = module_.signatures.emplace_back();
    for (std::vector<ValueType>* list : {&type.parameters, &type.results}) {
      const std::uint32_t count = in_.count();
      in_.limit(count, kMaxSignatureValues, "parameters or results");
      for (std::uint32_t i = 0; i < count; ++i) list->push_back(in_.value_type());
    }
  }

  std::uint32_t index_below(std::size_t count, std::string_view kind) {
    const std::uint32_t index = in_.u32();
    if (index >= count) in_.invalid(fmt::format("there is no {} {}", kind, index));
    return index;
  }

  std::uint32_t count_of(ItemKind kind) const {
    const std::array counts = {module_.functions.size(), module_.tables.size(),
                               std::size_t{module_.memory ? 1U : 0U}, module_.globals.size(),
                               module_.tags.size()};
    return static_cast<std::uint32_t>(counts[static_cast<std::size_t>(kind)]);
  }

  std::uint32_t index_of(ItemKind kind) {
    static constexpr std::array kNames = {"function", "table", "memory", "global", "tag"};
    return index_below(count_of(kind), kNames[static_cast<std::size_t>(kind)]);
  }

  ItemKind item_kind() {
    const std::uint8_t kind = in_.byte();
    if (kind > 4) in_.malformed(fmt::format("{:#04x} is not a kind of import or export", kind));
    return static_cast<ItemKind>(kind);
  }

  void import() {
    WasmImport& added = module_.imports.emplace_back();
    added.module = in_.name();
    added.field = in_.name();
    added.kind = item_kind();
    added.index = count_of(added.kind);
    item(added.kind, true);
  }

  Limits limits(std::uint32_t most) {
    const std::uint8_t flags = in_.byte();
    if (flags > 15) in_.malformed(fmt::format("{:#04x} is not a kind of limits", flags));
    if ((flags & 8) != 0) in_.unsupported("custom page sizes");
    if ((flags & 4) != 0) in_.unsupported("memory64");
    if ((flags & 2) != 0) in_.unsupported("threads");
    Limits result{in_.u32()};
    if (flags == 1) result.maximum = in_.u32();
    const std::uint32_t largest = result.maximum.value_or(result.initial);
    if (largest < result.initial) in_.invalid("the maximum size is below the initial one");
    if (largest > most) in_.invalid(fmt::format("a size of {} is above {}", largest, most));
    return result;
  }

  void item(ItemKind kind, bool is_imported) {
    switch (kind) {
      case ItemKind::Function: {
        WasmFunction function{index_below(module_.signatures.size(), "type")};
        if (is_imported) {
          function.import = static_cast<std::uint32_t>(module_.imports.size() - 1);
          ++next_body_;
        }
        return module_.functions.push_back(function);
      }
      case ItemKind::Table:
        return module_.tables.push_back({in_.reference_type(), limits(UINT32_MAX), is_imported});
      case ItemKind::Memory:
        if (module_.memory) in_.unsupported("multi-memory");
        module_.memory = {limits(kMaxPages), is_imported};
        return;
      case ItemKind::Global: {
        WasmGlobal global{in_.value_type()};
        const std::uint8_t mutability = in_.byte();
        if (mutability > 1) in_.malformed("a global is neither mutable nor immutable");
        global.is_mutable = mutability == 1;
        if (!is_imported) global.initial = initializer(global.type);
        return module_.globals.push_back(global);
      }
      case ItemKind::Tag:
        if (in_.byte() != 0) in_.malformed("a tag is not that of an exception");
        module_.tags.push_back({index_below(module_.signatures.size(), "type"), is_imported});
        if (!module_.signatures[module_.tags.back().signature].results.empty()) {
          in_.invalid("a tag has results");
        }
    }
  }

  Initializer constant_of(const WasmInstruction& instruction) const {
    using enum Initializer::Kind;
    const std::uint32_t index = instruction.index;
    switch (instruction.opcode) {
      case Opcode::I32Const:
      case Opcode::I64Const:
      case Opcode::F32Const:
      case Opcode::F64Const: return {Number, instruction.info().type.results[0], instruction.bits};
      case Opcode::V128Const:
        return {Vector, ValueType::V128, instruction.bits, instruction.high_bits};
      case Opcode::RefNull: return {Null, instruction.type};
      case Opcode::RefFunc:
        if (index >= module_.functions.size()) in_.invalid("ref.func names no function");
        return {Function, ValueType::FuncRef, index};
      case Opcode::GlobalGet:
        if (index >= module_.globals.size() || module_.globals[index].initial ||
            module_.globals[index].is_mutable) {
          in_.invalid("a constant expression reads only imported, immutable globals");
        }
        return {Global, module_.globals[index].type, index};
      default: in_.invalid(fmt::format("{} is not a constant", instruction.info().text));
    }
  }

  Initializer initializer(ValueType type) {
    const Initializer value = constant_of(read_instruction(in_));
    std::size_t length = 1;
    for (WasmInstruction next; (next = read_instruction(in_)).opcode != Opcode::End; ++length) {
      const std::string_view text = next.info().text;
      if (text.starts_with('i') &&
          (text.ends_with(".add") || text.ends_with(".sub") || text.ends_with(".mul"))) {
        in_.unsupported("extended constant expressions");
      }
    }
    if (length > 1 || value.type != type) {
      in_.invalid(fmt::format("expected a constant expression that gives one {}", type_name(type)));
    }
    return value;
  }

  void exported() {
    WasmExport added{in_.name()};
    if (!export_names_.insert(added.name).second) {
      in_.invalid(fmt::format("two exports are named {}", printable_name(added.name)));
    }
    added.kind = item_kind();
    added.index = index_of(added.kind);
    module_.exports.push_back(added);
  }

  void element_segment() {
    const std::uint32_t flags = in_.u32();
    if (flags > 7) in_.malformed(fmt::format("{} is not a kind of element segment", flags));
    const bool has_expressions = (flags & 4) != 0;
    const std::uint32_t mode = flags & 3;
    ElementSegment& segment = module_.elements.emplace_back();
    segment.is_declaration = mode == 3;
    if (mode == 2) segment.table = index_of(ItemKind::Table);
    if (mode % 2 == 0) segment.offset = initializer(ValueType::I32);
    if (mode != 0 && has_expressions) segment.type = in_.reference_type();
    if (mode != 0 && !has_expressions && in_.byte() != 0) in_.malformed("unknown element kind");
    if (segment.offset &&
        (module_.tables.empty() || module_.tables[segment.table].type != segment.type)) {
      in_.invalid(fmt::format("the segment has no table of {}", type_name(segment.type)));
    }
    const std::uint32_t count = in_.count();
    in_.limit(element_count_ += count, kMaxTableItems, "elements in segments");
    for (std::uint32_t i = 0; i < count; ++i) {
      segment.items.push_back(has_expressions
                                  ? initializer(segment.type)
                                  : Initializer{Initializer::Kind::Function, ValueType::FuncRef,
                                                index_of(ItemKind::Function)});
    }
  }

  void body() {
    if (next_body_ == module_.functions.size()) in_.malformed("there is code for no function");
    WasmFunction& function = module_.functions[next_body_++];
    Cursor code = in_.sized();
    code.limit(code.rest().size(), kMaxBodyBytes, "bytes in a function");
    const std::size_t parameters = module_.signatures[function.signature].parameters.size();
    for (std::uint32_t groups = code.count(); groups > 0; --groups) {
      const std::size_t count = code.u32();
      code.limit(parameters + function.locals.size() + count, kMaxLocals, "locals in a function");
      code.limit(local_count_ += count, kMaxLocalsInAll, "locals in all functions");
      function.locals.insert(function.locals.end(), count, code.value_type());
    }
    function.offset = code.offset();
    function.code = code.rest();
  }

  void data_segment() {
    const std::uint32_t flags = in_.u32();
    if (flags > 2) in_.malformed(fmt::format("{} is not a kind of data segment", flags));
    DataSegment& segment = module_.data.emplace_back();
    if (flags == 2) index_of(ItemKind::Memory);
    if (flags != 1) segment.offset = initializer(ValueType::I32);
    if (flags != 1 && !module_.memory) in_.invalid("there is data, and no memory for it");
    segment.bytes = in_.sized().rest();
  }

  Module& module_;
  Cursor in_;
  int rank_ = 0;
  std::size_t next_body_ = 0;
  std::size_t local_count_ = 0;
  std::size_t element_count_ = 0;
  std::optional<std::uint32_t> data_count_;
  std::set<std::string> export_names_;
};

void read_name_map(Cursor in, auto& items) {
  for (std::uint32_t left = in.count(); left > 0; --left) {
    const std::uint32_t index = in.u32();
    std::string name = in.name();
    if (index < items.size()) items[index].name = std::move(name);
  }
}

void read_names(Module& module) {
  for (const WasmImport& item : module.imports) {
    if (item.kind == ItemKind::Function) module.functions[item.index].name = item.field;
    if (item.kind == ItemKind::Global) module.globals[item.index].name = item.field;
  }
  for (const WasmExport& item : module.exports) {
    if (item.kind == ItemKind::Function) module.functions[item.index].name = item.name;
    if (item.kind == ItemKind::Global) module.globals[item.index].name = item.name;
  }
  const Section* names = module.find_section(SectionId::Custom, "name");
  try {
    for (Cursor in(names != nullptr ? names->contents : ByteSpan{}); !in.at_end();) {
      const std::uint8_t id = in.byte();
      const Cursor part = in.sized();
      if (id == 1) read_name_map(part, module.functions);
      if (id == 7) read_name_map(part, module.globals);
      if (id == 9) read_name_map(part, module.data);
    }
  } catch (const ModuleFault&) {  // NOLINT(bugprone-empty-catch)
    // A fault in a custom section does not make a module malformed.
  }
}

struct FrameUse {
  std::uint32_t global = 0;
  bool is_balanced = true;  ///< An allocator lowers its pointer too, but does not set it back.
};

/// Of a function that starts by lowering a global by a multiple of 16. Without optimization the
/// values pass through locals.
std::optional<FrameUse> find_frame(const WasmFunction& function) {
  using enum Opcode;
  std::vector<WasmInstruction> start;
  int sets = 0;
  Opcode last = Nop;
  for (Cursor code = code_of(function); !code.at_end();) {
    const WasmInstruction next = read_instruction(code);
    if (next.opcode == LocalGet || next.opcode == LocalSet || next.opcode == LocalTee) continue;
    if (start.size() < 3) start.push_back(next);
    if (start[0].opcode != GlobalGet) return std::nullopt;
    sets += next.opcode == GlobalSet && next.index == start[0].index ? 1 : 0;
    if (next.opcode != End) last = next.opcode;
  }
  if (start.size() < 3 || start[1].opcode != I32Const) return std::nullopt;
  const auto size = static_cast<std::int32_t>(start[1].bits);
  if (size % 16 != 0 || start[2].opcode != (size < 0 ? I32Add : I32Sub)) return std::nullopt;
  return FrameUse{start[0].index, sets != 1 || last == Unreachable || last == Br};
}

std::optional<std::uint32_t> find_stack_pointer(const Module& module) {
  for (std::uint32_t index = 0; index < module.globals.size(); ++index) {
    const WasmGlobal& global = module.globals[index];
    if (global.name == "__stack_pointer" && global.is_mutable && global.type == ValueType::I32) {
      return index;
    }
  }
  // A linker puts it first.
  bool is_used = false;
  for (const WasmFunction& function : module.functions) {
    const std::optional<FrameUse> use = find_frame(function);
    if (!use || use->global != 0) continue;
    if (!use->is_balanced) return std::nullopt;
    is_used = true;
  }
  return is_used && module.globals[0].is_mutable ? std::optional(0U) : std::nullopt;
}

}  // namespace

Module read_module(Bytes bytes, std::string file) {
  Module module{.bytes = std::make_shared<const Bytes>(std::move(bytes)), .file = std::move(file)};
  try {
    SectionReader(module).run();
    read_names(module);
    validate_code(module);
  } catch (const ModuleFault& fault) {
    const bool is_feature = std::string_view(fault.code) == "UnsupportedFeature";
    refuse(
        fault.code, fault.what(), module.place(fault.offset),
        is_feature ? "build it without that feature: the input is Wasm 2.0 with exceptions" : "");
  }
  module.stack_pointer = find_stack_pointer(module);
  return module;
}

}  // namespace stagecraft::lift
