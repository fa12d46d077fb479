#include "wasm/function_writer.h"

#include <algorithm>
#include <map>

#include "wasm/expressions.h"

namespace stagecraft::wasm {
namespace {

using flow::Kind;
using flow::ValueId;

abi::ErrorCode code_of_error(ErrorTag error) {
  if (error == flow::kOutOfFuel) return abi::ErrorCode::Fuel;
  return error == flow::kOutOfMemory ? abi::ErrorCode::Memory : abi::error_code(error);
}

/// Adds a run unless it only continues the last. One that would be empty is replaced.
void add_run(std::vector<Run>& runs, Run run) {
  if (!runs.empty() && runs.back().first == run.first) runs.pop_back();
  if (runs.empty() || runs.back().target != run.target) runs.push_back(run);
}

class FunctionWriter {
 public:
  FunctionWriter(Symbols& symbols, FunctionId id)
      : symbols_(symbols),
        module_(symbols.module()),
        function_(module_.functions[id]),
        is_entry_(std::ranges::any_of(module_.exports,
                                      [&](const flow::Export& exported) {
                                        return exported.function == id && exported.is_entry();
                                      })),
        layout_(lay_out(function_)),
        trees_(form_trees(function_, layout_)),
        locals_(assign_locals(function_, layout_, trees_)),
        out_(body_),
        expressions_(function_, trees_, locals_, out_),
        block_labels_(layout_.steps.size()),
        loop_labels_(layout_.steps.size()) {}

  Body write() {
    declare_locals();
    if (is_entry_) clear_error();
    open_failure_blocks();
    write_steps();
    // Every path has left by now, but validation does not look inside the scopes to see that.
    if (body_.code.back().opcode == Opcode::End) out_.emit(Opcode::Unreachable);
    for (auto failure = failures_.rbegin(); failure != failures_.rend(); ++failure) {
      out_.close();
      raise(failure->first);
    }
    return std::move(body_);
  }

 private:
  TypeId type_of(ValueId value) const { return function_.values[value].type; }
  bool is_in_local(ValueId value) const { return trees_.placements[value] == Placement::Local; }
  std::uint32_t label_local() const { return static_cast<std::uint32_t>(locals_.types.size()); }

  void declare_locals() {
    const std::vector<ValueId>& parameters = function_.parameters();
    const std::size_t passed = std::min(parameters.size(), kMaxParameters);
    body_.locals.assign(locals_.types.begin() + static_cast<std::ptrdiff_t>(passed),
                        locals_.types.end());
    if (layout_.has_dispatch) body_.locals.push_back(ValueType::I32);
    kLocalLimit.check(passed + body_.locals.size(), "function", function_.name);
    for (std::size_t position = passed; position < parameters.size(); ++position) {
      out_.emit(Opcode::GlobalGet,
                symbols_.overflow_global(position, type_of(parameters[position])));
      out_.emit(Opcode::LocalSet, locals_.of_value[parameters[position]]);
    }
  }

  // Errors.

  void set_global(std::uint32_t global, Bits value) {
    out_.constant(kU32, value);
    out_.emit(Opcode::GlobalSet, global);
  }

  void clear_error() {
    if (module_.is_linked) return;
    set_global(kErrorGlobal, 0);
    if (module_.errors.size() > index_of(ErrorTag::FirstUser)) set_global(kErrorIdGlobal, 0);
  }

  /// Engines tell a bad division from other traps.
  void trap(ErrorTag error) {
    if (error == ErrorTag::Overflow || error == ErrorTag::DivisionByZero) {
      out_.constant(kI32, Bits{1} << 31);
      out_.constant(kI32, error == ErrorTag::Overflow ? ~Bits{0} : 0);
      out_.emit(Opcode::I32DivS);
    }
    out_.emit(Opcode::Unreachable);
  }

  /// The payload is on the stack. `error` is set here, and cleared again by whoever catches it.
  void raise(ErrorTag error) {
    if (module_.is_linked)
      return error == ErrorTag::Host ? out_.emit(Opcode::ThrowRef) : trap(error);
    const abi::ErrorCode code = code_of_error(error);
    if (code != abi::ErrorCode::None) set_global(kErrorGlobal, static_cast<Bits>(code));
    if (code == abi::ErrorCode::Fuel && symbols_.has_site()) set_global(kFirstOwnGlobal, 0);
    if (code == abi::ErrorCode::User) {
      set_global(kErrorIdGlobal, index_of(error) - index_of(ErrorTag::FirstUser));
    }
    if (!symbols_.has_exceptions() || index_of(error) >= module_.errors.size()) {
      out_.emit(Opcode::Unreachable);
    } else if (error == ErrorTag::Host) {
      out_.emit(Opcode::ThrowRef);
    } else {
      out_.emit(Opcode::Throw, Symbols::tag(error));
    }
  }

