// A function has the blocks, trees and variables that it would have in a module, so its frame is
// about as large as the stack budget supposes.
#include <fmt/format.h>

#include <algorithm>

#include "core/abi.h"
#include "native/expressions.h"

namespace stagecraft::native {
namespace {

using flow::Kind;
using flow::ValueId;
using fmt::format;

/// In values. A compiler would otherwise join the pieces of a large function again.
constexpr std::size_t kLargestInlined = 400;

class CFunctionWriter {
 public:
  CFunctionWriter(Plan& plan, FunctionId id)
      : plan_(plan),
        id_(id),
        function_(plan.module.functions[id]),
        outcome_(plan.outcome_type(function_.results)),
        layout_(wasm::lay_out(function_)),
        trees_(wasm::form_trees(function_, layout_)),
        locals_(wasm::assign_locals(function_, layout_, trees_)),
        spell_(plan, id, trees_, locals_) {}

  std::string write() {
    std::vector<BlockId> order;
    for (const wasm::Step& step : layout_.steps) {
      if (!step.is_head()) order.push_back(step.block);
    }
    std::vector<std::string> bodies;
    for (std::size_t at = 0; at < order.size(); ++at) {
      next_ = at + 1 < order.size() ? order[at + 1] : kNo<BlockId>;
      write_block(function_.blocks[order[at]]);
      bodies.push_back(std::exchange(text_, {}));
    }
    for (std::size_t at = 0; at < order.size(); ++at) {
      if (targets_.contains(order[at])) text_ += format("b{}:\n", index_of(order[at]));
      text_ += bodies[at];
    }
    for (const std::uint32_t status : failures_)
      line(format("fail{}: {}", status, fail(std::to_string(status))));
    return first_line_ + function_head(plan_, id_) + " {\n" + variables() + text_ + "}\n\n";
  }

 private:
  bool is_in_variable(ValueId value) const {
    return trees_.placements[value] == wasm::Placement::Local;
  }
  std::string variable(ValueId value) const { return format("v{}", locals_.of_value[value]); }
  std::string fail(const std::string& status) const {
    return format("return ({}){{.error = {}}};", outcome_, status);
  }

  void line(const std::string& statement) { text_ += directive_ + "  " + statement + "\n"; }

  /// What follows is placed where the value comes from, if that is known.
  void move_to_origin(ValueId value) {
    const OriginId origin = function_.origin_of(value);
    if (origin == OriginId{}) return;
    const Place& place = plan_.places[origin];
    if (place.line != 0) directive_ = format("#line {} {}\n", place.line, c_string(place.file));
    if (first_line_.empty()) first_line_ = directive_;
  }

  std::string variables() const {
    constexpr std::array kTypes{kU32, kU64, kF64, kF32, kU32};
    std::string text = spell_.pointer_declarations();
    for (std::size_t at = function_.parameters().size(); at < locals_.types.size(); ++at)
      text += format("  {} v{} = 0;\n", variable_type(kTypes[index_of(locals_.types[at])]), at);
    return text;
  }

  // Instructions.

  void write_block(const flow::Block& block) {
    const flow::Terminator& exit = block.terminator;
    for (std::span<const ValueId> rest = block.instructions; !rest.empty();
         rest = rest.subspan(1)) {
      const flow::Instruction& instruction = function_.values[rest[0]];
      if (trees_.placements[rest[0]] < wasm::Placement::Local || instruction.is_call_output())
        continue;
      move_to_origin(rest[0]);
      if (instruction.is_call()) {
        write_call(rest,
                   exit.kind == flow::Exit::Try && exit.operands[0] == rest[0] ? &exit : nullptr);
      } else if (instruction.kind == Kind::Check) {
        const std::uint32_t status =
            *failures_.insert(status_of(id_at<ErrorTag>(instruction.index))).first;
        line(format("if (STAGECRAFT_RARELY({})) goto fail{};",
                    spell_.condition(instruction.inputs[0], false), status));
      } else {
        line((is_in_variable(rest[0]) ? variable(rest[0]) + " = " : "") +
             spell_.compute(instruction) + ";");
        if (instruction.kind == Kind::MemoryGrow) line(spell_.reload_memory());
      }
    }
    if (!exit.operands.empty() && trees_.placements[exit.operands[0]] == wasm::Placement::Inline)
      move_to_origin(exit.operands[0]);
    write_exit(exit);
  }

