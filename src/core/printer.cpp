#include "core/printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/text.h"

namespace stagecraft {
namespace {

/// Gives the second holder of a name `x'2`. No source name prints like that, so none collides.
class UniqueNames {
 public:
  std::string claim(const std::string& wanted) {
    const std::uint32_t uses = ++uses_[wanted];
    return uses == 1 ? printable_name(wanted) : fmt::format("{}'{}", printable_name(wanted), uses);
  }

 private:
  std::unordered_map<std::string, std::uint32_t> uses_;
};

IdVector<FunctionId, std::string> unique_function_names(const Program& program) {
  UniqueNames names;
  IdVector<FunctionId, std::string> unique;
  for (const FunctionId id : program.functions.ids())
    unique.add(names.claim(function_name(program, id)));
  return unique;
}

bool is_term_tree(const Program& program, const Function& function) {
  return program.profile == Profile::P1V0 &&
         std::ranges::all_of(function.blocks, [](const Block& block) {
           return block.terminator.kind <= Exit::Case;
         });
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Program& program, const IdVector<FunctionId, std::string>& function_names,
                  FunctionId id, std::string& out)
      : program_(program),
        function_names_(function_names),
        id_(id),
        function_(program.functions[id]),
        out_(out),
        local_names_(function_.locals.size()) {}

  void print() {
    const std::string row = comma_list(function_.effects, [&](ErrorTag tag) { return error(tag); });
    line(0, fmt::format("fn {}({}) -> {}{}{} {{{}", function_names_[id_],
                        bindings(function_.parameters()), type(function_.result),
                        row.empty() ? "" : " raises ", row, label(kEntryBlock)));
    if (is_term_tree(program_, function_)) {
      print_terms();
    } else {
      print_blocks();
    }
    line(0, "}");
  }

 private:
  /// A line that opens or closes a branch, then the block inside it, if any.
  struct Branch {
    std::size_t indent;
    std::string heading;
    BlockId block = kNo<BlockId>;
  };

  void print_blocks() {
    for (const BlockId id : function_.blocks.ids()) {
      const Block& block = function_.blocks[id];
      if (id != kEntryBlock) {
        line(0, fmt::format("{}{}:{}", target(id), parenthesized(bindings(block.parameters)),
                            label(id)));
      }
      print_instructions(block, 1);
      line(1, terminator(block.terminator));
    }
  }

  void print_terms() {
    std::vector<Branch> pending{{0, "", kEntryBlock}};
    while (!pending.empty()) {
      const Branch branch = std::move(pending.back());
      pending.pop_back();
      if (branch.block == kNo<BlockId>) {
        line(branch.indent, branch.heading);
        continue;
      }
      if (branch.block != kEntryBlock) line(branch.indent, branch.heading + label(branch.block));
      print_instructions(function_.blocks[branch.block], branch.indent + 1);
      print_term_exit(function_.blocks[branch.block].terminator, branch.indent + 1, pending);
    }
  }

  void print_term_exit(const Terminator& exit, std::size_t indent, std::vector<Branch>& pending) {
    if (exit.targets.empty()) return line(indent, terminator(exit));
    pending.push_back({indent, "}"});
    if (exit.kind == Exit::If) {
      pending.push_back({indent, "} else {", exit.targets[1]});
      pending.push_back(
          {indent, fmt::format("if {} {{", operand(exit.operands[0])), exit.targets[0]});
      return;
    }
    line(indent, fmt::format("case {} {{", operand(exit.operands[0])));
    std::vector<Branch> arms;
    for (const BlockId arm : exit.targets) {
      const std::string fields = parenthesized(bindings(function_.blocks[arm].parameters));
      arms.push_back({indent + 1, arm_pattern(exit, arms.size()) + fields + " =>", arm});
    }
    pending.insert(pending.end(), arms.rbegin(), arms.rend());
  }

  void print_instructions(const Block& block, std::size_t indent) {
    for (const Instruction& instruction : block.instructions) {
      const std::string result = binding(instruction.result);
      line(indent, fmt::format("let {} = {}", result, rvalue(instruction)));
    }
  }