  /// Leaves it in globals for any host to read, and on the stack if it is to be thrown.
  void pass_payload(std::span<const ValueId> leaves) {
    for (std::size_t position = 0; position < leaves.size(); ++position) {
      expressions_.push(leaves[position]);
      if (type_of(leaves[position]) == kHostError) continue;
      const std::uint32_t global = symbols_.payload_global(position, type_of(leaves[position]));
      out_.emit(Opcode::GlobalSet, global);
      if (symbols_.has_exceptions()) out_.emit(Opcode::GlobalGet, global);
    }
  }

  /// All checks for one error branch to one piece of code at the end of the function.
  void open_failure_blocks() {
    for (const Step& step : layout_.steps) {
      if (step.is_head()) continue;
      for (const ValueId value : function_.blocks[step.block].instructions) {
        const flow::Instruction& check = function_.values[value];
        if (check.kind == Kind::Check) failures_.try_emplace(id_at<ErrorTag>(check.index));
      }
    }
    for (auto& failure : failures_) failure.second = out_.open(Opcode::Block);
  }

  // Steps and instructions.

  void write_steps() {
    std::vector<std::uint32_t> ends;
    auto scope = layout_.scopes.begin();
    for (step_ = 0; step_ <= layout_.steps.size(); ++step_) {
      for (; !ends.empty() && ends.back() == step_; ends.pop_back()) out_.close();
      for (; scope != layout_.scopes.end() && scope->start == step_; ++scope) {
        const std::uint32_t label = out_.open(scope->is_loop ? Opcode::Loop : Opcode::Block);
        (scope->is_loop ? loop_labels_[scope->start] : block_labels_[scope->end]) = label;
        ends.push_back(scope->end);
      }
      if (step_ < layout_.steps.size()) write_step(layout_.steps[step_]);
    }
  }

  void write_step(const Step& step) {
    if (!step.dispatch.empty()) {
      std::vector<Run> runs;
      for (const Run& run : step.dispatch) runs.push_back({run.first, block_labels_[run.target]});
      out_.branch_on(label_local(), kU32, runs);
    }
    if (step.is_head()) return;
    const flow::Block& block = function_.blocks[step.block];
    const flow::Terminator& exit = block.terminator;
    for (std::span<const ValueId> rest = block.instructions; !rest.empty();
         rest = rest.subspan(1)) {
      if (trees_.placements[rest[0]] >= Placement::Local) mark(rest[0]);
      if (exit.kind == flow::Exit::Try && rest[0] == exit.operands[0]) return write_try(exit, rest);
      write_instruction(rest);
    }
    if (!exit.operands.empty() && trees_.placements[exit.operands[0]] == Placement::Inline)
      mark(exit.operands[0]);
    write_exit(exit);
  }

  void mark(ValueId value) {
    const Mark next{body_.code.size(), function_.origin_of(value)};
    if (next.origin == OriginId{}) return;
    if (!body_.marks.empty() && body_.marks.back().position == next.position)
      body_.marks.pop_back();
    body_.marks.push_back(next);
  }

  /// The first of `rest`. A call looks at those after it for its outputs.
  void write_instruction(std::span<const ValueId> rest) {
    const flow::Instruction& instruction = function_.values[rest[0]];
    if (instruction.is_call()) return write_call(rest);
    if (instruction.kind == Kind::Check) {
      expressions_.push_condition(instruction.inputs[0], false);
      return out_.branch(Opcode::BrIf, failures_.at(id_at<ErrorTag>(instruction.index)));
    }
    const bool is_root = is_in_local(rest[0]) || trees_.placements[rest[0]] == Placement::Statement;
    if (!is_root || instruction.is_call_output()) return;
    expressions_.compute(instruction);
    if (instruction.type != kUnit) keep(rest[0]);
  }

  void keep(ValueId value) {
    if (value == kNo<ValueId> || !is_in_local(value)) return out_.emit(Opcode::Drop);
    out_.emit(Opcode::LocalSet, locals_.of_value[value]);
  }

