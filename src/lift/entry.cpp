// Places static bytes where no allocator finds them.
//
// An allocator gets memory from memory.grow, as Rust's does, or also takes all from __heap_base up
// to memory.size, as that of wasi-libc does. New pages at the end are safe from the first kind. The
// top of the shadow stack is safe from both, but small. When only new pages will do, the linker
// hides them from memory.size.
#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "lift/constants.h"
#include "lift/preparation.h"

namespace stagecraft::lift {
namespace {

constexpr Bits kStaticAlignment = 16;
constexpr Bits kStackShare = 16;

Bits round_up(Bits size, Bits unit) { return (size + unit - 1) / unit * unit; }

/// Where `size` bytes would start, if they take no more than a small share of the shadow stack.
std::optional<Bits> room_on_stack(const Module& module, Bits size) {
  if (!module.stack_pointer) return std::nullopt;
  const std::uint32_t pointer = *module.stack_pointer;
  const Bits top = module.globals[pointer].initial.value_or(Initializer{}).number().value_or(0);
  // Unless the stack comes first, it borders on zeroed data of unknown size. Linkers give it a
  // page.
  Bits depth = module.data.empty() ? std::min<Bits>(top, kPageSize) : top;
  for (const DataSegment& segment : module.data) {
    const std::optional<Bits> address = segment.offset ? segment.offset->number() : std::nullopt;
    if (!address) depth = std::min<Bits>(depth, kPageSize);
    if (!address || *address >= top) continue;
    depth =
        std::min({depth, Bits{kPageSize}, top - std::min(top, *address + segment.bytes.size())});
  }
  const bool is_reset =
      has_instruction(module, [&, before = Opcode::Nop](const WasmInstruction& next) mutable {
        return std::exchange(before, next.opcode) == Opcode::I32Const &&
               next.opcode == Opcode::GlobalSet && next.index == pointer;
      });
  if (is_reset || top % kStaticAlignment != 0 || size > depth / kStackShare) return std::nullopt;
  return top - size;
}

StaticBytes find_room(const Module& module, Bits size) {
  if (!module.memory) {
    refuse("NoRoomForStaticBytes", "the module has no memory", {.file = module.file},
           "give a number to --static, not a file");
  }
  const bool is_imported = module.memory->is_imported;
  const auto reads_size = [](const auto& next) { return next.opcode == Opcode::MemorySize; };
  if (is_imported || has_instruction(module, reads_size)) {
    if (const auto address = room_on_stack(module, size)) {
      return {static_cast<std::uint32_t>(*address)};
    }
  }
  const Bits first = module.memory->limits.initial;
  const Bits pages = round_up(size, kPageSize) / kPageSize;
  if (is_imported || first + pages >= kMaxPages) {
    refuse("NoRoomForStaticBytes",
           fmt::format("{} static bytes are too many for the top of the stack, and the memory {}",
                       size, is_imported ? "is the host's" : "cannot grow by that much"),
           {.file = module.file},
           "let the module define its memory, or link it with --stack-first and a stack of 16 "
           "times that size");
  }
  // Address 0 would be a null pointer.
  if (first == 0) {
    return {kStaticAlignment, {}, static_cast<std::uint32_t>((size + 16) / kPageSize + 1)};
  }
  return {static_cast<std::uint32_t>(first * kPageSize), {}, static_cast<std::uint32_t>(pages)};
}

}  // namespace

Preparation prepare_entry(const Module& module, std::uint32_t function,
                          std::vector<Argument> arguments, const std::string& export_name) {
  if (std::ranges::count(module.exports, export_name, &WasmExport::name) > 0) {
    refuse("ExportNameTaken",
           fmt::format("the module already exports {}", printable_name(export_name)),
           {.file = module.file}, "give the new function another name with --export NAME");
  }
  Preparation out{.destinations = {{export_name}}};
  out.requests.constants = read_only_data(module);
  out.requests.table = fixed_table(module);

  // A zero byte follows each, so that a text is also a C string.
  const auto room_for = [](const Argument& argument) {
    const bool is_buffer = argument.kind == Argument::Kind::Buffer;
    return is_buffer ? round_up(argument.bytes.size() + 1, kStaticAlignment) : 0;
  };
  Bits size = 0;
  for (const Argument& argument : arguments) size += room_for(argument);
  if (size > 0) {
    StaticBytes& placed = out.static_bytes.emplace(find_room(module, size));
    for (Argument& argument : arguments) {
      if (room_for(argument) == 0) continue;
      const auto address = static_cast<std::uint32_t>(placed.address + placed.bytes.size());
      argument.bytes.resize(room_for(argument));
      placed.bytes.insert(placed.bytes.end(), argument.bytes.begin(), argument.bytes.end());
      out.requests.constants.push_back({address, std::move(argument.bytes)});
      argument = {Argument::Kind::Number, address};
    }
    std::ranges::sort(out.requests.constants, {}, &ConstantMemory::address);
  }
  out.requests.functions.push_back({.function = function,
                                    .name = export_name,
                                    .arguments = std::move(arguments),
                                    .keeps_signature = false});
  return out;
}

}  // namespace stagecraft::lift