  std::string rvalue(const Instruction& instruction) {
    std::string arguments = operands(instruction.operands);
    const TypeId result = function_.locals[instruction.result].type;
    switch (instruction.op) {
      case Op::Use: return arguments;
      case Op::Tuple: return fmt::format("({})", arguments);
      case Op::Project: return fmt::format("{}.{}", arguments, field(instruction));
      case Op::Construct: return constructor(result, instruction.index) + parenthesized(arguments);
      case Op::Call:
        return fmt::format("{}{}call {}({})", instruction.is_static ? "static " : "",
                           instruction.is_kept ? "kept " : "", callee(instruction.index),
                           arguments);
      case Op::HostCall:
        return fmt::format("host {}({})", printable_name(program_.imports[instruction.index].name),
                           arguments);
      case STAGECRAFT_ANY(STATE):
        return fmt::format("{} {}{}{}", spelling(instruction.op),
                           printable_name(program_.state[instruction.index].name),
                           arguments.empty() ? "" : ", ", arguments);
      case Op::Foreign:
        return fmt::format("foreign {}({})",
                           printable_name(program_.linkage->foreigns[instruction.index].name),
                           arguments);
      case Op::Peek:
      case Op::Poke:
      case Op::Region:
      case Op::Context: arguments += fmt::format(" #{}", instruction.index); break;
      case Op::Buffer:
      case Op::Forget:
      case STAGECRAFT_ANY(SCALAR):
      case STAGECRAFT_ANY(ARRAY):
      case STAGECRAFT_ANY(ARENA):
      case STAGECRAFT_ANY(CELL):
      case STAGECRAFT_ANY(ADVICE): break;
    }
    const char* mode = instruction.mode == Mode::Checked      ? ".checked"
                       : instruction.mode == Mode::Saturating ? ".saturating"
                                                              : "";
    return fmt::format("{}{}{}{}", spelling(instruction.op), mode, arguments.empty() ? "" : " ",
                       arguments);
  }

  std::string terminator(const Terminator& exit) {
    const std::string arguments = operands(exit.operands);
    switch (exit.kind) {
      case Exit::Return: return "return " + arguments;
      case Exit::TailCall: return fmt::format("tail {}({})", callee(exit.index), arguments);
      case Exit::If:
        return fmt::format("if {} then {} else {}", arguments, target(exit.targets[0]),
                           target(exit.targets[1]));
      case Exit::Jump: return "jump " + target(exit.targets[0]) + parenthesized(arguments);
      case Exit::Case:
      case Exit::Switch: return multiway_branch(exit);
      case Exit::Try:
        return fmt::format("try then {} catch {}", target(exit.targets[0]),
                           target(exit.targets[1]));
      case Exit::Raise:
        return "raise " + error(id_at<ErrorTag>(exit.index)) + parenthesized(arguments);
      case Exit::Unreachable: break;
    }
    return "unreachable";
  }

  std::string multiway_branch(const Terminator& exit) {
    std::size_t position = 0;
    const std::string arms = comma_list(exit.targets, [&](BlockId arm) {
      return arm_pattern(exit, position++) + " => " + target(arm);
    });
    return fmt::format("{} {} {{ {} }}", exit.kind == Exit::Case ? "case" : "switch",
                       operand(exit.operands[0]), arms);
  }

  std::string arm_pattern(const Terminator& exit, std::size_t arm) {
    if (exit.kind == Exit::Case)
      return constructor(type_of(program_, function_, exit.operands[0]), arm);
    return arm + 1 < exit.operands.size() ? operand(exit.operands[arm + 1]) : "_";
  }

  std::string field(const Instruction& projection) const {
    const auto& fields =
        program_.types[type_of(program_, function_, projection.operands[0])].fields;
    const bool is_named =
        projection.index < fields.size() && !fields[projection.index].name.empty();
    return is_named ? printable_name(fields[projection.index].name)
                    : fmt::to_string(projection.index);
  }

  std::string constructor(TypeId sum, std::size_t index) const {
    const std::vector<Constructor>& all = program_.types[sum].constructors;
    return index < all.size() ? printable_name(all[index].name) : fmt::format("#{}", index);
  }

  std::string operand(const Operand& shown) {
    if (shown.is_local()) return local(shown.local_id());
    if (shown.kind == Operand::Kind::Constant) return fmt::format("@{}", shown.bits);
    return print_value(program_.types, Value(shown.type, shown.bits));
  }

  std::string operands(const std::vector<Operand>& list) {
    return comma_list(list, [&](const Operand& each) { return operand(each); });
  }

  const std::string& local(LocalId id) {
    if (local_names_[id].empty())
      local_names_[id] = names_.claim(local_name(program_, function_, id));
    return local_names_[id];
  }

  std::string binding(LocalId id) { return local(id) + ": " + type(function_.locals[id].type); }

