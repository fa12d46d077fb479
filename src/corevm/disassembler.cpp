#include <fmt/core.h>

#include <set>

#include "corevm/assembly.h"

namespace stagecraft::corevm {
namespace {

std::string declaration_line(std::string_view directive, const std::vector<VmType>& types) {
  if (types.empty()) return {};
  std::string line(directive);
  const char* separator = " ";
  for (const VmType type : types) {
    line += fmt::format("{}{}", separator, type_name(type));
    separator = ", ";
  }
  return line + "\n";
}

std::string immediate_text(const VmInstruction& instruction) {
  const std::uint64_t bits = instruction.immediate;
  switch (info(instruction.opcode).immediate) {
    case Immediate::None: return {};
    case Immediate::I64: return fmt::format(" {}", static_cast<std::int64_t>(bits));
    case Immediate::F64: return fmt::format(" {}", std::bit_cast<double>(bits));
    case Immediate::Target: return fmt::format(" L{}", bits);
    default: return fmt::format(" {}", bits);
  }
}

}  // namespace

std::string disassemble(const Bytecode& bytecode) {
  std::set<std::uint64_t> targets;
  for (const VmInstruction& instruction : bytecode.instructions) {
    if (info(instruction.opcode).immediate == Immediate::Target)
      targets.insert(instruction.immediate);
  }
  std::string text = declaration_line(".args", bytecode.arguments) +
                     declaration_line(".locals", bytecode.locals) +
                     fmt::format(".max_stack {}\n\n", bytecode.max_stack);
  for (std::size_t pc = 0; pc < bytecode.instructions.size(); ++pc) {
    const VmInstruction& instruction = bytecode.instructions[pc];
    if (targets.contains(pc)) text += fmt::format("L{}:\n", pc);
    const std::string written =
        std::string(info(instruction.opcode).name) + immediate_text(instruction);
    text += fmt::format("  {:<24} ; {}\n", written, pc);
  }
  return text;
}

}  // namespace stagecraft::corevm
