#include "flow/printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "flow/analysis.h"
#include "flow/syntax.h"

namespace stagecraft::flow {
namespace {

constexpr std::size_t kDataPerLine = 32;

std::string quoted_name(std::string_view name) {
  if (printable_name(name) == name) return std::string(name);
  std::string text = "\"";
  for (const char byte : name) {
    if (byte == '"' || byte == '\\') text += '\\';
    text +=
        byte >= ' ' && byte <= '~' ? std::string(1, byte) : fmt::format("\\x{:02x}", byte & 0xff);
  }
  return text + '"';
}

template <class Item>
std::vector<std::string> distinct_names(const std::vector<Item>& items,
                                        std::set<std::string> taken = {}) {
  std::vector<std::string> names;
  for (const Item& item : items) {
    std::string name = item.name;
    while (!taken.insert(name).second) name += fmt::format(".{}", names.size());
    names.push_back(quoted_name(name));
  }
  return names;
}

struct ModuleNames {
  explicit ModuleNames(const Module& module)
      : functions(distinct_names(module.functions)),
        imports(distinct_names(module.imports)),
        globals(distinct_names(module.globals)),
        errors(distinct_names(module.errors, {"OutOfFuel", "OutOfMemory", "ok", "fn"})) {}

  std::string error(ErrorTag tag) const {
    if (tag == kOutOfFuel) return "OutOfFuel";
    return tag == kOutOfMemory ? "OutOfMemory" : errors[index_of(tag)];
  }

  std::vector<std::string> functions, imports, globals, errors;
};

std::string type_list(const std::vector<TypeId>& types) {
  std::vector<std::string> names;
  std::ranges::transform(types, std::back_inserter(names), type_name);
  return fmt::format("({})", fmt::join(names, ", "));
}

std::string print_memory(const Module& module) {
  if (!module.has_memory) return "";
  std::string text = fmt::format("memory {}\n", module.static_bytes);
  for (std::size_t address = 0; address < module.data.size(); address += kDataPerLine) {
    const ByteSpan rest = ByteSpan(module.data).subspan(address);
    const ByteSpan line = rest.first(std::min(rest.size(), kDataPerLine));
    if (line.size() < rest.size() && std::ranges::max(line) == 0) continue;
    text += fmt::format("data {} \"{}\"\n", address, to_hex(line));
  }
  if (module.heap_address != UINT32_MAX) text += fmt::format("heap {}\n", module.heap_address);
  if (module.state_bytes != 0)
    text += fmt::format("state {} {}\n", module.state_address, module.state_bytes);
  for (const StaticArray& array : module.static_arrays) {
    text += fmt::format("array {} {}\n", array.address, array.bytes);
  }
  if (module.may_use_vectors) text += "vectors\n";
  if (module.hidden_classes.empty()) return text;
  return text + fmt::format("hidden {}\n", fmt::join(module.hidden_classes, ", "));
}

std::string print_declarations(const Module& module, const ModuleNames& names) {
  std::string text;
  for (std::size_t index = 0; index < module.imports.size(); ++index) {
    const Import& import = module.imports[index];
    text += fmt::format("import {}{} -> {}\n", names.imports[index], type_list(import.parameters),
                        type_list(import.results));
  }
  for (std::size_t index = 0; index < module.globals.size(); ++index) {
    const Global& global = module.globals[index];
    text += fmt::format("global {}: {} = {}\n", names.globals[index], type_name(global.type),
                        print_constant(global.type, global.initial));
  }
  for (std::size_t tag = index_of(ErrorTag::FirstUser); tag < module.errors.size(); ++tag) {
    text += fmt::format("error {}{}\n", names.errors[tag], type_list(module.errors[tag].payload));
  }
  std::string exports;
  for (const Export& exported : module.exports) {
    exports += fmt::format("export {} @{}\n", quoted_name(exported.name),
                           names.functions[index_of(exported.function)]);
  }
  return text + print_memory(module) + (exports == "export main @main\n" ? "" : exports);
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Module& module, const ModuleNames& names, FunctionId id)
      : module_(module),
        names_(names),
        id_(id),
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
    return fmt::format("fn {} -> {}", names_.functions[index_of(id_)],
                       type_list(function_.results));
  }

  std::string text(BlockId id) const {
    const Block& block = function_.blocks[id];
    std::vector<std::string> parameters;
    for (const ValueId parameter : block.parameters) parameters.push_back(definition(parameter));
    std::string lines = name(id);
    if (!parameters.empty()) lines += fmt::format("({})", fmt::join(parameters, ", "));
    lines += ':';
    if (block.label != NameId{}) lines += ' ' + quoted_name(module_.names[block.label]);
    for (const ValueId value : block.instructions) lines += "\n  " + instruction(value);
    return lines + "\n  " + terminator(block.terminator) + '\n';
  }

  /// What selects the edge, or nothing for a Jump.
  std::string condition(const Terminator& exit, std::size_t edge) const {
    if (exit.kind == Exit::Jump) return "";
    if (exit.kind == Exit::Branch) return edge == 0 ? "then" : "else";
    if (edge == exit.cases.size()) return exit.kind == Exit::Try ? "ok" : "else";
    if (exit.kind == Exit::Try) return names_.error(id_at<ErrorTag>(exit.cases[edge]));
    return print_constant(function_.values[exit.operands[0]].type, exit.cases[edge]);
  }