  /// Where the leaves of a payload wait between a Raise and its handler.
  std::string payload(ErrorTag error, std::size_t leaf) const {
    if (error == ErrorTag::Host) return "in->error.raised";
    return plan_.surface.payloads[index_of(error) - index_of(ErrorTag::FirstUser)][leaf].value;
  }

  /// Takes the results of the call that starts `rest`, or the payload of an error that it raised.
  std::string outputs(std::span<const ValueId> rest, std::optional<ErrorTag> error) const {
    std::string text;
    for (const ValueId id : rest.subspan(1)) {
      const flow::Instruction& output = function_.values[id];
      if (!output.is_call_output()) break;
      const bool is_wanted = error ? output.kind == Kind::Caught && output.bits == index_of(*error)
                                   : output.kind == Kind::Result;
      if (!is_wanted || !is_in_variable(id)) continue;
      text += format(" {} = {};", variable(id),
                     error ? payload(*error, output.index) : format("r.r{}", output.index));
    }
    return text;
  }

  void write_call(std::span<const ValueId> rest, const flow::Terminator* guard) {
    const flow::Instruction& call = function_.values[rest[0]];
    std::string text = call.kind == Kind::HostCall
                           ? call_host(call.index, function_.operands(rest[0]))
                           : call_own(id_at<FunctionId>(call.index), function_.operands(rest[0]));
    for (std::size_t at = 0; guard != nullptr && at < guard->cases.size(); ++at) {
      const auto error = id_at<ErrorTag>(guard->cases[at]);
      text += format(" if (r.error == {}) {{{} {} }}", status_of(error), outputs(rest, error),
                     jump(guard->edges[at]));
    }
    line(format("{{ {} if (STAGECRAFT_RARELY(r.error != 0)) {}{} }}", text, fail("r.error"),
                outputs(rest, std::nullopt)));
  }

  std::string call_own(FunctionId callee, std::span<const ValueId> arguments) {
    std::string text =
        format("const {} r = {}({}", plan_.outcome_type(plan_.module.functions[callee].results),
               plan_.names[callee], plan_.context());
    for (const ValueId argument : arguments) text += ", " + spell_.whole(argument);
    return text + ");" + (plan_.memory == Memory::Growing ? " " + spell_.reload_memory() : "");
  }

  std::string call_host(std::uint32_t import, std::span<const ValueId> arguments) {
    const Signature& host = plan_.surface.imports[import];
    // The parentheses keep a macro such as `putchar` away.
    std::string call = format("(in->host.{})(in->host.user", host.name);
    for (const Part& part : host.takes) {
      if (part.is_array()) {
        call += format(
            ", {}, {}",
            plan_.surface.has_no_bytes(part.type) ? "in" : spell_.array(arguments[0], arguments[1]),
            spell_.whole(arguments[1]));
      } else {
        call +=
            format(", ({}){}", plan_.surface.type_name(part.type), spell_.operand(arguments[0]));
      }
      arguments = arguments.subspan(part.is_array() ? 2 : 1);
    }
    const std::vector<TypeId>& results = plan_.module.imports[import].results;
    return format("{} r; {}{}); r.error = in->own.status; if (r.error != 0) in->own.status = 0;",
                  plan_.outcome_type(results), results.empty() ? "" : "r.r0 = ", call);
  }

  // Terminators.