  /// Arguments or results.
  void pass(std::span<const ValueId> values) {
    for (std::size_t position = 0; position < values.size(); ++position) {
      expressions_.push(values[position]);
      if (position < kMaxParameters) continue;
      out_.emit(Opcode::GlobalSet, symbols_.overflow_global(position, type_of(values[position])));
    }
  }

  /// Takes the results of the call that starts `rest`, or the payload of an error that it raised.
  void keep_outputs(std::span<const ValueId> rest, const std::vector<TypeId>& types,
                    std::optional<ErrorTag> error) {
    std::vector<ValueId> outputs(types.size(), kNo<ValueId>);
    for (const ValueId id : rest.subspan(1)) {
      const flow::Instruction& output = function_.values[id];
      if (!output.is_call_output()) break;
      const bool is_wanted = error ? output.kind == Kind::Caught && output.bits == index_of(*error)
                                   : output.kind == Kind::Result;
      if (is_wanted) outputs[output.index] = id;
    }
    for (std::size_t position = types.size(); position-- > 0;) {
      if (position >= kMaxParameters) {
        out_.emit(Opcode::GlobalGet, symbols_.overflow_global(position, types[position]));
      }
      keep(outputs[position]);
    }
  }

  void write_call(std::span<const ValueId> rest) {
    const flow::Instruction& call = function_.values[rest[0]];
    pass(function_.operands(rest[0]));
    out_.emit(Opcode::Call, symbols_.callee(call));
    keep_outputs(rest,
                 call.kind == Kind::HostCall
                     ? module_.imports[call.index].results
                     : module_.functions[id_at<FunctionId>(call.index)].results,
                 std::nullopt);
  }

  // Edges.

  std::uint32_t label_of(std::size_t edge) const {
    const std::uint32_t target = layout_.route(step_, edge).step;
    return target < step_ ? loop_labels_[target] : block_labels_[target];
  }

  bool needs_move(ValueId parameter, ValueId argument) const {
    argument = trees_.sources[argument];
    return is_in_local(parameter) &&
           !(is_in_local(argument) && locals_.of_value[argument] == locals_.of_value[parameter]);
  }

  bool is_bare(const flow::Terminator& exit, std::size_t index) const {
    const flow::Edge& edge = exit.edges[index];
    return layout_.route(step_, index).label == kNoNode &&
           std::ranges::equal(function_.blocks[edge.target].parameters, edge.arguments,
                              [&](ValueId to, ValueId from) { return !needs_move(to, from); });
  }

  /// The moves are parallel: an argument waits on the stack while a later one still has to read
  /// the local that it goes to.
  void move_arguments(const flow::Edge& edge) {
    const std::vector<ValueId>& parameters = function_.blocks[edge.target].parameters;
    std::vector<std::size_t> moves;
    std::map<std::uint32_t, std::size_t> last_reader;
    for (std::size_t position = 0; position < parameters.size(); ++position) {
      if (!needs_move(parameters[position], edge.arguments[position])) continue;
      moves.push_back(position);
      for_each_local_read(function_, trees_, edge.arguments[position],
                          [&](ValueId read) { last_reader[locals_.of_value[read]] = position; });
    }
    std::vector<ValueId> waiting;
    for (const std::size_t position : moves) {
      expressions_.push(edge.arguments[position]);
      if (last_reader[locals_.of_value[parameters[position]]] > position) {
        waiting.push_back(parameters[position]);
      } else {
        keep(parameters[position]);
      }
    }
    for (; !waiting.empty(); waiting.pop_back()) keep(waiting.back());
  }

  void follow(const flow::Terminator& exit, std::size_t index) {
    move_arguments(exit.edges[index]);
    const Route& route = layout_.route(step_, index);
    if (route.label != kNoNode) {
      out_.constant(kU32, route.label);
      out_.emit(Opcode::LocalSet, label_local());
    }
    const bool falls_through = index == layout_.steps[step_].last_edge && route.step == step_ + 1;
    if (!falls_through) out_.branch(Opcode::Br, label_of(index));
  }

  // Terminators.

  void write_exit(const flow::Terminator& exit) {
    switch (exit.kind) {
      case flow::Exit::Jump: return follow(exit, 0);
      case flow::Exit::Branch: return write_branch(exit);
      case flow::Exit::Switch: return write_switch(exit);
      case flow::Exit::Return: pass(exit.operands); return out_.emit(Opcode::Return);
      case flow::Exit::Raise: pass_payload(exit.operands); return raise(exit.error);
      case flow::Exit::Try:  // Written with its call.
      case flow::Exit::Unreachable: return out_.emit(Opcode::Unreachable);
    }
  }

