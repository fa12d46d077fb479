#include "flow/printer.h"

#include <fmt/format.h>

#include <array>

#include "core/printer.h"
#include "core/text.h"
#include "flow/analysis.h"

namespace stagecraft::flow {
namespace {

constexpr std::array kKindNames{
    "const",       "parameter",   "scalar", "select", "check", "load", "store",  "fill",  "copy",
    "memory_size", "memory_grow", "get",    "set",    "call",  "host", "result", "caught"};
static_assert(kKindNames.size() == static_cast<std::size_t>(Kind::Caught) + 1);

class FunctionPrinter {
 public:
  FunctionPrinter(const Module& module, FunctionId id)
      : module_(module),
        function_(module.functions[id]),
        order_(reachable_blocks(function_)),
        block_numbers_(function_.blocks.size()),
        value_numbers_(function_.values.size(), kNoNode) {
    std::uint32_t blocks = 0;
    std::uint32_t values = 0;
    for (const BlockId block : order_) {
      block_numbers_[block] = blocks++;
      for (const ValueId value : function_.blocks[block].parameters)
        value_numbers_[value] = values++;
      for (const ValueId value : function_.blocks[block].instructions) {
        const Instruction& instruction = function_.values[value];
        if (instruction.type != kUnit || instruction.is_call()) value_numbers_[value] = values++;
      }
    }
  }

  const std::vector<BlockId>& blocks() const { return order_; }
  std::string name(BlockId block) const { return fmt::format("b{}", block_numbers_[block]); }

  std::string heading() const {
    std::vector<std::string> results;
    for (const TypeId type : function_.results) results.push_back(print_type(types_, type));
    return fmt::format("fn {} -> ({})", printable_name(function_.name), fmt::join(results, ", "));
  }

  std::string text(BlockId id) const {
    const Block& block = function_.blocks[id];
    std::vector<std::string> parameters;
    for (const ValueId parameter : block.parameters) parameters.push_back(definition(parameter));
    std::string lines = name(id);
    if (!parameters.empty()) lines += fmt::format("({})", fmt::join(parameters, ", "));
    lines += ':';
    if (block.label != NameId{}) lines += "  // " + printable_name(module_.names[block.label]);
    for (const ValueId value : block.instructions) lines += "\n  " + instruction(value);
    return lines + "\n  " + terminator(block.terminator) + '\n';
  }

  /// What selects the edge, or nothing for a Jump.
  std::string condition(const Terminator& exit, std::size_t edge) const {
    if (exit.kind == Exit::Jump) return "";
    if (exit.kind == Exit::Branch) return edge == 0 ? "then" : "else";
    if (edge == exit.cases.size()) return exit.kind == Exit::Try ? "ok" : "else";
    if (exit.kind == Exit::Try) return error(id_at<ErrorTag>(exit.cases[edge]));
    return print_value(types_, {function_.values[exit.operands[0]].type, exit.cases[edge]});
  }

 private:
  std::string name(ValueId id) const {
    const Instruction& value = function_.values[id];
    if (value.kind != Kind::Constant) return fmt::format("v{}", value_numbers_[id]);
    return value.type == kHostError ? "null" : print_value(types_, {value.type, value.bits});
  }

  std::string names(std::span<const ValueId> values) const {
    std::string list;
    for (const ValueId value : values) list += (list.empty() ? " " : ", ") + name(value);
    return list;
  }

  std::string definition(ValueId value) const {
    const TypeId type = function_.values[value].type;
    return type == kUnit ? name(value) : name(value) + ": " + print_type(types_, type);
  }

  std::string error(ErrorTag tag) const {
    if (tag == kOutOfFuel) return "OutOfFuel";
    if (tag == kOutOfMemory) return "OutOfMemory";
    return printable_name(module_.errors[index_of(tag)].name);
  }

