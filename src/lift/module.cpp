#include "lift/module.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace stagecraft::lift {

std::string_view type_name(ValueType type) {
  switch (type) {
    case ValueType::I32: return "i32";
    case ValueType::I64: return "i64";
    case ValueType::F32: return "f32";
    case ValueType::F64: return "f64";
    case ValueType::V128: return "v128";
    case ValueType::FuncRef: return "funcref";
    case ValueType::ExternRef: return "externref";
    case ValueType::ExnRef: return "exnref";
  }
  return "any value";
}

std::optional<std::uint32_t> Module::find_export(std::string_view name, ItemKind kind) const {
  const auto found = std::ranges::find(exports, name, &WasmExport::name);
  if (found == exports.end() || found->kind != kind) return std::nullopt;
  return found->index;
}

const Section* Module::find_section(SectionId id, std::string_view name) const {
  const auto found = std::ranges::find_if(
      sections, [&](const Section& section) { return section.id == id && section.name == name; });
  return found == sections.end() ? nullptr : &*found;
}

std::string Module::function_name(std::uint32_t function) const {
  const std::string& name = functions[function].name;
  return name.empty() ? fmt::format("function {}", function) : printable_name(name);
}

Place Module::place(std::size_t offset) const {
  std::string description = fmt::format("byte {:#x}", offset);
  for (std::uint32_t index = 0; index < functions.size(); ++index) {
    const WasmFunction& function = functions[index];
    if (offset >= function.offset && offset - function.offset < function.code.size()) {
      description += " in " + function_name(index);
    }
  }
  return {.file = file, .description = description};
}

bool host_can_reach_memory(const Module& module) {
  return (module.memory && module.memory->is_imported) ||
         std::ranges::count(module.exports, ItemKind::Memory, &WasmExport::kind) > 0;
}

bool is_wasm(ByteSpan bytes) { return as_text(bytes).starts_with(std::string_view("\0asm", 4)); }

}  // namespace stagecraft::lift