  std::string bindings(const std::vector<LocalId>& list) {
    return comma_list(list, [&](LocalId each) { return binding(each); });
  }

  std::string label(BlockId id) const {
    const NameId name = function_.blocks[id].label;
    if (name == NameId{} || !program_.debug.names.contains(name)) return {};
    const std::string quoted = fmt::format("{:?}", program_.debug.names[name]);
    return "  // " + quoted.substr(1, quoted.size() - 2);
  }

  static std::string parenthesized(const std::string& list) {
    return list.empty() ? "" : "(" + list + ")";
  }
  static std::string target(BlockId id) { return fmt::format("b{}", index_of(id)); }
  std::string type(TypeId id) const { return print_type(program_.types, id); }
  std::string error(ErrorTag tag) const { return printable_name(error_name(program_, tag)); }
  const std::string& callee(std::uint32_t index) const {
    return function_names_[id_at<FunctionId>(index)];
  }

  void line(std::size_t indent, const std::string& text) {
    out_.append(2 * indent, ' ').append(text).push_back('\n');
  }

  const Program& program_;
  const IdVector<FunctionId, std::string>& function_names_;
  FunctionId id_;
  const Function& function_;
  std::string& out_;
  UniqueNames names_;
  IdVector<LocalId, std::string> local_names_;
};

std::string field_declarations(const TypeTable& types, const std::vector<Field>& fields) {
  const std::string list = comma_list(fields, [&](const Field& field) {
    return fmt::format("{}{}{}", field.pinned ? "pin " : "",
                       field.name.empty() ? "" : printable_name(field.name) + ": ",
                       print_type(types, field.type));
  });
  return list.empty() ? "" : "(" + list + ")";
}

/// Declares the structs and sums that locals have.
std::string type_declarations(const Program& program) {
  IdVector<TypeId, bool> is_used(program.types.size(), false);
  for (const Function& function : program.functions) {
    for (const Local& local : function.locals) is_used[local.type] = true;
  }
  std::string text;
  for (const TypeId id : is_used.ids()) {
    const Type& type = program.types[id];
    if (!is_used[id] || type.name.empty()) continue;
    if (type.kind == TypeKind::Tuple) {
      text += fmt::format("struct {}{}\n", printable_name(type.name),
                          field_declarations(program.types, type.fields));
      continue;
    }
    const std::string constructors = comma_list(type.constructors, [&](const Constructor& each) {
      return printable_name(each.name) + field_declarations(program.types, each.fields);
    });
    text += fmt::format("enum {} {{ {} }}\n", printable_name(type.name), constructors);
  }
  return text;
}

}  // namespace

std::string print_program(const Program& program) {
  const IdVector<FunctionId, std::string> names = unique_function_names(program);
  const auto type = [&](TypeId id) { return print_type(program.types, id); };
  std::string text =
      fmt::format("core {}, entry {}\n", program.profile == Profile::P1V0 ? "p1v0" : "wide",
                  names.contains(program.entry) ? names[program.entry] : "missing");
  text += type_declarations(program);
  for (const Import& import : program.imports) {
    text += fmt::format("host {}({}) -> {}\n", printable_name(import.name),
                        comma_list(import.parameters, type), type(import.result));
  }
  for (const Export& entry : program.exports) {
    text += fmt::format("export {} = {}", printable_name(entry.name),
                        names.contains(entry.function) ? names[entry.function] : "missing");
    for (const std::uint32_t position : entry.written_back)
      text += fmt::format(", inout {}", position);
    text += '\n';
  }
  for (const auto& [name, initial, length] : program.state) {
    const bool is_filled = program.types.holds_array(initial.type()) && length > initial.length();
    text += fmt::format("state {}: {} = {}{}\n", printable_name(name), type(initial.type()),
                        print_value(program.types, initial),
                        is_filled ? fmt::format(", filled to {}", length) : "");
  }
  for (std::size_t index = 0; index < program.constants.size(); ++index) {
    const Value& constant = program.constants[index];
    text += fmt::format("const @{}: {} = {}\n", index, type(constant.type()),
                        print_value(program.types, constant));
  }
  for (const FunctionId id : program.functions.ids()) {
    text += '\n';
    FunctionPrinter(program, names, id, text).print();
  }
  return text;
}

std::string print_function(const Program& program, FunctionId function) {
  const IdVector<FunctionId, std::string> names = unique_function_names(program);
  std::string text;
  FunctionPrinter(program, names, function, text).print();
  return text;
}

}  // namespace stagecraft