 private:
  std::string name(ValueId id, TypeId implied = kUnit) const {
    const Instruction& value = function_.values[id];
    if (value.kind != Kind::Constant) return fmt::format("v{}", value_numbers_[id]);
    const bool needs_suffix = is_integer(value.type) && value.type != implied;
    return print_constant(value.type, value.bits) + (needs_suffix ? type_name(value.type) : "");
  }

  std::string names(std::span<const ValueId> values, std::vector<TypeId> implied) const {
    implied.resize(values.size(), kUnit);
    std::string list;
    for (std::size_t position = 0; position < values.size(); ++position) {
      list += (position == 0 ? " " : ", ") + name(values[position], implied[position]);
    }
    return list;
  }

  std::string definition(ValueId value) const {
    const TypeId type = function_.values[value].type;
    return type == kUnit ? name(value) : name(value) + ": " + type_name(type);
  }

  std::string detail(const Instruction& value) const {
    switch (value.kind) {
      case Kind::Check: return " else " + names_.error(id_at<ErrorTag>(value.index));
      case Kind::Load:
      case Kind::Store: return fmt::format(" offset {} class {}", value.bits, value.index);
      case Kind::Fill: return fmt::format(" class {}", value.index);
      case Kind::Copy: return fmt::format(" class {} from {}", value.index, value.bits);
      case Kind::GetGlobal:
      case Kind::SetGlobal: return " @" + names_.globals[value.index];
      case Kind::Call: return " @" + names_.functions[value.index];
      case Kind::HostCall: return " @" + names_.imports[value.index];
      case Kind::Result: return fmt::format(" #{}", value.index);
      case Kind::Caught:
        return fmt::format(" {} #{}", names_.error(id_at<ErrorTag>(value.bits)), value.index);
      default: return "";
    }
  }

  std::string instruction(ValueId id) const {
    const Instruction& value = function_.values[id];
    const std::string_view word = value.kind == Kind::Scalar
                                      ? spelling(value.op)
                                      : kKindNames[static_cast<std::size_t>(value.kind)];
    return fmt::format("{}{}{}{}", value_numbers_[id] == kNoNode ? "" : definition(id) + " = ",
                       word,
                       names(function_.operands(id), implied_types(module_, function_, value)),
                       (value.is_wild     ? " wild"
                        : value.is_vector ? " vector"
                                          : "") +
                           detail(value));
  }

  std::string terminator(const Terminator& exit) const {
    std::string line(kExitNames[static_cast<std::size_t>(exit.kind)]);
    if (exit.kind == Exit::Raise) line += ' ' + names_.error(exit.error);
    line += names(exit.operands, implied_types(module_, function_, exit));
    for (std::size_t position = 0; position < exit.edges.size(); ++position) {
      const Edge& edge = exit.edges[position];
      if (exit.kind != Exit::Jump) line += exit.kind == Exit::Branch ? " " : "\n    ";
      line += condition(exit, position) + ' ' + name(edge.target);
      if (edge.arguments.empty()) continue;
      line += '(' + names(edge.arguments, parameter_types(function_, edge.target)).substr(1) + ')';
    }
    return line;
  }

  const Module& module_;
  const ModuleNames& names_;
  FunctionId id_;
  const Function& function_;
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

std::string print_module(const Module& module) {
  const ModuleNames names(module);
  std::string text = print_declarations(module, names);
  for (const FunctionId function : reachable_functions(module)) {
    const FunctionPrinter printer(module, names, function);
    text += (text.empty() ? "" : "\n") + printer.heading() + '\n';
    for (const BlockId block : printer.blocks()) text += printer.text(block);
  }
  return text;
}

std::string print_trace(const Module& module, const Trace& trace, std::size_t entry) {
  const ModuleNames names(module);
  const auto list = [](const std::vector<TypeId>& types, const std::vector<Bits>& values) {
    std::vector<std::string> texts;
    for (std::size_t at = 0; at < values.size(); ++at) {
      texts.push_back(print_constant(types[at] == kHostError ? kU64 : types[at], values[at]));
    }
    return fmt::to_string(fmt::join(texts, ", "));
  };
  std::string text;
  for (const HostRequest& call : trace.host_calls) {
    text += fmt::format("{}({}); ", names.imports[call.import],
                        list(module.imports[call.import].parameters, call.arguments));
  }
  const std::string gap = trace.values.empty() ? "" : " ";
  switch (trace.ending) {
    case Ending::Returned:
      return text + "return" + gap +
             list(module.functions[module.exports[entry].function].results, trace.values);
    case Ending::Raised:
      return text + "raise " + names.error(trace.error) + gap +
             list(payload_types(module, trace.error), trace.values);
    case Ending::OutOfSteps: return text + "out of steps";
    case Ending::Undefined: break;
  }
  return text + "undefined: " + trace.broken_promise;
}

std::string print_dot(const Module& module) {
  const ModuleNames names(module);
  std::string text = "digraph flow {\n  node [shape=box, fontname=monospace];\n";
  for (const FunctionId id : reachable_functions(module)) {
    const FunctionPrinter printer(module, names, id);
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
