#include "lift/constants.h"

#include <algorithm>

namespace stagecraft::lift {

std::vector<ConstantMemory> read_only_data(const Module& module) {
  std::vector<ConstantMemory> found;
  Bits end = 0;
  for (const DataSegment& segment : module.data) {
    if (!segment.offset || segment.bytes.empty()) continue;
    // A linker lays segments out in order. In any other layout one might cover another.
    const std::optional<Bits> address = segment.offset->number();
    if (!address || *address < end) return {};
    end = *address + segment.bytes.size();
    if (!segment.name.starts_with(".rodata")) continue;
    found.push_back({static_cast<std::uint32_t>(*address),
                     {segment.bytes.begin(), segment.bytes.end()},
                     false});
  }
  return found;
}

std::vector<std::optional<std::uint32_t>> fixed_table(const Module& module) {
  const auto is_table = [](const WasmExport& item) {
    return item.kind == ItemKind::Table && item.index == 0;
  };
  const auto writes_table = [](const WasmInstruction& instruction) {
    using enum Opcode;
    const Opcode opcode = instruction.opcode;
    if (opcode == TableInit) return instruction.second == 0;
    return (opcode == TableSet || opcode == TableFill || opcode == TableCopy) &&
           instruction.index == 0;
  };
  if (module.tables.empty() || module.tables[0].is_imported ||
      std::ranges::any_of(module.exports, is_table) || has_instruction(module, writes_table)) {
    return {};
  }
  constexpr std::uint32_t kMostSlotsKnown = 10'000'000;
  std::vector<std::optional<std::uint32_t>> table;
  for (const ElementSegment& segment : module.elements) {
    if (!segment.offset || segment.table != 0) continue;
    const std::optional<Bits> first = segment.offset->number();
    const Bits end = first.value_or(0) + segment.items.size();
    if (!first || end > std::min(module.tables[0].limits.initial, kMostSlotsKnown)) return {};
    table.resize(std::max(table.size(), end));
    for (Bits slot = *first; const Initializer& item : segment.items) {
      const bool is_known = item.kind == Initializer::Kind::Function;
      table[slot++] =
          is_known ? std::optional(static_cast<std::uint32_t>(item.bits)) : std::nullopt;
    }
  }
  return table;
}

}  // namespace stagecraft::lift