  /// The moves are parallel, so a value waits in a constant while a later one reads its variable.
  std::string moves(const flow::Edge& edge) {
    const std::vector<ValueId>& parameters = function_.blocks[edge.target].parameters;
    std::vector<std::size_t> moved;
    std::map<std::uint32_t, std::size_t> last_reader;
    for (std::size_t at = 0; at < parameters.size(); ++at) {
      const ValueId source = trees_.sources[edge.arguments[at]];
      if (!is_in_variable(parameters[at]) ||
          (is_in_variable(source) &&
           locals_.of_value[source] == locals_.of_value[parameters[at]])) {
        continue;
      }
      moved.push_back(at);
      wasm::for_each_local_read(function_, trees_, source,
                                [&](ValueId read) { last_reader[locals_.of_value[read]] = at; });
    }
    std::string now, later;
    for (const std::size_t at : moved) {
      const std::string value = spell_.whole(edge.arguments[at]);
      if (last_reader[locals_.of_value[parameters[at]]] <= at) {
        now += format("{} = {}; ", variable(parameters[at]), value);
      } else {
        now += format("const {} t{} = {}; ", variable_type(function_.values[parameters[at]].type),
                      at, value);
        later += format("{} = t{}; ", variable(parameters[at]), at);
      }
    }
    return now + later;
  }

  /// One statement.
  std::string jump(const flow::Edge& edge, bool may_fall_through = false) {
    std::string text = moves(edge);
    const bool needs_braces = !text.empty();
    if (!may_fall_through || edge.target != next_) {
      targets_.insert(edge.target);
      text += format("goto b{}; ", index_of(edge.target));
    }
    return needs_braces ? "{ " + text + "}" : text.substr(0, text.size() - 1);
  }

  void end_with(const flow::Edge& edge) {
    if (const std::string text = jump(edge, true); !text.empty()) line(text);
  }

  void write_exit(const flow::Terminator& exit) {
    switch (exit.kind) {
      case flow::Exit::Jump:
      case flow::Exit::Try: return end_with(exit.edges.back());
      case flow::Exit::Branch: {
        const bool first_falls = exit.edges[0].target == next_;
        line(format("if ({}) {}", spell_.condition(exit.operands[0], !first_falls),
                    jump(exit.edges[first_falls ? 1 : 0])));
        return end_with(exit.edges[first_falls ? 0 : 1]);
      }
      case flow::Exit::Switch: {
        const TypeId type = function_.values[exit.operands[0]].type;
        line(format("switch ({}) {{", spell_.whole(exit.operands[0])));
        for (std::size_t at = 0; at < exit.cases.size(); ++at)
          line(format("  case {}: {}", literal(type, exit.cases[at]), jump(exit.edges[at])));
        line("  default: break;");
        line("}");
        return end_with(exit.edges.back());
      }
      case flow::Exit::Return: {
        std::string results;
        for (const ValueId result : exit.operands) results += ", " + spell_.whole(result);
        return line(format("return ({}){{0{}}};", outcome_, results));
      }
      case flow::Exit::Raise:
        for (std::size_t at = 0; at < exit.operands.size(); ++at)
          line(format("{} = {};", payload(exit.error, at), spell_.whole(exit.operands[at])));
        return line(fail(std::to_string(status_of(exit.error))));
      case flow::Exit::Unreachable: return line("abort();");
    }
  }

  Plan& plan_;
  FunctionId id_;
  const flow::Function& function_;
  std::string outcome_;
  wasm::Layout layout_;
  wasm::Trees trees_;
  wasm::Locals locals_;
  Expressions spell_;
  std::string text_;
  std::string directive_;  ///< The `#line` before each statement.
  std::string first_line_;
  BlockId next_ = kNo<BlockId>;
  std::set<BlockId> targets_;
  std::set<std::uint32_t> failures_;
};

}  // namespace

std::string function_head(Plan& plan, FunctionId id) {
  const flow::Function& function = plan.module.functions[id];
  const bool is_entry = index_of(id) < plan.module.exports.size();
  std::string text =
      format("static {}{} {}({}_instance *in",
             !is_entry && function.values.size() > kLargestInlined ? "STAGECRAFT_APART " : "",
             plan.outcome_type(function.results), plan.names[id], plan.surface.prefix);
  if (plan.most_loans != 0) text += ", const struct Loans *loans";
  for (std::size_t at = 0; at < function.parameters().size(); ++at)
    text += format(", {} v{}", variable_type(function.values[function.parameters()[at]].type), at);
  return text + ")";
}

std::string write_function(Plan& plan, FunctionId id) { return CFunctionWriter(plan, id).write(); }

}  // namespace stagecraft::native