  void write_branch(const flow::Terminator& exit) {
    const std::uint32_t last = layout_.steps[step_].last_edge;
    const std::uint32_t first = 1 - last;
    expressions_.push_condition(exit.operands[0], first == 0);
    if (is_bare(exit, first)) {
      out_.branch(Opcode::BrIf, label_of(first));
    } else {
      out_.open(Opcode::If);
      follow(exit, first);
      out_.close();
    }
    follow(exit, last);
  }

  /// An edge with moves gets a block of its own to branch to, which equal edges share.
  std::vector<std::uint32_t> open_stubs(const flow::Terminator& exit,
                                        std::vector<std::size_t>& stubs) {
    std::vector<std::uint32_t> labels;
    std::map<std::pair<BlockId, std::vector<ValueId>>, std::uint32_t> shared;
    for (std::size_t index = 0; index < exit.edges.size(); ++index) {
      if (is_bare(exit, index)) {
        labels.push_back(label_of(index));
        continue;
      }
      const flow::Edge& edge = exit.edges[index];
      const auto [stub, is_new] = shared.try_emplace({edge.target, edge.arguments});
      if (is_new) {
        stub->second = out_.open(Opcode::Block);
        stubs.push_back(index);
      }
      labels.push_back(stub->second);
    }
    return labels;
  }

  void write_switch(const flow::Terminator& exit) {
    const ValueId subject = trees_.sources[exit.operands[0]];
    const TypeId key_type = byte_width(type_of(subject)) == 8 ? kU64 : kU32;
    std::vector<std::size_t> stubs;
    const std::vector<std::uint32_t> labels = open_stubs(exit, stubs);
    std::map<Bits, std::uint32_t> cases;
    for (std::size_t index = 0; index < exit.cases.size(); ++index) {
      cases.emplace(normalize(key_type, exit.cases[index]), labels[index]);
    }
    if (is_in_local(subject)) {
      std::vector<Run> runs{{0, labels.back()}};
      for (const auto& [key, label] : cases) {
        add_run(runs, {key, label});
        if (normalize(key_type, key + 1) != 0) add_run(runs, {key + 1, labels.back()});
      }
      out_.branch_on(locals_.of_value[subject], key_type, runs);
    } else {
      const auto taken = cases.find(normalize(key_type, function_.values[subject].bits));
      out_.branch(Opcode::Br, taken == cases.end() ? labels.back() : taken->second);
    }
    for (; !stubs.empty(); stubs.pop_back()) {
      out_.close();
      follow(exit, stubs.back());
    }
  }

  /// Each caught error has a block that its payload leaves by. Clauses are tried in order, so the
  /// one that takes anything comes last.
  void write_try(const flow::Terminator& exit, std::span<const ValueId> rest) {
    std::vector<Catch> catches;
    for (const Bits caught : exit.cases) {
      const auto error = id_at<ErrorTag>(caught);
      const std::uint32_t signature = symbols_.signature({}, module_.errors[caught].payload);
      catches.push_back(
          {error == ErrorTag::Host ? std::nullopt : std::optional(Symbols::tag(error)),
           out_.open(Opcode::Block, signature)});
    }
    std::ranges::stable_partition(catches,
                                  [](const Catch& clause) { return clause.tag.has_value(); });
    out_.open_try_table(std::move(catches));
    write_call(rest);
    out_.close();
    follow(exit, exit.cases.size());
    for (std::size_t index = exit.cases.size(); index-- > 0;) {
      out_.close();
      keep_outputs(rest, module_.errors[exit.cases[index]].payload,
                   id_at<ErrorTag>(exit.cases[index]));
      clear_error();
      follow(exit, index);
    }
  }

  Symbols& symbols_;
  const flow::Module& module_;
  const flow::Function& function_;
  bool is_entry_;
  Layout layout_;
  Trees trees_;
  Locals locals_;
  Body body_;
  Assembler out_;
  ExpressionWriter expressions_;
  std::vector<std::uint32_t> block_labels_;  ///< By the step at which the block ends.
  std::vector<std::uint32_t> loop_labels_;   ///< By the step of the loop's head.
  std::map<ErrorTag, std::uint32_t> failures_;
  std::uint32_t step_ = 0;
};

}  // namespace

Body write_function(Symbols& symbols, FunctionId function) {
  return FunctionWriter(symbols, function).write();
}

}  // namespace stagecraft::wasm