  std::string detail(const Instruction& value) const {
    switch (value.kind) {
      case Kind::Check: return " else " + error(id_at<ErrorTag>(value.index));
      case Kind::Load:
      case Kind::Store: return fmt::format(" offset {} class {}", value.bits, value.index);
      case Kind::Fill:
      case Kind::Copy: return fmt::format(" class {}", value.index);
      case Kind::GetGlobal:
      case Kind::SetGlobal: return " @" + module_.globals[value.index].name;
      case Kind::Call:
        return " @" + printable_name(module_.functions[id_at<FunctionId>(value.index)].name);
      case Kind::HostCall: return " @" + printable_name(module_.imports[value.index].name);
      case Kind::Result: return fmt::format(" #{}", value.index);
      case Kind::Caught:
        return fmt::format(" {} #{}", error(id_at<ErrorTag>(value.bits)), value.index);
      default: return "";
    }
  }

  std::string instruction(ValueId id) const {
    const Instruction& value = function_.values[id];
    const std::string_view word = value.kind == Kind::Scalar
                                      ? spelling(value.op)
                                      : kKindNames[static_cast<std::size_t>(value.kind)];
    return fmt::format("{}{}{}{}", value_numbers_[id] == kNoNode ? "" : definition(id) + " = ",
                       word, names(function_.operands(id)), detail(value));
  }

  std::string terminator(const Terminator& exit) const {
    static constexpr std::array kExitNames{"jump",   "branch", "switch",     "try",
                                           "return", "raise",  "unreachable"};
    std::string line = kExitNames[static_cast<std::size_t>(exit.kind)];
    if (exit.kind == Exit::Raise) line += ' ' + error(exit.error);
    line += names(exit.operands);
    for (std::size_t position = 0; position < exit.edges.size(); ++position) {
      const Edge& edge = exit.edges[position];
      if (exit.kind != Exit::Jump) line += exit.kind == Exit::Branch ? " " : "\n    ";
      line += condition(exit, position) + ' ' + name(edge.target);
      if (!edge.arguments.empty()) line += '(' + names(edge.arguments).substr(1) + ')';
    }
    return line;
  }

  const Module& module_;
  const Function& function_;
  TypeTable types_;
  std::vector<BlockId> order_;
  IdVector<BlockId, std::uint32_t> block_numbers_;
  IdVector<ValueId, std::uint32_t> value_numbers_;
};

/// In quotes, with lines flush left. Graphviz reads entities in any label.
std::string dot_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) {
    switch (character) {
      case '\n': quoted += "\\l"; break;
      case '&': quoted += "&amp;"; break;
      case '"':
      case '\\': quoted += '\\'; [[fallthrough]];
      default: quoted += character;
    }
  }
  return quoted + '"';
}

}  // namespace

std::string print_function(const Module& module, FunctionId function) {
  const FunctionPrinter printer(module, function);
  std::string text = printer.heading() + '\n';
  for (const BlockId block : printer.blocks()) text += printer.text(block);
  return text;
}

std::string print_module(const Module& module) {
  std::string text;
  for (const FunctionId function : reachable_functions(module)) {
    if (!text.empty()) text += '\n';
    text += print_function(module, function);
  }
  return text;
}

std::string print_dot(const Module& module) {
  std::string text = "digraph flow {\n  node [shape=box, fontname=monospace];\n";
  for (const FunctionId id : reachable_functions(module)) {
    const FunctionPrinter printer(module, id);
    const auto node = [&](BlockId block) {
      return fmt::format("f{}_{}", index_of(id), printer.name(block));
    };
    text += fmt::format("  subgraph cluster_{} {{\n    label={};\n", index_of(id),
                        dot_string(printer.heading()));
    for (const BlockId block : printer.blocks()) {
      text += fmt::format("    {} [label={}];\n", node(block), dot_string(printer.text(block)));
      const Terminator& exit = module.functions[id].blocks[block].terminator;
      for (std::size_t edge = 0; edge < exit.edges.size(); ++edge) {
        text +=
            fmt::format("    {} -> {} [label={}];\n", node(block), node(exit.edges[edge].target),
                        dot_string(printer.condition(exit, edge)));
      }
    }
    text += "  }\n";
  }
  return text + "}\n";
}

}  // namespace stagecraft::flow
